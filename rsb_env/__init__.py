"""A branch-and-bound verifier for neural networks, and a Gymnasium environment over it."""
