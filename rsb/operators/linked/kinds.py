"""The places of the linked operators among all."""

from ..constants import FIRST_LINKED_KIND

IDENTITY, SQUARE, STEP, FLOOR, FIRST_CURVE = range(FIRST_LINKED_KIND, FIRST_LINKED_KIND + 5)
FARTHEST_JUMP = 2.0**20  # of floor, whose intervals are float32 and must tell one level from the next
