"""From the text of a .tree file to a checked model."""
