"""A submission on an ordinary Jupyter kernel."""

import os
import queue
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
lazy from jupyter_client.manager import start_new_kernel

from nncourse.checks.namespace import Exchange, Message
from nncourse.notebook.outputs import Output, Outputs
from nncourse.sandbox import in_kernel
from nncourse.sandbox.sessions import (
    POLL_SECONDS,
    SECONDS_TO_OBEY,
    SECONDS_TO_START,
    OutOfTime,
    Question,
    Stopped,
    interfered,
)
from nncourse.sandbox.stopwatch import Stopwatch

_SERVE = f"__import__({in_kernel.__name__!r}, fromlist=['serve']).serve(globals())"
_SEED = "__import__('random').seed(0); __import__('numpy').random.seed(0)"
_CRASHED = "it crashed or ended the kernel"


class KernelSession:
    """For other systems than Linux, and other kernels. Only time and output are limited."""

    left_running = False

    def __init__(self, kernel: str, working: Path, in_python: bool) -> None:
        self._manager, self._client = start_new_kernel(
            startup_timeout=SECONDS_TO_START,
            kernel_name=kernel,
            cwd=working,
            env=os.environ | {"NBGRADER_EXECUTION": "autograde"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        provisioner: Any = self._manager.provisioner
        self._pid: int = provisioner.pid
        self._serving = ""  # the id of the request that serves a check
        self._cut_short = False
        if in_python:
            self._finish(self._client.execute(_SEED, silent=True), Outputs(), SECONDS_TO_START)

    def run(self, source: str, seconds: float) -> list[Output]:
        request = self._client.execute(source, allow_stdin=False, stop_on_error=False)
        outputs = Outputs()
        try:
            self._finish(request, outputs, seconds)
        except OutOfTime as stop:
            self._manager.interrupt_kernel()
            with suppress(OutOfTime):
                self._finish(request, outputs, SECONDS_TO_OBEY)
                stop.outputs = outputs.kept
            raise
        return outputs.kept

    def ask(self, question: Question) -> Message:
        """There are no forks here, so what a check leaves behind stays."""
        self._cut_short = True
        if not self._serving:
            self._serving = self._client.execute(_SERVE, silent=True, allow_stdin=True)
            self._reply(SECONDS_TO_START, question.call_back)
        self._client.input(in_kernel.as_text(question.request))
        reply = self._reply(question.seconds, question.call_back)
        self._cut_short = False
        return reply

    def end_check(self) -> bool:
        if self._serving and not self._cut_short:
            self._client.input(in_kernel.as_text({}))
            with suppress(Stopped):
                self._finish(self._serving, Outputs(), SECONDS_TO_OBEY)
                self._serving = ""
        return not self._serving

    def close(self) -> None:
        with suppress(psutil.Error):
            for child in psutil.Process(self._pid).children(recursive=True):
                child.kill()
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)

    def _next(self, receive: Callable[..., Message], watch: Stopwatch) -> Message:
        while True:
            with suppress(queue.Empty):
                message = receive(timeout=POLL_SECONDS)
                watch.look(silent=False)
                return message
            if not self._manager.is_alive():
                raise Stopped(_CRASHED)
            watch.look(silent=True)

    def _reply(self, seconds: float, call_back: Exchange) -> Message:
        watch = Stopwatch(self._pid, seconds)
        while True:
            prompt = self._next(self._client.get_stdin_msg, watch)["content"]["prompt"]
            try:
                message = in_kernel.from_text(prompt)
            except ValueError:
                raise interfered() from None
            if "callback" not in message:
                return watch.added_to(message)
            self._client.input(in_kernel.as_text(call_back(message)))

    def _finish(self, request: str, outputs: Outputs, seconds: float) -> None:
        watch = Stopwatch(self._pid, seconds)
        while True:
            message = self._next(self._client.get_iopub_msg, watch)
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    return self._read_reply(request, outputs)
                outputs.add({"output_type": message["msg_type"], **message["content"]})

    def _read_reply(self, request: str, outputs: Outputs) -> None:
        """A cell can hide its traceback, but not the status of its reply."""
        reply: dict[str, Any] = {"parent_header": {}}
        with suppress(queue.Empty):
            while reply["parent_header"].get("msg_id") != request:
                reply = self._client.get_shell_msg(timeout=SECONDS_TO_OBEY)
            content = reply["content"]
            if any(order.get("source") == "ask_exit" for order in content.get("payload", [])):
                raise Stopped("it ended the kernel")
            if content["status"] != "ok":
                outputs.add({"output_type": "error", **content})
            return
        raise Stopped(_CRASHED)
