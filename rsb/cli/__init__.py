"""The `rsb` command. Other packages add commands through the entry points `rsb.commands`."""

from .instances import declare_source, source_of
from .program import main
