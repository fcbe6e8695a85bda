from .branching._names import SHIPPED, branching_named
from .verifier._problem import Branching


def default_branching() -> Branching:
    return branching_named(SHIPPED)
