"""A submission's confined process, as its judge sees it."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from nncourse.checks.namespace import Exchange, Message
from nncourse.notebook import code
from nncourse.notebook.outputs import Output, Outputs
from nncourse.sandbox.channel import Channel, TooLarge
from nncourse.sandbox.limits import CRASHED, Limits, crash, over_memory, shares_nothing
from nncourse.sandbox.scratch import last_changes
from nncourse.sandbox.sessions import (
    POLL_SECONDS,
    SECONDS_TO_OBEY,
    SECONDS_TO_START,
    Endless,
    OutOfTime,
    OverLimit,
    Question,
    Stalled,
    Stopped,
    interfered,
)
from nncourse.sandbox.shell import LOOK_FOR_A_LOOP
from nncourse.sandbox.stopwatch import Stopwatch
lazy from nncourse.sandbox.forkserver import ForkServer


class ConfinedSession:
    """Cells run in its first process. A check that could leave a trace gets a fork of that."""

    def __init__(
        self, fork_server: ForkServer, scratch: Path, working: Path, limits: Limits
    ) -> None:
        self._fork_server, self._scratch, self._limits = fork_server, scratch, limits
        self._first = self._process = _Process(
            fork_server, *fork_server.start(scratch, working, limits), limits
        )
        self._checking = self._forked = self._sealed = self._cut_short = False
        self._files: object = None
        try:
            self._first.wait(SECONDS_TO_START)
        except Stopped, EOFError:  # no code of the student's has run, so it is not their doing
            raise RuntimeError(f"a confined process did not start: {fork_server.end()}") from None

    @property
    def left_running(self) -> bool:
        return self._first.left_running

    def run(self, source: str, seconds: float) -> list[Output]:
        with self._explaining_death():
            try:
                reply = self._first.exchange({"cell": source}, seconds)
            except OutOfTime as stop:
                os.kill(self._first.pid, signal.SIGINT)
                with suppress(OutOfTime):
                    reply = self._first.wait(SECONDS_TO_OBEY)
                    stop.outputs = Outputs(reply.get("outputs")).kept
                    if isinstance(count := reply.get("finished"), int):
                        stop.finished = "\n".join(s.text for s in code.statements(source)[:count])
                raise
        return Outputs(reply.get("outputs")).kept

    def ask(self, question: Question) -> Message:
        """Once a check has a fork, it stays there until `end_check`."""
        with self._explaining_death():
            if not self._checking:
                self._checking, self._files = True, last_changes(self._scratch)
            if question.in_a_fork and not self._forked:
                self._forked, self._sealed = True, False
                self._fork()
            self._cut_short = not self._forked
            reply = self._process.exchange(question.request, question.seconds, question.call_back)
        self._cut_short = False
        return reply

    def end_check(self) -> bool:
        if not self._checking:
            return True
        if self._cut_short or (self._forked and not self._leave_fork()):
            return False
        self._checking = self._forked = False
        with suppress(OSError):  # if it has died, the next request will say so
            self._first.channel.send({"end": True}, SECONDS_TO_OBEY)
        return self._files is not None and self._files == last_changes(self._scratch)

    def close(self) -> None:
        if self._first.channel.connection.fileno() >= 0:
            self._fork_server.end()
            self._first.channel.connection.close()
            self._process.channel.connection.close()

    def _leave_fork(self) -> bool:
        if not self._sealed or self._fork_server.end_forks() > 1:
            return False
        return self._process is self._first or self._rejoin() is not None

    def _fork(self) -> None:
        """A fork would lack threads and children. With those, the check uses this process up."""
        with suppress(psutil.Error):
            if self.left_running or psutil.Process(self._first.pid).num_threads() > 1:
                return
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # if it has died, waiting will say so
            self._first.channel.send_socket({"fork": True}, theirs)
        pid = self._first.wait(self._limits.cell_seconds).get("forked")
        if not isinstance(pid, int):
            raise interfered()
        self._process = _Process(self._fork_server, pid, Channel(ours), self._limits)
        self._sealed = shares_nothing(self._first.pid)
        self._process.wait(self._limits.cell_seconds)

    def _rejoin(self) -> int | None:
        """Go back to the first process. Returns the fork's exit status, if that is reported."""
        fork, self._process = self._process, self._first
        with closing(fork.channel.connection), suppress(Stopped, EOFError):
            status = self._first.wait(SECONDS_TO_OBEY).get("status")
            if isinstance(status, int):
                return status
        self._sealed = False
        return None

    @contextmanager
    def _explaining_death(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            if self._process is not self._first and (status := self._rejoin()) is not None:
                raise Stopped(crash(status)) from None
            for _ in range(20):  # the connection closes just before the exit status is known
                if self._fork_server.inspect():
                    break
                time.sleep(0.01)
            raise _ended(self._fork_server.inspect() or CRASHED) from None


@dataclass
class _Process:
    """The connection to one process. Its methods raise `EOFError` once that has died."""

    fork_server: ForkServer
    pid: int
    channel: Channel
    limits: Limits
    left_running: bool = False

    def exchange(
        self, request: Message, seconds: float, call_back: Exchange | None = None
    ) -> Message:
        began = time.monotonic()
        reply = self.wait(seconds, call_back, request)
        if reply.get("memory_gone"):
            raise OverLimit(over_memory(self.limits))
        self.left_running = bool(reply.get("left_running"))
        # Look now, or a later cell would take the blame for what this one piled up.
        suspect = self.left_running or time.monotonic() - began > POLL_SECONDS / 4
        if suspect and (breach := self.fork_server.inspect()):
            raise _ended(breach)
        return reply

    def wait(
        self, seconds: float, call_back: Exchange | None = None, request: Message | None = None
    ) -> Message:
        """Send any request, then serve callbacks until the reply. Raises `OutOfTime`."""
        watch = Stopwatch(self.pid, seconds)
        # The search for a hint ends its own loops.
        looks_for_loops = request is not None and "hint" not in request
        try:
            if request:
                self.channel.send(request, watch.by_the_clock)
            while True:
                if (message := self.channel.receive(POLL_SECONDS)) is not None:
                    if call_back and "callback" in message:
                        self.channel.send(call_back(message), watch.by_the_clock)
                    elif not isinstance(line := message.get("loop"), int):
                        return watch.added_to(message)
                    elif looks_for_loops and message.get("endless"):
                        raise Endless(line)
                    elif looks_for_loops and self.limits.stalled_seconds < seconds:
                        raise Stalled(line, self.limits.stalled_seconds)
                if watch.look(silent=message is None) and looks_for_loops:
                    os.kill(self.pid, LOOK_FOR_A_LOOP)
        except OSError as error:
            raise EOFError from error
        except TooLarge as error:
            raise OverLimit(str(error)) from None
        except ValueError:  # its text could be the submission's own
            raise interfered() from None


def _ended(reason: str) -> Stopped:
    return Stopped(reason) if reason.startswith(CRASHED) else OverLimit(reason)
