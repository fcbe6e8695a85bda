"""How a kernel asks a linked operator: it lays float64 vectors on its stack, and finds the answer in their place."""

from rsb.compiled import WIDTH, Service

SERVICE = Service("rsb_linked_operators")  # (request, kind, count, memory); only Python asks for a count above 1

VALUE, DERIVATIVE = 0, 1  # (z)
BLURRED = 2  # (z, reach)
SPLIT_POINT = 3  # (lower, upper)
LEAST = 4  # (a, λ, lower, upper)
ONE_VALUE, ONE_GAP = 5, 6  # (z) and (lower, upper), in the first lanes alone
ENCLOSE, PLACE = 7, 8  # on the fields below; the second may leave a line that does not depend on the tangent

FIRST, SECOND, THIRD, FOURTH = range(0, 4 * WIDTH, WIDTH)  # an answer takes the place of the first argument
LOWER, UPPER, TANGENT, LOW_KNEE, HIGH_KNEE, LOW_SLOPE, LOW_SHIFT, HIGH_SLOPE, HIGH_SHIFT = range(0, 9 * WIDTH, WIDTH)
ARGUMENTS = 4 * WIDTH  # from one of `count` requests to the next
