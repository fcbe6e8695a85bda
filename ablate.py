"""Run ablation studies. See docs/how-to/ablations.md, or run with --help."""

import sys

from rsb_agents.commands import ablate_main

if __name__ == "__main__":
    sys.exit(ablate_main())
