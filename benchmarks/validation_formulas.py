"""Make the Boolean formulas that `schedule` is tuned on: random CNF, written as networks with one layer of ReLUs.

Each file's name begins with its verdict, which HiGHS gives. No public formula is used.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.optimize import Bounds, LinearConstraint, milp

TIMEOUT = 20.0
# The share of the clauses with each length, and about the clauses for each variable at which half are satisfiable.
MIXTURES = (
    ({3: 1.0}, 4.3),
    ({2: 0.3, 3: 0.5, 4: 0.2}, 2.9),
    ({1: 0.02, 2: 0.2, 3: 0.28, 5: 0.3, 8: 0.2}, 3.4),
    ({2: 0.05, 3: 0.45, 4: 0.3, 6: 0.2}, 6.0),
)


def random_formula(random: np.random.Generator, variables: int, shares: dict[int, float], ratio: float) -> np.ndarray:
    """[clauses, variables], with 1 for a variable, -1 for its negation and 0 for neither."""
    clauses = np.zeros((round(ratio * variables), variables))
    for clause in clauses:
        length = random.choice(list(shares), p=list(shares.values()))
        clause[random.choice(variables, length, replace=False)] = random.choice([-1, 1], length)
    return clauses


def is_satisfiable(clauses: np.ndarray) -> bool:
    ones = np.ones(clauses.shape[1])
    rows = LinearConstraint(clauses, 1 - (clauses < 0).sum(1))
    return bool(milp(0 * ones, constraints=rows, integrality=ones, bounds=Bounds(0, 1)).success)


def network_of(clauses: np.ndarray) -> onnx.ModelProto:
    """The first output is 1 less how far the clauses are missed; the second is how far the inputs are from 0 or 1."""
    (count, variables), eye = clauses.shape, np.eye(clauses.shape[1])
    arrays = {
        "w0": np.vstack([-clauses, eye, 2 * eye]),
        "b0": np.concatenate([1 - (clauses < 0).sum(1), np.repeat([0, -1], variables)]),
        "w1": np.repeat([[-1, 0, 0], [0, 1, -1]], [count, variables, variables], 1),
        "b1": np.array([1, 0]),
    }
    nodes = [
        helper.make_node("Gemm", ["x", "w0", "b0"], ["z"], transB=1),
        helper.make_node("Relu", ["z"], ["h"]),
        helper.make_node("Gemm", ["h", "w1", "b1"], ["y"], transB=1),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, n]) for name, n in (("x", variables), ("y", 2)))
    weights = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "formula", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def specification_of(variables: int) -> str:
    lines = [f"(declare-const X_{i} Real)" for i in range(variables)]
    lines += ["(declare-const Y_0 Real)", "(declare-const Y_1 Real)"]
    lines += [f"(assert (>= X_{i} 0.0))\n(assert (<= X_{i} 1.0))" for i in range(variables)]
    return "\n".join([*lines, "(assert (>= Y_0 1.0))", "(assert (<= Y_1 0.0))", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, random, lines = arguments.folder, np.random.default_rng(arguments.seed), []
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(arguments.count):
        variables, (shares, ratio) = int(random.integers(20, 101)), MIXTURES[index % len(MIXTURES)]
        clauses = random_formula(random, variables, shares, ratio * random.uniform(0.85, 1.15))
        name = f"{'sat' if is_satisfiable(clauses) else 'unsat'}_{index}_v{variables}_c{len(clauses)}"
        onnx.save(network_of(clauses), folder / f"{name}.onnx")
        (folder / f"{name}.vnnlib").write_text(specification_of(variables))
        lines.append(f"{name}.onnx,{name}.vnnlib,{TIMEOUT}\n")
    (folder / "instances.csv").write_text("".join(lines))


if __name__ == "__main__":
    main()
