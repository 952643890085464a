"""What test cells call. See docs/authors.md."""

from nncourse.checks import mistakes
from nncourse.checks.cases import Case
from nncourse.checks.cells import arguments, check, private, public, run, stored, test, written
from nncourse.checks.failure import CheckFailed, Mistake
from nncourse.checks.fitting import fitted
from nncourse.checks.progress import awaiting_answers, summary

__all__ = [
    "Case",
    "CheckFailed",
    "Mistake",
    "arguments",
    "awaiting_answers",
    "check",
    "fitted",
    "mistakes",
    "private",
    "public",
    "run",
    "stored",
    "summary",
    "test",
    "written",
]
