from .dual_successor import DualSuccessorSAC

__all__ = ["DualSuccessorSAC"]
