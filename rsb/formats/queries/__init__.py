"""A specification together with the networks that it speaks of, as one network and one property."""

from .fitting import Candidate, Demand, Source
from .reader import Query, box_query, read_query
