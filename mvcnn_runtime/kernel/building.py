"""Tells cffi how to compile the kernel. Each `setup.py` runs this file by itself."""

import os
from pathlib import Path

import cffi

_FOLDER = Path(os.path.relpath(Path(__file__).parent))  # setuptools refuses absolute paths
_FLAGS = ["-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]


def flags(is_windows: bool, compiler: str) -> tuple[list[str], list[str]]:
    """Those for compiling, and those for linking."""
    if not is_windows:
        return [*_FLAGS, "-fvisibility=hidden", "-pthread"], ["-pthread", "-lm"]
    # On Windows, GCC spills wide vectors to a stack that it does not align for them.
    unaligned = [] if "clang" in compiler else ["-Wa,-muse-unaligned-vector-move"]
    return [*_FLAGS, *unaligned], ["-static"]


def kernel(optional: bool = False) -> cffi.FFI:
    lines = (_FOLDER / "kernel.h").read_text("utf-8").splitlines()
    compiling, linking = flags(os.name == "nt", os.environ.get("CC", "gcc"))
    ffi = cffi.FFI()
    ffi.cdef("\n".join(line for line in lines if not line.startswith("#")))
    ffi.set_source(
        "mvcnn_runtime.kernel.compiled",
        '#include "kernel.h"',
        sources=sorted(map(str, _FOLDER.glob("*.c"))),
        depends=sorted(map(str, _FOLDER.glob("*.h"))),
        include_dirs=[str(_FOLDER)],
        # setuptools puts CFLAGS before these, where they cannot change the optimisation.
        extra_compile_args=[*compiling, *os.environ.get("MVCNN_CFLAGS", "").split()],
        extra_link_args=linking,
        optional=optional,
    )
    return ffi


def optional_kernel() -> cffi.FFI:
    """The full package installs even if this fails, and then answers through TensorFlow."""
    return kernel(optional=True)
