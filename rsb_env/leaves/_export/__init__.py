"""A model as a Python program and as SMV."""
