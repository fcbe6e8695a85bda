"""The move on offer that comes nearest to a strategy's own."""

import math

import numpy as np

from rsb.search import Attack, Attempt, Cut, IllegalMove, Move, Optimise, Rebound, Split, Tighten


def nearest_offered(wanted: Move, offered: list[Move], omega: np.ndarray) -> int:
    if not isinstance(wanted, Move):
        raise IllegalMove(f"a strategy must return a move such as rsb.Split(id), not {wanted!r:.60}")
    return min(range(len(offered)), key=lambda action: (_distance(wanted, offered[action]), -omega[action]))


def _distance(wanted: Move, offered: Move) -> float:
    match wanted, offered:
        case Split(), Split():
            return (wanted.candidate != offered.candidate) + abs(wanted.iterations - offered.iterations) / 1e5
        case Tighten(candidates=None), Tighten():
            return -np.size(offered.candidates)  # type: ignore[arg-type]
        case Tighten(), Tighten():
            differing = len(np.setxor1d(wanted.candidates, offered.candidates))  # type: ignore[arg-type]
            return differing + abs(math.log((wanted.iterations + 1) / (offered.iterations + 1))) / 10
        case Cut(), Cut():
            return abs(math.log(wanted.count / offered.count))
        case Optimise(), Optimise():
            return abs(math.log(wanted.iterations / offered.iterations))
        case Rebound(), Rebound():
            return abs(math.log(wanted.leaves / offered.leaves)) + abs(wanted.iterations - offered.iterations) / 1e5
        case Attempt(), Attempt():
            return abs(math.log(wanted.work / offered.work))
        case Attack(), Attack():
            return abs(wanted.level - offered.level)
    return 0 if wanted == offered else math.inf
