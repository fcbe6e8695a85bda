"""Programmes in HiGHS. It only suggests: a point counts once it replays, and multipliers once confirmed."""

from typing import Any

import numpy as np
from scipy import sparse

from rsb.compiled import EXACT_BLOCK, spend

Range = tuple[np.ndarray, np.ndarray]

_ITERATIONS_OF_SETTING_UP, _BLOCKS_OF_SETTING_UP = 50, 20_000
_TRIANGULAR = 1  # a Hessian's format


def solver_of(cost: np.ndarray, columns: Range, matrix: sparse.csr_array, rows: Range, **options: float) -> Any:
    import highspy  # most runs never need it

    programme = highspy.HighsLp()
    programme.num_row_, programme.num_col_ = matrix.shape
    programme.col_cost_, (programme.col_lower_, programme.col_upper_) = cost, columns
    programme.row_lower_, programme.row_upper_ = rows
    stored = programme.a_matrix_
    stored.format_ = highspy.MatrixFormat.kRowwise
    stored.start_, stored.index_, stored.value_ = matrix.indptr, matrix.indices, matrix.data
    solver = highspy.Highs()
    solver.silent()
    for name, value in ({"presolve": "off"} | options).items():
        solver.setOptionValue(name, value)
    solver.passModel(programme)
    return solver


def minimised(
    cost: np.ndarray,
    columns: Range,
    matrix: sparse.csr_array,
    rows: Range,
    squares: np.ndarray | None = None,
    **options: float,
) -> tuple[np.ndarray, np.ndarray] | None:
    """The best point and the rows' multipliers, which are positive where an upper end binds. None if it fails.

    `squares` are the costs of the variables' squares.
    """
    solver = solver_of(cost, columns, matrix, rows, **options)
    if squares is not None:
        diagonal = np.arange(len(cost) + 1, dtype=np.int32)
        solver.passHessian(len(cost), len(cost), _TRIANGULAR, diagonal, diagonal[:-1], 2 * squares)
    solver.run()
    info = solver.getInfo()
    iterations = _ITERATIONS_OF_SETTING_UP + info.simplex_iteration_count + max(info.qp_iteration_count, 0)
    spend(EXACT_BLOCK, _BLOCKS_OF_SETTING_UP + iterations * matrix.nnz // 2)
    if (status := solver.getModelStatus()) != type(status).kOptimal:
        return None
    found = solver.getSolution()
    return np.array(found.col_value), -np.array(found.row_dual)


def nearest_to_centre(
    ball: np.ndarray, columns: Range, matrix: sparse.csr_array, rows: Range, **options: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """`minimised`, of the norm of a packed ball on the first variables."""
    (centre, weight), (height, width) = ball[:-2].reshape(2, -1), matrix.shape
    if ball[-1] == 2:
        cost, squares = (np.pad(own, (0, width - len(own))) for own in (-2 * centre * weight**2, weight**2))
        return minimised(cost, columns, matrix, rows, squares, qp_iteration_limit=10 * (height + width), **options)
    unit, parts = sparse.eye_array(len(centre)), np.zeros(2 * len(centre))  # above the centre, and below it
    matrix = sparse.block_array(
        [[matrix, None, None], [sparse.eye_array(len(centre), width), -unit, unit]], format="csr"
    )
    columns = np.append(columns[0], parts), np.append(columns[1], parts + np.inf)
    rows = np.append(rows[0], centre), np.append(rows[1], centre)
    found = minimised(np.concatenate([np.zeros(width), weight, weight]), columns, matrix, rows, None, **options)
    return found and (found[0][:width], found[1][:height])
