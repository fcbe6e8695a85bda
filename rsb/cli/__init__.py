"""The `rsb` command. Other packages add commands through the entry points `rsb.commands`."""

from .instances import declare_images
from .program import main

__all__ = ["declare_images", "main"]
