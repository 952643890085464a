"""How a check fails: one message, under a stable name."""

import re
import textwrap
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

    def saying(self, advice: str) -> "Mistake":
        """The same mistake, in words that suit one exercise."""
        return Mistake(self.name, advice)

    def failure(self, evidence: str = "") -> "CheckFailed":
        return CheckFailed(self.name, self.advice, evidence)


class CheckFailed(AssertionError):
    """Raised so that nbgrader and nbval see a failure; shown without a traceback."""

    def __init__(self, name: str, advice: str, evidence: str = "") -> None:
        """Whatever quotes the answer's own results or errors belongs in `evidence`."""
        self.name, self.advice, self.evidence = name, advice, evidence
        self.message = "\n".join(filter(None, [advice, evidence]))
        ends_in_code = self.message.rpartition("\n")[2].startswith("    ")
        super().__init__(f"{self.message}{chr(10) if ends_in_code else ' '}[{name}]")

    def _render_traceback_(self) -> list[str]:
        """JupyterLab would break a long line in the middle of a word. Code stays whole."""
        wrap = textwrap.TextWrapper(80, break_long_words=False, break_on_hyphens=False).fill
        lines = str(self).split("\n")
        return ["\n".join(line if line.startswith(" ") else wrap(line) for line in lines)]


@dataclass(frozen=True)
class Verdict:
    """How one check ended."""

    title: str
    failure: CheckFailed | None = None
    stand_ins: tuple[str, ...] = ()  # the earlier answers that had to be replaced
    hidden: bool = False  # it failed on a case that the student's copy lacks
    share: float = 0  # of the points that a failure leaves, as for a fault of form or a low score
    hints: tuple[str, ...] = ()  # they never bear on the mark
    standings: tuple[str, ...] = ()  # an open task's scores, beside its baselines

    def score(self, points: float) -> float:
        return round(self.share * points, 2) if self.failure else points

    def __str__(self) -> str:
        if self.failure:
            return "\n".join([self.title, self.failure.message, *self.hints, *self.standings])
        replaced = ", ".join(f"`{name}`" for name in self.stand_ins)
        given = f", given a right {replaced} from earlier" if replaced else ""
        return "\n".join([f"✓ {self.title}: passed{given}.", *self.standings])


def quoted_line(line: str) -> str:
    """How a message shows a line of the student's code. Feedback finds the line by it."""
    return f"\n    {line.strip()[:120]}"
