"""The kernel's optimiser on many bounds at once in torch, as a GPU needs. It only proposes, and proves nothing.

Importing this loads torch, which takes seconds, so do it only once a device is asked for.
"""

from .ends import End, Member, proposed_ends
from .memory import members_that_fit
from .rows import CHILD_ITERATIONS, Leaves, proposed_leaves
from .stages import Stage, stages_of
