"""One live process of a submission: confined, or an ordinary kernel."""

import os
import queue
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from nncourse.checks.namespace import Exchange, Message
from nncourse.notebook.outputs import Output, Outputs
from nncourse.sandbox.limits import Limits, over_memory

if TYPE_CHECKING:
    from nncourse.sandbox.forkserver import ForkServer

_POLL_SECONDS = 0.1
_SECONDS_TO_OBEY = 3
_SECONDS_TO_START = 120
_BUSIEST_MACHINE = 5  # time spent queueing for a core is forgiven, up to this factor


class Stopped(Exception):
    """The code was ended early. With `outputs` it obeyed an interrupt, and its state lives on."""

    def __init__(self, reason: str, outputs: list[Output] | None = None) -> None:
        super().__init__(reason)
        self.outputs = outputs


class OutOfTime(Stopped):
    def __init__(self, limits: Limits, outputs: list[Output] | None = None) -> None:
        super().__init__(f"it ran for more than {limits.cell_seconds:g} seconds", outputs)


class ConfinedSession:
    def __init__(self, fork_server: "ForkServer", scratch: Path, limits: Limits) -> None:
        self._fork_server, self._limits = fork_server, limits
        self._pid, self._channel = fork_server.start(scratch, limits)
        self._ending = ""
        self.left_running = False
        try:
            self._wait(_SECONDS_TO_START, None)
        except Stopped as stop:  # no code of the student's has run, so it is not their doing
            raise RuntimeError(f"a confined process could not be started: {stop}") from None

    def run(self, source: str) -> list[Output]:
        reply = self._exchange({"cell": source}, None)
        if reply is None:
            os.kill(self._pid, signal.SIGINT)
            reply = self._wait(_SECONDS_TO_OBEY, None)
            raise OutOfTime(self._limits, Outputs(reply.get("outputs")).kept if reply else None)
        return Outputs(reply.get("outputs")).kept

    def ask(self, request: Message, call_back: Exchange) -> Message:
        reply = self._exchange(request, call_back)
        if reply is None:
            raise OutOfTime(self._limits)
        return reply

    def close(self) -> str:
        if not self._ending:
            self._ending = self._fork_server.end()
            self._channel.connection.close()
        return self._ending

    def _exchange(self, request: Message, call_back: Exchange | None) -> Message | None:
        began = time.monotonic()
        reply = self._wait(self._limits.cell_seconds, call_back, request)
        if reply is None:
            return None
        if reply.get("memory_gone"):
            raise Stopped(over_memory(self._limits))
        self.left_running = bool(reply.get("left_running"))
        # Look now, or a later cell would take the blame for what this one piled up.
        suspect = self.left_running or time.monotonic() - began > _POLL_SECONDS / 4
        if suspect and (breach := self._fork_server.inspect()):
            raise Stopped(breach)
        return reply

    def _wait(
        self, seconds: float, call_back: Exchange | None, request: Message | None = None
    ) -> Message | None:
        """Send any request, then serve callbacks until the reply. None means out of time."""
        began, queued = time.monotonic(), self._seconds_queueing()
        patience = _BUSIEST_MACHINE * seconds
        try:
            if request:
                self._channel.send(request, patience)
            while True:
                message = self._channel.receive(_POLL_SECONDS)
                if message is not None:
                    if not (call_back and "callback" in message):
                        return message
                    self._channel.send(call_back(message), patience)
                elapsed = time.monotonic() - began
                if elapsed > seconds and (
                    elapsed > patience or elapsed - (self._seconds_queueing() - queued) > seconds
                ):
                    return None
        except (EOFError, OSError):
            self._await_death()
            raise Stopped(self.close()) from None
        except ValueError as nonsense:
            raise Stopped(str(nonsense) or "its reply could not be read") from None

    def _await_death(self) -> None:
        """The connection closes just before the exit status is known."""
        for _ in range(20):
            if self._fork_server.inspect():
                return
            time.sleep(0.01)

    def _seconds_queueing(self) -> float:
        with suppress(OSError), open(f"/proc/{self._pid}/schedstat", "rb", buffering=0) as file:
            return int(file.read().split()[1]) / 1e9
        return 0


class KernelSession:
    """For systems that cannot confine, and other languages. Only time and output are limited."""

    left_running = False

    def __init__(self, kernel: str, scratch: Path, limits: Limits) -> None:
        from jupyter_client.manager import start_new_kernel

        self._limits = limits
        self._manager, self._client = start_new_kernel(
            startup_timeout=_SECONDS_TO_START,
            kernel_name=kernel,
            cwd=scratch,
            env=os.environ | {"NBGRADER_EXECUTION": "autograde"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def run(self, source: str) -> list[Output]:
        request = self._client.execute(source, allow_stdin=False, stop_on_error=False)
        outputs = Outputs()
        if self._finishes(request, outputs, self._limits.cell_seconds):
            return outputs.kept
        self._manager.interrupt_kernel()
        obeyed = self._finishes(request, outputs, _SECONDS_TO_OBEY)
        raise OutOfTime(self._limits, outputs.kept if obeyed else None)

    def close(self) -> None:
        with suppress(psutil.Error):
            kernel: Any = self._manager.provisioner
            for child in psutil.Process(kernel.pid).children(recursive=True):
                child.kill()
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)

    def _finishes(self, request: str, outputs: Outputs, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                message = self._client.get_iopub_msg(timeout=_POLL_SECONDS)
            except queue.Empty:
                if not self._manager.is_alive():
                    raise Stopped("it crashed or ended the kernel") from None
                continue
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    return self._read_reply(request, outputs)
                outputs.add({"output_type": message["msg_type"], **message["content"]})
        return False

    def _read_reply(self, request: str, outputs: Outputs) -> bool:
        """A cell can hide its traceback, but not the status of its reply."""
        reply: dict[str, Any] = {"parent_header": {}}
        with suppress(queue.Empty):
            while reply["parent_header"].get("msg_id") != request:
                reply = self._client.get_shell_msg(timeout=_SECONDS_TO_OBEY)
            content = reply["content"]
            if any(order.get("source") == "ask_exit" for order in content.get("payload", [])):
                raise Stopped("it ended the kernel")
            if content["status"] != "ok":
                outputs.add({"output_type": "error", **content})
            return True
        raise Stopped("it crashed or ended the kernel")
