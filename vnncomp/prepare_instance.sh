#!/bin/sh
# Nothing is read or solved here: it only makes sure that the kernel is compiled for this machine.
set -eu
[ "${1:-}" = v1 ] && [ $# -eq 4 ] || { echo "usage: $0 v1 CATEGORY ONNX VNNLIB" >&2; exit 2; }
exec "${RSB:-$(dirname "$0")/../.venv/bin/rsb}" compile
