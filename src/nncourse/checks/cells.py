"""What a test cell says: share code, define a check, and run it."""

import builtins
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from copy import deepcopy
from types import FunctionType
from typing import Any, Protocol, TypeVar

from nncourse.checks.failure import CHECK_ERROR, CheckFailed, Verdict
from nncourse.checks.kernel import Kernel
from nncourse.checks.running import Check, Test, judged, reach_verdict, with_hints

Function = TypeVar("Function", bound=Callable[..., Any])


class Release(Protocol):
    """Writes the student's copy of each check, in place of running it."""

    def public(self, function: Function) -> Function: ...

    def write(self, check: Check) -> None: ...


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


def stored(title: str, points: float = 0) -> Callable[[Test], None]:
    """Keep the student's copy of a check, as the release step wrote it, for `run`."""

    def keep(function: Test) -> None:
        alone = FunctionType(function.__code__, {"__name__": "__main__", "__builtins__": builtins})
        Kernel.of(function.__globals__).checks[title] = Check(title, alone, True, points)

    return keep


def written(title: str, points: float) -> None:
    """Let `summary` remind the student of a question that a person marks."""
    Kernel.of(sys._getframe(1).f_globals).written[title] = points


def run(title: str, points: float = 0) -> "_PartialCredit | None":
    """Run the check with this title. Given the cell's `points`, it can award some of them."""
    kernel = Kernel.of(sys._getframe(1).f_globals)
    pending, kernel.pending = kernel.pending, None
    chosen = Check(title, pending, True, points) if pending else kernel.checks.get(title)
    if chosen is None:
        advice = "This check has not been loaded. Run the first code cell of the notebook."
        raise CheckFailed(CHECK_ERROR, f"{title}\n{advice}")
    if release := releasing.get():
        release.write(chosen)
        return None
    verdict = _run(kernel, chosen)
    return _PartialCredit(verdict, chosen.points) if verdict.failure else None


def check(title: str) -> Callable[[Test], None]:
    """Run the decorated function at once. The student's copy is whatever the markers leave."""

    def run_now(function: Test) -> None:
        _run(Kernel.of(function.__globals__), Check(title, function))

    return run_now


def arguments() -> tuple[Any, ...]:
    """Copies of the arguments with which the last failed check called the student's function."""
    call = Kernel.of(sys._getframe(1).f_globals).last_failed
    return deepcopy(call.args) if call else ()


def _run(kernel: Kernel, check: Check) -> Verdict:
    if submission := judged.get():
        with kernel.checking():
            verdict, work = reach_verdict(check, submission)
            verdict = with_hints(verdict, check, submission, work)
        submission.verdicts.append(verdict)
    else:
        kernel.last_failed = None
        verdict = kernel.run(check)
        if (call := kernel.last_failed) and call.draws:
            from nncourse.checks.drawing import show_drawing

            show_drawing(lambda: kernel.names[call.name](*deepcopy(call.args), **call.kwargs))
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
