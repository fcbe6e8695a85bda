#!/bin/sh
# Sets up .venv in the checkout and compiles the kernel. A stock Ubuntu image may lack Python, or have an old one.
set -eu
[ "${1:-}" = v1 ] || { echo "usage: $0 v1" >&2; exit 2; }
cd "$(dirname "$0")/.."

find_python() {
    for python in python3.12 python3.11 python3; do
        "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    return 1
}

apt_get() {
    if [ "$(id -u)" -eq 0 ]; then sudo=; else sudo=sudo; fi
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get --yes -o DPkg::Lock::Timeout=300 "$@"
}

make_environment() {
    if ! find_python && ! python3 -c 'import ensurepip' 2>/dev/null; then
        apt_get update
        apt_get install python3-venv ca-certificates
    fi
    if find_python; then
        "$python" -m venv --clear .venv
    else  # before Ubuntu 24.04; uv fetches a newer Python
        helper=$(mktemp -d)
        trap 'rm -rf "$helper"' EXIT
        python3 -m venv "$helper"
        "$helper/bin/pip" install --quiet uv
        "$helper/bin/uv" venv --clear --seed --python 3.12 .venv
    fi
}

[ -x .venv/bin/pip ] || make_environment
.venv/bin/pip install --quiet torch==2.13.0 --editable .
.venv/bin/rsb compile
