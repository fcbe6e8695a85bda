"""The search with many subproblems bounded at once in torch, as a GPU needs."""

from rsb.formats import Witness
from rsb.support import Deadline

from .late_attacks import LateAttacks
from .neuron_problem import NeuronProblem
from .problem import Branching, Subproblem
from .search import QUEUE_BYTES, Search
from .torch_bounds import TorchBounds
from .workers import Tally

_MOST_SPLITS = 256  # in one batch
_BATCHES_IN_THE_QUEUE = 256  # depth-first search keeps about one batch for each level
_ITERATIONS = 20


def search_in_batches(
    roots: list[Subproblem], branching: Branching, deadline: Deadline, tally: Tally, attacks: LateAttacks, device: str
) -> Witness | None:
    for root in sorted(roots, key=lambda root: root.bound):
        assert isinstance(root.problem, NeuronProblem)
        search, bounds = Search([root], deadline), TorchBounds(root.problem, device)
        batch = max(1, min(_MOST_SPLITS, QUEUE_BYTES // (_BATCHES_IN_THE_QUEUE * root.state.nbytes)))
        while not search.finished:
            children: list[Subproblem] = []
            for _ in range(min(batch, search.waiting)):
                deadline.check()
                tally.count_split()
                parent = search.take()
                children += bounds.problem.split(parent, branching(parent), iterations=0)
                tally.lookaheads += parent.lookaheads
                if (level := attacks.count_split()) and (witness := attacks.run(level)):
                    return witness
            if children := [child for child in children if not child.closed]:
                bounds.improve(children, _ITERATIONS)
                children.sort(key=lambda child: -child.bound)
                for child in children:
                    search.adopt(child)
                search.witness = search.witness or bounds.problem.look_for_witness(children[-1], 0)
        if search.witness:
            return search.witness
        tally.undecided += search.undecided
    return None
