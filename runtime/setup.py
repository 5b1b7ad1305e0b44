"""The light install, `pip install ./runtime`: the runtime and the commands that only answer.

Its code is that of the full package, in the folder above.
"""

import os
import runpy
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

os.chdir(Path(__file__).resolve().parents[1])
SHARED = runpy.run_path("setup.py")["SHARED"]
# Apart from the full package's, whose files would otherwise end up in this wheel.
SHARED["options"] |= {"build": {"build_base": "runtime/build"}, "egg_info": {"egg_base": "runtime"}}


class BuildOrExplain(build_ext):
    def run(self):
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            raise SystemExit(
                f"{error}\nmvcnn-runtime could not compile its kernel. It needs a C compiler (GCC "
                "or Clang) and Python's headers. On Debian or Ubuntu, run: apt install gcc "
                "libc6-dev python3-dev. The full package, `pip install .`, needs neither."
            ) from error


setup(
    **SHARED,
    name="mvcnn-runtime",
    license="MIT",
    description="Runs and serves the classifiers of mvcnn-tf without TensorFlow",
    packages=find_packages(include=["mvcnn_runtime*", "mvcnn_cli*"]),
    package_data={"mvcnn_runtime": ["py.typed"]},
    install_requires=Path("runtime/requirements.txt").read_text("utf-8").splitlines(),
    cffi_modules=["mvcnn_runtime/kernel/building.py:kernel"],
    cmdclass={"build_ext": BuildOrExplain},
)
