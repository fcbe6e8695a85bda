"""Compare branching rules inside the verifier. See docs/how-to/evaluation.md, or run with --help."""

import sys

from rsb_agents.commands import evaluate_main

if __name__ == "__main__":
    sys.exit(evaluate_main())
