"""A submission on an ordinary Jupyter kernel."""

import os
import queue
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from nncourse.notebook.outputs import Output, Outputs
from nncourse.sandbox.limits import Limits
from nncourse.sandbox.sessions import (
    POLL_SECONDS,
    SECONDS_TO_OBEY,
    SECONDS_TO_START,
    OutOfTime,
    Stopped,
)


class KernelSession:
    """For systems that cannot confine, and other languages. Only time and output are limited."""

    left_running = False

    def __init__(self, kernel: str, working: Path, limits: Limits) -> None:
        from jupyter_client.manager import start_new_kernel

        self._limits = limits
        self._manager, self._client = start_new_kernel(
            startup_timeout=SECONDS_TO_START,
            kernel_name=kernel,
            cwd=working,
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
        obeyed = self._finishes(request, outputs, SECONDS_TO_OBEY)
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
                message = self._client.get_iopub_msg(timeout=POLL_SECONDS)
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
                reply = self._client.get_shell_msg(timeout=SECONDS_TO_OBEY)
            content = reply["content"]
            if any(order.get("source") == "ask_exit" for order in content.get("payload", [])):
                raise Stopped("it ended the kernel")
            if content["status"] != "ok":
                outputs.add({"output_type": "error", **content})
            return True
        raise Stopped("it crashed or ended the kernel")
