"""Comparing branching rules inside the verifier. Nothing here needs torch."""
