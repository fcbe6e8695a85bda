"""The command `rsb-check`."""

import argparse
import sys
from collections.abc import Sequence

from .proof import check
from .rejection import Rejected

_MEANINGS = {"exact": "for real numbers", "rounded": "for real numbers, and for the network as it runs"}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("rsb-check", description="Check that a certificate proves a property.")
    parser.add_argument("network", metavar="NETWORK", help="an .onnx or .onnx.gz file")
    parser.add_argument("specification", metavar="SPECIFICATION", help="a .vnnlib or .vnnlib.gz file")
    parser.add_argument("certificate", metavar="FILE", help="from rsb verify --certificate")
    flags = parser.parse_args(arguments)
    try:
        arithmetic, steps = check(flags.network, flags.specification, flags.certificate)
    except Rejected as rejection:
        print(f"rsb-check: {rejection}", file=sys.stderr)
        return 1
    print(f"proved: no input of {flags.network} meets {flags.specification}")
    print(f"{steps} steps, {arithmetic} arithmetic: {_MEANINGS[arithmetic]}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
