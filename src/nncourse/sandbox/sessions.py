"""What every live process of a submission offers, and the ways in which it is stopped."""

from typing import Protocol

from nncourse.notebook.outputs import Output
from nncourse.sandbox.limits import Limits

POLL_SECONDS = 0.1
SECONDS_TO_OBEY = 3
SECONDS_TO_START = 120


class Stopped(Exception):
    """The code was ended early. With `outputs` it obeyed an interrupt, and its state lives on."""

    def __init__(self, reason: str, outputs: list[Output] | None = None) -> None:
        super().__init__(reason)
        self.outputs = outputs


class OutOfTime(Stopped):
    def __init__(self, limits: Limits, outputs: list[Output] | None = None) -> None:
        super().__init__(f"it ran for more than {limits.cell_seconds:g} seconds", outputs)


class OverLimit(Stopped):
    """It passed a limit that an ordinary kernel does not have, so it may yet be right."""


class Session(Protocol):
    @property
    def left_running(self) -> bool:
        """Whether the last cell left threads or processes behind."""

    def run(self, source: str) -> list[Output]:
        """Run a cell, or raise `Stopped`."""

    def close(self) -> None: ...
