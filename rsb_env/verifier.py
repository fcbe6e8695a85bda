"""The verifier's names that this package offers too."""

from rsb import InputError, Result, verify, verify_box

__all__ = ["InputError", "Result", "verify", "verify_box"]
