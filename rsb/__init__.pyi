from .api import verify, verify_box
from .search import Result
from .support import InputError
from .warm_up import compile_if_needed, load_kernels

__all__ = ["InputError", "Result", "compile_if_needed", "load_kernels", "verify", "verify_box"]
