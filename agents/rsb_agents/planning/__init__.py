"""Planning the opening by rollouts, and distilling the plans into a small network."""

from .distilling import distil, opener_describer, regrets
from .plans import Plan, plan_of
from .rollout import Rollout
from .stages import cost_of_root, overhead_of
from .suites import SearchStarts, plans_of
