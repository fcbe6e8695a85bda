"""The one function behind all requests."""

from rsb.compiled import Pointer, pointer

from ..requests import ARGUMENTS
from .kinds import FIRST_CURVE, IDENTITY, SQUARE, STEP
from .serve_curves import serve_curve
from .serve_powers import serve_identity, serve_square
from .serve_stairs import serve_stairs


def serve(request: int, kind: int, count: int, memory: Pointer) -> None:
    for index in range(count):
        own = pointer(memory, index * ARGUMENTS)
        if kind == SQUARE:
            serve_square(request, own)
        elif kind == IDENTITY:
            serve_identity(request, own)
        elif kind >= FIRST_CURVE:
            serve_curve(request, kind - FIRST_CURVE, own)
        else:
            serve_stairs(request, kind == STEP, own)
