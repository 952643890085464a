"""Time a process so that a busy machine makes no difference."""

import time
from contextlib import suppress

import psutil

from nncourse.checks.namespace import Message
from nncourse.sandbox.sessions import POLL_SECONDS, OutOfTime

# Short naps between callbacks escape the count, so the clock sets a distant limit too.
_BUSIEST_MACHINE, _LEAST_BY_THE_CLOCK = 20, 60
_WANTS_TO_RUN = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class Stopwatch:
    """Counts CPU time, sleep, and the judge's work on callbacks, but not waits for a core."""

    def __init__(self, pid: int, allowed: float) -> None:
        self._pid, self._allowed = pid, allowed
        self._began = self._looked = time.monotonic()
        self._own_start = time.thread_time()
        self._first_cpu: float | None = None
        self._asleep = 0.0
        self.by_the_clock = max(_LEAST_BY_THE_CLOCK, _BUSIEST_MACHINE * allowed)

    def added_to(self, reply: Message) -> Message:
        """A reply gives its own CPU time, finely. Only the solution's is put to any use."""
        own = reply.get("seconds")
        return reply | {
            "seconds": self._seconds_off_the_core() + (own if isinstance(own, float) else 0)
        }

    def _seconds_off_the_core(self) -> float:
        return self._asleep + time.thread_time() - self._own_start

    def look(self, silent: bool) -> bool:
        """Raises `OutOfTime`. False if it was too soon to look again: most calls need no look.

        `silent` says that the process is not waiting for the judge.
        """
        now, cpu = time.monotonic(), 0.0
        if now - self._looked < POLL_SECONDS:
            return False
        self._looked = now
        with suppress(psutil.Error), (process := psutil.Process(self._pid)).oneshot():
            cpu = sum(process.cpu_times()[:4])
            if self._first_cpu is None:
                self._first_cpu = cpu
            cpu -= self._first_cpu
            self._asleep += POLL_SECONDS * (silent and process.status() not in _WANTS_TO_RUN)
        if (
            cpu + self._seconds_off_the_core() > self._allowed
            or now - self._began > self.by_the_clock
        ):
            raise OutOfTime(self._allowed)
        return True
