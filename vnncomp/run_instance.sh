#!/bin/sh
# The category is ignored: one setting serves every benchmark.
set -eu
[ "${1:-}" = v1 ] && [ $# -eq 6 ] || { echo "usage: $0 v1 CATEGORY ONNX VNNLIB RESULTS TIMEOUT" >&2; exit 2; }
exec "${RSB:-$(dirname "$0")/../.venv/bin/rsb}" verify --result="$5" --timeout="$6" \
    --threads="$(getconf _NPROCESSORS_ONLN | awk '{print ($1 > 16 ? 16 : $1)}')" -- "$3" "$4"
