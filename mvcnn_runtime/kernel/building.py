"""Tells cffi how to compile the kernel. Each `setup.py` runs this file by itself."""

import os
from pathlib import Path

import cffi

_FOLDER = Path(os.path.relpath(Path(__file__).parent))  # setuptools refuses absolute paths
_FLAGS = ["-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]
_FLAGS += ["-fvisibility=hidden", "-pthread"]


def kernel(optional: bool = False) -> cffi.FFI:
    lines = (_FOLDER / "kernel.h").read_text("utf-8").splitlines()
    ffi = cffi.FFI()
    ffi.cdef("\n".join(line for line in lines if not line.startswith("#")))
    ffi.set_source(
        "mvcnn_runtime.kernel.compiled",
        '#include "kernel.h"',
        sources=sorted(map(str, _FOLDER.glob("*.c"))),
        depends=sorted(map(str, _FOLDER.glob("*.h"))),
        include_dirs=[str(_FOLDER)],
        libraries=["m"],
        # setuptools puts CFLAGS before these, where they cannot change the optimisation.
        extra_compile_args=[*_FLAGS, *os.environ.get("MVCNN_CFLAGS", "").split()],
        extra_link_args=["-pthread"],
        optional=optional,
    )
    return ffi


def optional_kernel() -> cffi.FFI:
    """The full package installs even if this fails, and then answers through TensorFlow."""
    return kernel(optional=True)
