"""What describing each subproblem of a table takes."""

import numpy as np

from rsb.compiled import LOOKAHEAD, Workspace, call_at, kernel
from rsb.search.engine import Node, look_up
from rsb.strategies.policies import Describing, blank_rows


@kernel
def count_lookaheads(node: Node, describing: Describing, counts: np.ndarray, space: Workspace) -> None:
    """The node must be new. It becomes each subproblem in turn."""
    for row in range(len(counts)):
        space.used, before = 0, space.meter[LOOKAHEAD]
        look_up(node, node.question.table.keys[row], space)
        codes, omega, features = blank_rows(describing, space)
        call_at(describing.kernel, (describing.shortlisting, node, codes, omega, features, space))
        counts[row] = space.meter[LOOKAHEAD] - before
