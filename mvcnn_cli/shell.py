"""What differs between the shells of Windows and of other systems."""

import errno
import shlex
import signal
import sys
from collections.abc import Sequence

# Windows never sends SIGTERM. Ctrl-Break, and a service manager, send SIGBREAK.
STOP_SIGNALS = [x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGBREAK")]


def is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to one as an invalid argument, with no file's name."""
    is_as_on_windows = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_as_on_windows)


def command_line(words: Sequence[str]) -> str:
    """For the user to paste. Windows does not take single quotes."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(f'"{word}"' if set(word) & set(" &()^;,") else word for word in words)
