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
    # The packages are left out, since packing their weights is slow and does not affect this.
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-c", _BUILD], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/NOTICE"))
        assert wheel.read(name) == NOTICE
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        (name,) = (name for name in archive.getnames() if name.endswith("/NOTICE"))
        assert archive.extractfile(name).read() == NOTICE
