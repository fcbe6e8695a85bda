"""Many searches as one vector environment."""

from .env import SearchVectorEnv, branching_vector, proof_vector, tabular_vector
from .experience import Entries, Gathering
