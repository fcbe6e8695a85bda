"""Calling a kernel without numba's dispatch, which spends as long on typing our nested tuples as a bound takes."""

from typing import Any

from numba import typeof, types


class Direct:
    """A kernel whose arguments have the same types on every call. Only the first call checks them."""

    def __init__(self, kernel: Any) -> None:
        self.kernel, self.call = kernel, self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        # A subproblem's state is read-only for Python's sake. One compiled form serves arrays of both kinds.
        kinds = (typeof(argument) for argument in arguments)
        signature = tuple(kind.copy(readonly=False) if isinstance(kind, types.Array) else kind for kind in kinds)
        self.call = self.kernel.compile(signature)  # type: ignore[method-assign]
        return self.call(*arguments)
