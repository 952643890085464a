"""Learn whether this system can confine, by confining a process and seeing what it reaches."""

import functools
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

_CONFINED = "confined"


@functools.cache
def obstacle() -> str:
    """Why this system cannot confine a submission; empty if it can."""
    if sys.platform != "linux":
        return "it is not Linux"
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    verdict = done.stdout.strip().rpartition("\n")[2]
    if verdict == _CONFINED:
        return ""
    last_words = verdict or done.stderr.strip().rpartition("\n")[2] or "it was killed"
    return f"a trial of Landlock and seccomp failed ({last_words})"


def _try_it(scratch: Path, outside: Path) -> None:
    from nncourse.sandbox.restrictions import Restrictions

    restrictions = Restrictions(hidden=[str(outside)], shared=[])
    if child := os.fork():
        restrictions.supervise()
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        restrictions.shut_in(scratch)
        (scratch / "own").write_bytes(Path(__file__).read_bytes())
        attempts: dict[str, Callable[[], object]] = {
            "read a file": outside.read_bytes,
            "empty a file": lambda: os.truncate(outside, 0),
            "signal a process": lambda: os.kill(os.getppid(), 0),
            "open a socket": socket.socket,
        }
        for what, attempt in attempts.items():
            try:
                attempt()
            except PermissionError:
                continue
            raise RuntimeError(f"a confined process could still {what}")
        print(_CONFINED, flush=True)
    except Exception as error:
        print(error, flush=True)
    finally:
        os._exit(0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as own, tempfile.NamedTemporaryFile() as other:
        try:
            _try_it(Path(own), Path(other.name))
        except Exception as error:
            print(error)
