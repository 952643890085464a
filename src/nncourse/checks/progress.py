"""Tell a student how far they have come, and which answer a supplied cell is waiting for."""

import dis
import sys
from types import FrameType, TracebackType

from nncourse.checks.failure import NOT_ATTEMPTED, STOPPED, CheckFailed, Verdict
from nncourse.checks.inspecting import describe_error, names_in, reached
from nncourse.checks.kernel import Kernel


class awaiting_answers:
    """Let a supplied cell say, without a traceback, which answer keeps it from running."""

    def __enter__(self) -> None:
        frame = sys._getframe(1)
        self._kernel = kernel = Kernel.of(frame.f_globals)
        self._sets = _names_set_by(frame)
        direct = reached(set(names_in(frame.f_code)) - self._sets, kernel.names)
        self._uses = {
            *direct,
            *(name for used in direct for name in kernel.made_from.get(used, ())),
        }

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        kernel = self._kernel
        kernel.made_from |= dict.fromkeys(self._sets, self._uses)
        if isinstance(error, KeyboardInterrupt):
            message = f"You interrupted this cell at: {describe_error(error, kernel.names)['line']}"
            raise CheckFailed(STOPPED, message) from None
        cause = self._cause(error) if isinstance(error, Exception) else ""
        for name in self._sets:
            kernel.waiting[name] = cause
        if cause:
            print(f"{cause} Then run the cells from there to here.")
        return bool(cause)

    def _cause(self, error: Exception) -> str:
        kernel = self._kernel
        if isinstance(error, NotImplementedError):
            function = describe_error(error, kernel.names)["function"]
            return f"Waiting for {kernel.title_of(function)}. Write it first."
        missing = getattr(error, "name", None) if isinstance(error, NameError) else None
        if missing and kernel.waiting.get(missing):
            return kernel.waiting[missing]
        if faulty := kernel.failing(self._uses & {missing} if missing else self._uses):
            return (
                f"This cell failed ({type(error).__name__}). It depends on "
                f"{kernel.title_of(faulty)}, whose check does not pass. Mend that first."
            )
        return ""


def _names_set_by(frame: FrameType) -> set[str]:
    instructions = dis.get_instructions(frame.f_code)
    return {step.argval for step in instructions if step.opname in ("STORE_NAME", "STORE_GLOBAL")}


def summary() -> None:
    """List every check with its points. Those not run since the answer last changed run now."""
    kernel = Kernel.of(sys._getframe(1).f_globals)
    verdicts = [(check, kernel.current_verdict(check)) for check in kernel.checks.values()]
    for check, verdict in verdicts:
        points = f"{verdict.score(check.points):g}/{check.points:g}" if check.points else ""
        print(f"{_state(verdict):10}{points:>6}  {check.title}")
    passed = sum(not verdict.failure for _, verdict in verdicts)
    earned = sum(verdict.score(check.points) for check, verdict in verdicts)
    most = sum(check.points for check, _ in verdicts)
    worth = f", for {earned:g} of {most:g} points" if most else ""
    print(f"\n{passed} of {len(verdicts)} checks pass{worth}.")
    print("Hidden tests follow after you hand in: they try the same exercises on other inputs.")
    if kernel.written:
        print("\nA person marks these. Make sure that you have answered them:")
        for title, points_due in kernel.written.items():
            print(f"  {title} ({points_due:g} point{'s' * (points_due != 1)})")


def _state(verdict: Verdict) -> str:
    if not verdict.failure:
        return "✓ passed"
    if verdict.share:
        return "≈ nearly"
    return "· to do" if verdict.failure.name == NOT_ATTEMPTED else "✗ not yet"
