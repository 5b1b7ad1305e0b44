#!/usr/bin/env bash
# Builds the last commit into dist/. Then installs the wheel, the source archive and the git
# repository, each into a new environment, and runs the main job there with no network and an
# empty home folder. Does the same for the light install, and for the full one with no compiler.
# Builds the light package's wheel for Linux, and proves it with no compiler. Runs platforms.sh.
# Needs Linux, for unshare, and the tools that platforms.sh lists.
#
# With --lowest, it also runs the tests on the oldest TensorFlow and Keras that are supported.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH MVCNN_DATA_DIR MVCNN_CACHE_DIR

git clone -q "$repository" "$work/source"
python3 -m venv "$work/tools"
"$work/tools/bin/pip" install -q --no-compile abi3audit auditwheel build google-re2 patchelf ziglang \
    -r "$work/source/runtime/requirements.txt"
with_tools() { PATH="$work/tools/bin:$PATH" "$@"; }
with_tools "$work/source/scripts/platforms.sh"
with_tools python -m build --outdir "$work/dist" "$work/source" >/dev/null

# Zig links against an old glibc, so that the wheel installs on any Linux that NumPy's does.
machine=$(uname -m)
zig="$work/tools/bin/python -m ziglang cc -target $machine-linux-gnu.2.17"
with_tools env CC="$zig" LDSHARED="$zig -shared -s" \
    python -m build --wheel --outdir "$work/raw" "$work/source/runtime" >/dev/null
with_tools auditwheel repair --plat "manylinux_2_17_$machine" -w "$work/dist" "$work"/raw/*.whl
light_wheel=$(echo "$work"/dist/mvcnn_runtime-*-cp311-abi3-manylinux*.whl)
with_tools abi3audit --strict "$light_wheel"
git -C "$work/source" clean -qdfx

check() {
    local place="$work/check"
    mkdir -p "$place/home"
    cp "$work/source/examples/tickets.csv" "$place"
    python3 -m venv "$place/environment"
    "$place/environment/bin/pip" install -q --no-compile "$1"
    (
        cd "$place"
        env -i HOME="$place/home" PATH="$place/environment/bin:/usr/bin:/bin" \
            unshare --map-root-user --net bash -euo pipefail -c '
                mvcnn train tickets.csv --out run 2>log || { cat log; exit 1; }
                test -s run/report.html -a -s run/serving/1/saved_model.pb
                grep -q creativecommons.org run/serving/1/assets.extra/NOTICE
                echo "where is my parcel?" | mvcnn predict run | grep delivery
                mvcnn promote run run/live 2>log && mvcnn promote mvcnn_plus:sst2 run/live 2>log
                echo "a warm, clever film" | mvcnn predict mvcnn_plus:sst2 | grep positive'
    )
    if [[ $1 == *.whl ]]; then
        "$place/environment/bin/mvcnn" export "$place/run" "$work/small" --format runtime --max-size 500KB
    fi
    rm -rf "$work/run" && mv "$place/run" "$work/run"
    rm -rf "$place"
    echo "Works: $1"
}

# It answers from the run folder of the last full install.
check_light() {
    local place="$work/light"
    python3 -m venv "$place"
    if CC=/no/compiler "$place/bin/pip" install -q --no-cache-dir "$1" 2>"$work/log"; then exit 1; fi
    grep -q "needs a C compiler" "$work/log"
    "$place/bin/pip" install -q "$1"
    test "$(du -s --block-size=1000000 "$place" | cut -f1)" -lt 150
    echo "where is my parcel?" | "$place/bin/mvcnn" predict "$work/run" | grep delivery
    cp -r "$work/run/live" "$place/live"
    "$place/bin/mvcnn" rollback "$place/live"
    "$place/bin/mvcnn" inspect "$place/live" | grep tickets.csv
    "$place/bin/mvcnn" evaluate "$work/run" "$work/source/examples/held_back.csv" | grep accuracy
    "$place/bin/mvcnn" compare "$place/live" "$work/run" "$work/source/examples/held_back.csv" | grep unclear
    rm -rf "$place"
    echo "Works: $1"
}

# It runs the manual's recipe on a local cluster, which needs Java 17 or later.
check_spark() {
    local place="$work/spark"
    python3 -m venv "$place"
    "$place/bin/pip" install -q --no-compile "$work/source/runtime" pandas pyarrow pyspark
    (
        cd "$place"
        bin/python "$work/source/scripts/check_spark.py" "$work/run" "$work/source/examples/tickets.csv" \
            2>log || { tail -50 log; exit 1; }
    )
    rm -rf "$place"
}

# Only wheels are installed, and no compiler is on the PATH.
check_light_wheel() {
    local place="$work/light"
    python3 -m venv "$place"
    CC=/no/compiler PATH="$place/bin" pip install -q --only-binary :all: "$1"
    for model in "$work/run" "$work/small"; do
        echo "where is my parcel?" | env -i PATH="$place/bin" mvcnn predict "$model" | grep delivery
    done
    "$place/bin/pip" install -q --only-binary :all: google-re2 pytest
    cp -r "$work/source/tests" "$place"
    (cd "$place" && bin/python -m pytest -q --noconftest tests/runtime/kernel/test_arithmetic.py)
    rm -rf "$place"
    echo "Works: $1"
}

check "$work"/dist/mvcnn_tf-*.whl
check "$work"/dist/*.tar.gz
check "git+file://$work/source"
CC=/no/compiler check "$work/source"

check_light_wheel "$light_wheel"
tar -xf "$work"/dist/*.tar.gz -C "$work"
check_light "$work"/mvcnn_tf-*/runtime
check_light "git+file://$work/source#subdirectory=runtime"
check_spark

if [[ "${1:-}" == --lowest ]]; then
    "$work/tools/bin/pip" install -q -e "$work/source[test]" tensorflow==2.22.0 keras==3.16.0
    (cd "$work/source" && PATH="$work/tools/bin:$PATH" pytest -n 2 -m 'not browser and not teacher')
fi

mkdir -p "$repository/dist"
cp "$work"/dist/* "$repository/dist"
