#!/bin/sh
# Sets up .venv in the checkout and compiles the kernel.
set -eu
[ "${1:-}" = v1 ] || { echo "usage: $0 v1" >&2; exit 2; }
exec make -C "$(dirname "$0")/.." setup
