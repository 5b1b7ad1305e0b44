#!/usr/bin/env bash
# Compiles a copy of the kernel with warnings as errors and with the address and undefined-behaviour
# sanitizers, and runs the kernel's tests on it. Needs GCC. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r mvcnn_runtime runtime tests setup.py pyproject.toml LICENSE NOTICE "$copy"
cd "$copy"
rm -rf runtime/build mvcnn_runtime/kernel/*.so

sanitizers="-fsanitize=address,undefined -fno-sanitize-recover=all"
MVCNN_CFLAGS="-Og -g1 -fno-wrapv -Wall -Wextra -Werror $sanitizers" LDFLAGS=$sanitizers \
    python runtime/setup.py -q build_ext --inplace

# Python itself does not free everything at exit, and its own allocator would hide small overruns.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=$copy \
    python -m pytest -q --capture=sys -m 'not unsanitized' tests/runtime/kernel "$@"
