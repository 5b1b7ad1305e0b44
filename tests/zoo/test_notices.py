"""The notices of the shipped weights' sources travel with every copy of the package."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
NOTICE = (ROOT / "NOTICE").read_bytes()
_BUILD = (
    "from setuptools import build_meta; build_meta.build_sdist('.'); build_meta.build_wheel('.')"
)


def test_every_credited_source_has_its_copyright_and_licence():
    credited = (ROOT / "docs" / "credits.md").read_text("utf-8").partition("## Weights")[2]
    sources = re.findall(r"^\| `(.+?)`", credited, re.MULTILINE)
    assert len(sources) >= 6
    notice = NOTICE.decode()
    for source in sources:
        assert re.search(rf"^{re.escape(source)} .*\n .*Copyright", notice, re.MULTILINE), source
    assert "Permission is hereby granted" in notice
    assert "END OF TERMS AND CONDITIONS" in notice


def test_the_wheel_and_the_source_archive_hold_the_notices(tmp_path):
    # The packages and the kernel are left out, since they are slow to pack and do not affect this.
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE", "MANIFEST.in"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "runtime").mkdir()
    shutil.copy(ROOT / "runtime" / "requirements.txt", tmp_path / "runtime")
    (tmp_path / "mvcnn_runtime").mkdir()
    shutil.copy(ROOT / "mvcnn_runtime" / "version.py", tmp_path / "mvcnn_runtime")
    setup = (ROOT / "setup.py").read_text("utf-8")
    (tmp_path / "setup.py").write_text(re.sub(r"cffi_modules=.*", "", setup), "utf-8")
    subprocess.run([sys.executable, "-c", _BUILD], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/NOTICE"))
        assert wheel.read(name) == NOTICE
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        (name,) = (name for name in archive.getnames() if name.endswith("/NOTICE"))
        assert archive.extractfile(name).read() == NOTICE
