"""Random Boolean formulas in conjunctive normal form, written as networks with one layer of ReLUs."""

import numpy as np
import torch
from onnx import ModelProto
from torch import nn

from rsb.formats import Goal, Region

from ..export import to_onnx

# The share of the clauses with each length, and about the clauses for each variable at which half are satisfiable.
_MIXTURES = (
    ({3: 1.0}, 4.3),
    ({2: 0.3, 3: 0.5, 4: 0.2}, 2.9),
    ({1: 0.02, 2: 0.2, 3: 0.28, 5: 0.3, 8: 0.2}, 3.4),
    ({2: 0.05, 3: 0.45, 4: 0.3, 6: 0.2}, 6.0),
)
_SATISFIED = Goal(np.diag([-1.0, 1.0]), np.array([-1.0, 0.0]), np.zeros(2, bool))


def borderline_formula(random: np.random.Generator) -> np.ndarray:
    variables, (shares, ratio) = int(random.integers(20, 101)), _MIXTURES[random.integers(len(_MIXTURES))]
    return random_formula(random, variables, shares, ratio * random.uniform(0.8, 1.1))


def random_formula(random: np.random.Generator, variables: int, shares: dict[int, float], ratio: float) -> np.ndarray:
    """[clauses, variables], with 1 for a variable, -1 for its negation and 0 for neither."""
    clauses = np.zeros((round(ratio * variables), variables))
    for clause in clauses:
        length = random.choice(list(shares), p=list(shares.values()))
        clause[random.choice(variables, length, replace=False)] = random.choice([-1, 1], length)
    return clauses


def network_for(clauses: np.ndarray, name: str = "formula") -> ModelProto:
    """The first output is 1 less how far the clauses are missed; the second is how far the inputs are from 0 or 1."""
    (count, variables), eye = clauses.shape, np.eye(clauses.shape[1])
    arrays = {
        "0.weight": np.vstack([-clauses, eye, 2 * eye]),
        "0.bias": np.concatenate([1 - (clauses < 0).sum(1), np.repeat([0, -1], variables)]),
        "2.weight": np.repeat([[-1, 0, 0], [0, 1, -1]], [count, variables, variables], 1),
        "2.bias": np.array([1, 0]),
    }
    neurons = count + 2 * variables
    model = nn.Sequential(nn.Linear(variables, neurons), nn.ReLU(), nn.Linear(neurons, 2))
    model.load_state_dict({key: torch.tensor(array) for key, array in arrays.items()})
    return to_onnx(model, name, (variables,), 2)


def satisfiable(variables: int, random: np.random.Generator) -> Region:
    """The goal is an assignment that meets all clauses, once up to three variables are given."""
    lower, upper, given = np.zeros(variables), np.ones(variables), random.permutation(variables)[: random.integers(4)]
    lower[given] = upper[given] = random.integers(2, size=len(given))
    return Region(lower, upper, (_SATISFIED,))
