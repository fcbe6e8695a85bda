"""Training and evaluating variants of a config under one budget."""
