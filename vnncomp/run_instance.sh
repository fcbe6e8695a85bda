#!/bin/sh
# The category is ignored: one setting serves every benchmark.
set -eu
[ "${1:-}" = v1 ] && [ $# -eq 6 ] || { echo "usage: $0 v1 CATEGORY ONNX VNNLIB RESULTS TIMEOUT" >&2; exit 2; }
# A query that declares an element type has that type's arithmetic. Any other speaks of real numbers.
arithmetic=exact
if gzip -cdf -- "$4" 2>/dev/null | tr '\r' '\n' | sed -nE 's/;.*//; p; /\([[:space:]]*(assert|declare-const)/q' | tr '\n' ' ' |
    grep -Eq 'declare-(input|hidden|output)[[:space:]]*[[:alnum:]_]+[[:space:]]+(float|u?int)[0-9]'; then
    arithmetic=rounded
fi
exec "${RSB:-$(dirname "$0")/../.venv/bin/rsb}" verify --result="$5" --timeout="$6" --arithmetic "$arithmetic" --judged \
    --threads="$(getconf _NPROCESSORS_ONLN | awk '{print ($1 > 16 ? 16 : $1)}')" -- "$3" "$4"
