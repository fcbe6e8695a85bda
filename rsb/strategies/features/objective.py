"""What the bound on the objective says of each unstable neuron, as further features of the graph's nodes.

The scales are those of the shortlist's features, so none depends on the network's own. They take no lookahead.
"""

import numpy as np

from rsb.bounds.kernel import activation, split_points
from rsb.compiled import VECTOR, WIDTH, Workspace, borrow, charge, kernel, load, pointer, workspace
from rsb.search import Subproblem
from rsb.search.engine import Node, dual_of, gap_of

from .parts import FEATURE_LIMIT, magnitude, signed, survey, within

OBJECTIVE_FEATURES = (
    "intercept", "error", "intercept_to_best", "error_to_best", "coefficient", "multiplier",
    "near_side", "near_share", "mean_offset", "corner_offset", "layer", "all_intercepts",
)  # fmt: skip
_GAIN = 3  # for a spread of about 1 among the candidates: a pointer network learns slowly from a smaller one


def objective_features(subproblem: Subproblem) -> np.ndarray:
    """float32 [folded neurons, 12], with zeros for the neurons that cannot be split."""
    problem = subproblem.problem
    features = np.zeros((problem.relaxation.folded.neurons, len(OBJECTIVE_FEATURES)), np.float32)
    _describe.call(subproblem.node, features, workspace())
    return features


@kernel
def _describe(node: Node, features: np.ndarray, space: Workspace) -> None:
    folded, layer_position, gap = node.frame.folded, node.frame.layer_position, gap_of(node)
    n, dual = folded.neurons, dual_of(node, space)
    spare = pointer(borrow(space, 3 * n, np.float32), 0)
    intercepts, errors = pointer(spare, n), pointer(spare, 2 * n)
    all_intercepts = magnitude(survey(folded, dual, intercepts, errors, spare)[0] / gap)
    best_intercept = best_error = np.float32(1e-30)
    for j in range(len(features)):
        best_intercept, best_error = max(best_intercept, intercepts[j]), max(best_error, errors[j])

    for j in range(len(features)):
        if errors[j] < 0:  # the survey's mark of a neuron that is no candidate
            continue
        lane, first, row = j % WIDTH, j - j % WIDTH, pointer(features, j * features.shape[1])
        lower, upper, at = dual.lower[j], dual.upper[j], split_points(folded, dual, first)[lane]
        top = activation(folded, first, load(dual.upper, first))[lane]
        rise = top - activation(folded, first, load(dual.lower, first))[lane]
        side = -1 if dual.mean_z[j] < at else 1
        towards_near = side / (upper - lower)
        row[0], row[1] = magnitude(intercepts[j] / gap), magnitude(errors[j] / gap)
        row[2], row[3] = 2 * intercepts[j] / best_intercept - 1, 2 * errors[j] / best_error - 1
        row[4] = signed(dual.coefficient[folded.inputs + j] * rise / gap)
        row[5] = magnitude(abs(dual.beta[j]) * (upper - lower) / gap) / 2
        row[6], row[7] = side, 4 * ((lower if side < 0 else upper) - at) * towards_near - 2
        row[8], row[9] = signed((dual.mean_z[j] - at) * towards_near), signed((dual.z[j] - at) * towards_near)
        row[10], row[11] = 2 * layer_position[j] - 1, all_intercepts
        for column in range(features.shape[1]):
            row[column] = _GAIN * within(row[column], -FEATURE_LIMIT, FEATURE_LIMIT)
        charge(dual.meter, VECTOR, 6)
