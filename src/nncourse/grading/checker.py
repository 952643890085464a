"""Run a notebook's outside tests in the judge's own process, and mark them by their verdicts."""

import builtins
import io
import signal
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache
from types import CodeType

from nncourse.checks.failure import CHECK_ERROR, CheckFailed, Verdict
from nncourse.checks.namespace import quiet
from nncourse.checks.running import Submission, judged
from nncourse.grading.outside import OutsideTest
from nncourse.notebook import code


class Checker:
    """The tests of one notebook share one namespace, as in a kernel. No student's code is in it."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._names: dict[str, object] = {"__name__": "__main__"}

    def run(self, source: str, test: OutsideTest, submission: Submission) -> list[Verdict]:
        """The verdicts of the cell's checks. If the cell itself fails, the last one says so."""
        token = judged.set(submission)
        try:
            with redirect_stdout(io.StringIO()), _cpu_limit(self._seconds):
                for statement in test.support:
                    self._supply(statement)
                exec(_compiled(source), self._names)
        except (Exception, SystemExit) as error:
            if not any(verdict.failure and not verdict.share for verdict in submission.verdicts):
                submission.verdicts.append(Verdict("This test did not pass.", _failure(error)))
        finally:
            judged.reset(token)
        return [self._blame_the_test(verdict, test) for verdict in submission.verdicts]

    def _supply(self, statement: str) -> None:
        try:
            with quiet():
                exec(_compiled(statement), self._names)
        except Exception:  # it needs an answer, so its names must not keep their older values
            for name in code.bound_names(statement):
                self._names.pop(name, None)

    def _blame_the_test(self, verdict: Verdict, test: OutsideTest) -> Verdict:
        if not verdict.failure or verdict.failure.name != CHECK_ERROR:
            return verdict
        if not (absent := test.reads - self._names.keys() - vars(builtins).keys()):
            return verdict
        advice = (
            f"The test is at fault, not the answer. It reads `{min(absent)}` directly, but a "
            "check can reach answers, and what is made from them, only through `work`."
        )
        return Verdict(verdict.title, CheckFailed(CHECK_ERROR, advice))


def _failure(error: BaseException) -> CheckFailed:
    if isinstance(error, CheckFailed):
        return error
    advice = f"The test itself failed ({type(error).__name__}), which is no fault of the answer."
    return CheckFailed(CHECK_ERROR, advice, str(error)[:300])


@lru_cache(maxsize=512)
def _compiled(source: str) -> CodeType:
    return compile(code.as_python(source) or source, "<test>", "exec")


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    """A test that itself loops for ever must not hold up the class."""

    def give_up(*_: object) -> None:
        raise TimeoutError("the test ran out of time")

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
