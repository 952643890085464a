"""How a check fails: one message, under a stable name."""

import re
from dataclasses import dataclass

NOT_ATTEMPTED = "not-attempted"
WRONG_VALUE = "wrong-value"
STOPPED = "stopped"
CHECK_ERROR = "check-error"

# These say what happened. Every other name says why, and counts as a diagnosis.
SYMPTOMS = frozenset(
    {NOT_ATTEMPTED, WRONG_VALUE, STOPPED, CHECK_ERROR}
    | {"not-defined", "raised-error", "wrong-type", "wrong-shape", "not-finite"}
)

_NAME = r"[a-z0-9]+(?:-[a-z0-9]+)*"


@dataclass(frozen=True)
class Mistake:
    """A known way to go wrong: its name in reports, and what the student is told."""

    name: str
    advice: str

    def __post_init__(self) -> None:
        if not re.fullmatch(_NAME, self.name):
            raise ValueError(f"Name a mistake like 'bias-left-out', not {self.name!r}.")


class CheckFailed(AssertionError):
    """Raised so that nbgrader and nbval see a failure; shown without a traceback."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(f"{message} [{name}]")
        self.name = name
        self.message = message

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def split_failure(text: str) -> tuple[str, str]:
    """Recover (name, message) from a failure as it stands in a notebook's error output."""
    found = re.fullmatch(rf"(.*) \[({_NAME})\]", text, re.DOTALL)
    return (found[2], found[1]) if found else (WRONG_VALUE, text)
