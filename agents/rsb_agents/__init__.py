"""Training and evaluation of branching policies."""
