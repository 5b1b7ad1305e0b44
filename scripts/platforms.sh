#!/usr/bin/env bash
# Runs the kernel against stored answers for Windows under Wine, and for Linux on ARM under QEMU.
# Compiles and links it for macOS, and for Windows on ARM, where it cannot run it.
#
# The Python on the PATH needs the runtime's requirements, google-re2 and ziglang. On Debian, install
# gcc-mingw-w64-x86-64-win32, wine, wine64, gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
set -euo pipefail
cd "$(dirname "$0")/.."
for tool in x86_64-w64-mingw32-gcc wine aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v $tool >/dev/null || { echo "$tool is missing: see the top of $0." >&2; exit 1; }
done
work=$(mktemp -d)
export WINEPREFIX=$work/wine WINEDEBUG=-all
trap 'wineserver -w; rm -rf "$work"' EXIT
python -m tests.runtime.kernel.stored_answers >"$work/stored_answers.h"

# Takes the program's name, the kind of compiler, and its command. The flags are the package's own.
compile() {
    local flags
    flags=$(python -c 'import sys; from mvcnn_runtime.kernel.building import flags
print(*sum(flags(sys.argv[1].endswith(".exe"), sys.argv[2]), []))' "$1" "$2")
    # shellcheck disable=SC2086
    "${@:3}" -Wall -Wextra -Werror -I mvcnn_runtime/kernel -I "$work" -o "$work/$1" \
        mvcnn_runtime/kernel/*.c tests/runtime/kernel/checks.c $flags
}

echo "Windows on x86-64, under Wine"
compile windows.exe gcc x86_64-w64-mingw32-gcc
wine "$work/windows.exe" baseline

echo "Linux on ARM, under QEMU: with the dot product, and on a processor that lacks it"
compile arm gcc aarch64-linux-gnu-gcc -static
qemu-aarch64 -cpu neoverse-n1 "$work/arm" baseline neon_dot
qemu-aarch64 -cpu cortex-a72 "$work/arm" baseline

for target in aarch64-macos x86_64-macos aarch64-windows-gnu; do
    name=$target && [[ $target == *windows* ]] && name=$target.exe
    compile "$name" clang python -m ziglang cc -target $target
    echo "Compiles for $target"
done
