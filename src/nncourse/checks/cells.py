"""What a test cell says: share code, define a check, and run it."""

import builtins
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FunctionType
from typing import Any, Protocol, TypeVar

from nncourse.checks.failure import CHECK_ERROR, CheckFailed, Verdict
from nncourse.checks.kernel import Kernel
from nncourse.checks.running import Check, Test, judged, reach_verdict

Function = TypeVar("Function", bound=Callable[..., Any])


class Release(Protocol):
    """Writes the student's copy of each check, in place of running it."""

    def public(self, function: Function) -> Function: ...

    def write(self, title: str, test: Test) -> None: ...


releasing: ContextVar[Release | None] = ContextVar("releasing", default=None)


def private() -> AbstractContextManager[None]:
    """Names set in this block are seen by the notebook's checks, and by nothing else."""
    return Kernel.of(sys._getframe(1).f_globals).private()


def public(function: Function) -> Function:
    """Let students have this function's code, so that a shown case can use it."""
    release = releasing.get()
    return release.public(function) if release else function


def test(function: Test) -> None:
    """Make this the check that the next `run` runs."""
    Kernel.of(function.__globals__).pending = function


def stored(title: str) -> Callable[[Test], None]:
    """Keep the student's copy of a check, as the release step wrote it, for `run`."""

    def keep(function: Test) -> None:
        names = {"__name__": "__main__", "__builtins__": builtins}  # NumPy imports through them
        alone = FunctionType(function.__code__, names)
        Kernel.of(function.__globals__).stored[title] = alone

    return keep


def run(title: str, points: float | None = None) -> "_PartialCredit | None":
    """Run the check with this title. Given the cell's `points`, it can award some of them."""
    kernel = Kernel.of(sys._getframe(1).f_globals)
    function, kernel.pending = kernel.pending or kernel.stored.get(title), None
    if function is None:
        advice = "This check has not been loaded. Run the first code cell of the notebook."
        raise CheckFailed(CHECK_ERROR, f"{title}\n{advice}")
    if release := releasing.get():
        release.write(title, function)
        return None
    verdict = _run(kernel, Check(title, function, marks_hidden=True, lenient=bool(points)))
    return _PartialCredit(verdict, points) if verdict.failure and points else None


def check(title: str) -> Callable[[Test], None]:
    """Run the decorated function at once. The student's copy is whatever the markers leave."""

    def run_now(function: Test) -> None:
        _run(Kernel.of(function.__globals__), Check(title, function))

    return run_now


def _run(kernel: Kernel, check: Check) -> Verdict:
    with kernel.checking() as here:
        submission = judged.get() or here
        verdict = reach_verdict(check, submission)
    submission.verdicts.append(verdict)
    kernel.verdicts[check.title] = verdict
    if verdict.failure and not verdict.share:
        raise CheckFailed(verdict.failure.name, str(verdict)) from None
    print(f"≈ {verdict} [{verdict.failure.name}]" if verdict.failure else verdict)
    return verdict


class _PartialCredit:
    """nbgrader takes a test's last value, as plain text, for its score."""

    def __init__(self, verdict: Verdict, points: float) -> None:
        self._score, self._points = verdict.score(points), points

    def __repr__(self) -> str:
        return f"{self._score:g}"

    def _repr_markdown_(self) -> str:
        return f"As it stands, this earns {self._score:g} of {self._points:g} points."
