"""A specification together with the networks that it speaks of, as one network and one property."""

from .members import Source
from .reader import Query, read_query
