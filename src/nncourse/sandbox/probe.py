"""Learn whether this system can confine, by confining a process and seeing what it reaches."""

import functools
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

lazy from nncourse.sandbox.restrictions import Restrictions


@functools.cache
def obstacle() -> str:
    """Why this system cannot confine a submission; empty if it can."""
    if sys.platform != "linux":
        return "it is not Linux"
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    cause = done.stderr.strip().rpartition("\n")[2] or "it was killed"
    return f"a trial of Landlock and seccomp failed ({cause})" if done.returncode else ""


def _try_it(scratch: Path, outside: Path) -> bool:
    restrictions = Restrictions(hidden=[str(outside)], shared=[])
    if child := os.fork():
        restrictions.supervise()
        return os.waitpid(child, 0)[1] == 0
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
        os._exit(0)
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as own, tempfile.NamedTemporaryFile() as other:
        try:
            if not _try_it(Path(own), Path(other.name)):
                sys.exit(1)
        except Exception as error:
            sys.exit(str(error))
    print("confined")
