"""Deciding the specifications of a model."""
