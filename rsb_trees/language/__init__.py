"""From the text of a .tree file to a checked model."""

from .reader import read_tree
from .syntax import Mistake
