"""Times `echo text | mvcnn predict RUN` from start to exit, here and in another checkout."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.records import RESULTS, record

_HERE = Path(__file__).parents[2]
_ROUNDS = 3
_SAVE = "import sys, zoo; model = zoo.build('mvcnn_plus', weights='sst2'); model.save(sys.argv[1])"


def _environment(checkout: Path) -> dict[str, str]:
    """With Python's compiled files kept, as in an installed package."""
    kept = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    return kept | {"PYTHONPATH": str(checkout.resolve()), "PYTHONSAFEPATH": "1"}


def _predict(checkout: Path, run: Path) -> tuple[float, float]:
    """Seconds and peak megabytes. The peak is at least that of this process, which is small."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "mvcnn_cli", "predict", str(run)]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, env=_environment(checkout), stdin=pipe, stdout=pipe, stderr=quiet
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write(b"a warm, clever film\n")
        process.stdin.close()
        answer = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status or b"positive" not in answer:
        raise RuntimeError(f"{command} answered {answer!r} in {checkout}.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def prepare(release: Path, folder: Path) -> dict[Path, Path]:
    """Each checkout's run folder, with its own `mvcnn_plus:sst2`."""
    theirs, ours = folder / "release", folder / "mvcnn_plus" / "exports"
    if not (theirs / "model.keras").exists():
        command = [sys.executable, "-c", _SAVE, str(theirs / "model.keras")]
        subprocess.run(command, env=_environment(release), check=True)
        _predict(release, theirs)
    return {release: theirs, _HERE: ours}


def compare(release: Path, folder: Path) -> None:
    runs = prepare(release, folder)
    _predict(_HERE, runs[_HERE])
    rounds = [[_predict(*pair) for pair in runs.items()] for _ in range(_ROUNDS)]
    (RESULTS / "starting.csv").unlink(missing_ok=True)
    for code, figures in zip(("release", "runtime"), zip(*rounds, strict=True), strict=True):
        seconds, peak = map(median, zip(*figures, strict=True))
        record("starting", {"code": code, "seconds": round(seconds, 3), "peak_mb": round(peak)})
