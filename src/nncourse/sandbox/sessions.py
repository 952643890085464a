"""What every live process of a submission offers, and the ways in which it is stopped."""

import math
from dataclasses import dataclass
from typing import Protocol

from nncourse.checks.namespace import Exchange, Message
from nncourse.notebook.outputs import Output

POLL_SECONDS = 0.1
SECONDS_TO_OBEY = 3
SECONDS_TO_START = 120


class Stopped(Exception):
    """The code was ended early."""

    # Set if a cell obeyed an interrupt, so that its state lives on.
    outputs: list[Output] | None = None
    finished = ""  # its statements that had run to their end


class OutOfTime(Stopped):
    def __init__(self, seconds: float, reason: str = "") -> None:
        super().__init__(reason or f"it ran for more than {round(seconds, 1):g} seconds")
        self.seconds = seconds  # how long it is known to need


class Endless(OutOfTime):
    def __init__(self, line: int) -> None:
        super().__init__(math.inf, f"the loop at line {line} can never end")


class Stalled(OutOfTime):
    def __init__(self, line: int, seconds: float) -> None:
        super().__init__(seconds, f"the loop at line {line} was getting no nearer to its end")


class OverLimit(Stopped):
    """It passed a limit that an ordinary kernel does not have, so it may yet be right."""


def interfered() -> Stopped:
    return Stopped("it interfered with the grader's connection")


@dataclass(frozen=True)
class Question:
    """One request of a check."""

    request: Message
    call_back: Exchange
    seconds: float
    in_a_fork: bool  # it could leave a trace


class Session(Protocol):
    @property
    def left_running(self) -> bool:
        """Whether the last cell left threads or processes behind."""

    def run(self, source: str, seconds: float) -> list[Output]:
        """Run a cell, or raise `Stopped`."""

    def ask(self, question: Question) -> Message:
        """Serve a check, or raise `Stopped`. Its requests share one state until `end_check`."""

    def end_check(self) -> bool:
        """False if the session must be closed, to undo what the check did."""

    def close(self) -> None: ...
