"""The branch-and-bound verifier."""
