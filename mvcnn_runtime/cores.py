"""How many cores this process may keep busy."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """Those that it may run on, or fewer if a container's quota allows less time than they have.

    More threads than that would spend the quota early, and then all wait for the next period.
    """
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for group in _control_groups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            # A group with no limit has no such file, or has "max" or -1 in it.
            with contextlib.suppress(OSError, ValueError):
                words = b" ".join((group / name).read_bytes() for name in names).split()
                quota, period = map(int, words)
                if quota > 0 and period > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def _control_groups(root: Path) -> Iterator[Path]:
    """The process's groups and all above them. A container sees its own as the topmost."""
    try:
        lines = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for line in lines:
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            own, mount = Path(path.lstrip("/")), root / "sys/fs/cgroup" / (controllers and "cpu")
            yield from (mount / group for group in (own, *own.parents))
