"""Branching rules: the heuristics, and the runner of a frozen policy."""
