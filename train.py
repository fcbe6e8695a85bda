"""Train a branching policy. See docs/how-to/training.md, or run with --help."""

import sys

from rsb_agents.commands import train_main

if __name__ == "__main__":
    sys.exit(train_main())
