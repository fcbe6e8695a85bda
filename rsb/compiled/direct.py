"""Calling a kernel without numba's dispatch, which spends as long on typing our nested tuples as a bound takes."""

from typing import Any


class Direct:
    """A kernel whose arguments have the same types on every call. Only the first call checks them."""

    def __init__(self, kernel: Any) -> None:
        self._kernel, self.call = kernel, self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._kernel.compile(tuple(map(self._kernel.typeof_pyval, arguments)))  # type: ignore[method-assign]
        return self.call(*arguments)
