"""Watch a submission's processes from outside, and end every one of them."""

import math
import os
import signal
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from nncourse.sandbox.scratch import walk

CRASHED = "it crashed or ended Python"
_MOST_FILES = 10_000
_THREADS_PER_PROCESS = 8


@dataclass(frozen=True)
class Limits:
    cell_seconds: float
    notebook_seconds: float
    memory_mb: int
    disk_mb: int
    processes: int
    call_seconds: float
    stalled_seconds: float = math.inf  # for a loop that gets no nearer to its end


class Monitor:
    """Lives in the parent, which adopts orphans."""

    def __init__(self, pid: int, scratch: Path, limits: Limits, libraries: int) -> None:
        """`libraries` is the memory that the submission starts with, in bytes."""
        self._pid, self._scratch, self._limits, self._libraries = pid, scratch, limits, libraries
        self._status: int | None = None
        self.breach = ""

    def inspect(self) -> str:
        """End the submission if it is over a limit or has died. Returns the reason, if any."""
        if self._status is None:
            if os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return self.end()
            self.breach = self._find_breach()
            if self.breach:
                return self.end()
        return self.breach

    def end(self) -> str:
        """Kill and reap the whole group, and say how the submission ended."""
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)  # it may not have made its group yet
            with suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            with suppress(ChildProcessError):
                while True:
                    if not os.waitpid(-1, os.WNOHANG)[0]:  # unconfined, it can leave the group
                        self.end_forks()
                        os.wait()
            self.breach = self.breach or crash(self._status)
        return self.breach

    def end_forks(self) -> int:
        """Kill every process but the first, and count them."""
        forks = [p for p in _descendants() if p.pid != self._pid]
        for fork in forks:
            with suppress(psutil.Error):
                fork.kill()
        return len(forks)

    def _find_breach(self) -> str:
        limits = self._limits
        family = _descendants()
        processes = threads = memory = unnamed = 0
        for member in family:
            with suppress(psutil.Error, OSError):
                if member.status() == psutil.STATUS_ZOMBIE and member.ppid() == os.getpid():
                    if member.pid != self._pid:
                        os.waitpid(member.pid, os.WNOHANG)
                    continue
                processes += 1
                threads += member.num_threads()
                if processes > limits.processes + 1:  # one may be a check's fork
                    return f"it started more than {limits.processes} processes"
                memory += member.memory_info().rss
                unnamed += _deleted_but_open(member.pid)
        if threads > _THREADS_PER_PROCESS * limits.processes:
            return f"it started more than {_THREADS_PER_PROCESS * limits.processes} threads"
        allowed = self._libraries + limits.memory_mb * 2**20
        if memory > allowed and _memory_without_double_counting(family) > allowed:
            return over_memory(limits)
        if not _fits(self._scratch, limits.disk_mb * 2**20 - unnamed):
            return f"it wrote more than {limits.disk_mb} MB or {_MOST_FILES} files"
        return ""


def _descendants() -> list[psutil.Process]:
    """psutil would read about every process on the machine, ten times a second."""
    if not os.path.exists("/proc/thread-self/children"):  # an option of the kernel's
        return psutil.Process().children(recursive=True)
    found, waiting = [], [os.getpid()]
    while waiting:
        pid = waiting.pop()
        with suppress(OSError, psutil.Error):
            found.append(psutil.Process(pid))
            for thread in os.listdir(f"/proc/{pid}/task"):
                with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as listed:
                    waiting += map(int, listed.read().split())
    return found[1:]


def crash(status: int) -> str:
    how = signal.strsignal(-status) if -signal.NSIG < status < 0 else f"exit {status}"
    return f"{CRASHED} ({how})"


def shares_nothing(pid: int) -> bool:
    """Whether a fork has no way to write to this process: no shared memory, pipe or socket."""
    try:
        maps = Path(f"/proc/{pid}/maps").read_bytes()
        held = [entry.stat() for entry in os.scandir(f"/proc/{pid}/fd")]
    except OSError:
        return False
    named = (stat.S_ISREG, stat.S_ISCHR)
    ways = [s for s in held if not (s.st_nlink and any(kind(s.st_mode) for kind in named))]
    # The one way that it must have is its connection to the judge.
    return len(ways) == 1 and b"rw-s" not in maps and b"/dev/zero" not in maps


def over_memory(limits: Limits) -> str:
    return f"it used more than {limits.memory_mb} MB of memory"


def _memory_without_double_counting(family: list[psutil.Process]) -> int:
    """Slower than adding resident sizes, which count pages shared by forks once for each."""
    total = 0
    for member in family:
        with suppress(psutil.NoSuchProcess):
            try:
                total += member.memory_full_info().pss
            except psutil.AccessDenied:
                total += member.memory_info().rss
    return total


def _deleted_but_open(pid: int) -> int:
    sizes = {}
    for entry in os.scandir(f"/proc/{pid}/fd"):
        about = entry.stat()
        if stat.S_ISREG(about.st_mode) and about.st_nlink == 0:
            sizes[about.st_ino] = about.st_blocks * 512
    return sum(sizes.values())


def _fits(folder: Path, room: int) -> bool:
    try:
        for files, (_, about) in enumerate(walk(folder), 1):
            room -= about.st_blocks * 512
            if room < 0 or files > _MOST_FILES:
                return False
    except OSError:  # made unreadable or too deep, so that it cannot be counted
        return False
    return room >= 0
