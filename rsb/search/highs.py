"""Linear programmes in HiGHS. It only suggests: a point counts once it replays, and multipliers once confirmed."""

from typing import Any

import numpy as np
from scipy import sparse

from rsb.compiled import EXACT_BLOCK, spend

Range = tuple[np.ndarray, np.ndarray]

_ITERATIONS_OF_SETTING_UP, _BLOCKS_OF_SETTING_UP = 50, 20_000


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
    cost: np.ndarray, columns: Range, matrix: sparse.csr_array, rows: Range, **options: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The best point and the rows' multipliers, which are positive where an upper end binds. None if it fails."""
    (solver := solver_of(cost, columns, matrix, rows, **options)).run()
    iterations = _ITERATIONS_OF_SETTING_UP + solver.getInfo().simplex_iteration_count
    spend(EXACT_BLOCK, _BLOCKS_OF_SETTING_UP + iterations * matrix.nnz // 2)
    if (status := solver.getModelStatus()) != type(status).kOptimal:
        return None
    found = solver.getSolution()
    return np.array(found.col_value), -np.array(found.row_dual)
