"""Behaviour trees with neural leaves. The `rsb tree` commands are the whole of their public surface."""
