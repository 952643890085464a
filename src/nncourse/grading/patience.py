"""How long to wait for a submission, given how long the instructor's solution took."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from nncourse.grading.dataflow import Statement, suppliers
from nncourse.grading.job import Timings
from nncourse.sandbox.limits import Limits
from nncourse.sandbox.sessions import OutOfTime, OverLimit, Stopped

_TIMES_THE_SOLUTION = 1000
_TIMES_FOR_A_FIRST_LOOK = 10
_SHARE_THE_SECOND_TIME = 0.1
_SECONDS_FOR_A_HINT = 10  # its steps are counted too, and take about one


class NeedsMoreTime(Exception):
    """A test depends on a statement that was cut short on its first try."""


def with_stalled_limit(limits: Limits, solution: Timings) -> Limits:
    """Without the solution's timings, nothing says how long a sound loop may take."""
    if not solution:
        return limits
    seconds = 2 * limits.call_seconds + _TIMES_FOR_A_FIRST_LOOK * max(solution.values())
    return replace(limits, stalled_seconds=seconds)


class Patience:
    """One notebook's, however often it is run."""

    def __init__(self, limits: Limits, solution: Timings) -> None:
        self._limits, self._solution = limits, solution
        self.timings: Timings = {}  # this submission's own
        self._overdue: dict[str, float] = {}  # how long each function that was stopped had run

    def for_call(self, test: str, name: str) -> float:
        if (test, name) not in self._solution:
            return self._limits.cell_seconds
        scaled = _TIMES_THE_SOLUTION * self._solution[test, name]
        return min(self._limits.cell_seconds, max(self._limits.call_seconds, scaled))

    def for_hint(self) -> float:
        return min(self._limits.cell_seconds, _SECONDS_FOR_A_HINT)

    def for_first_try(self, cell: str) -> float:
        """For a student's cell, whose slow part may be an experiment that no test needs."""
        scaled = _TIMES_FOR_A_FIRST_LOOK * self._solution.get((cell, ""), 0)
        return min(self._limits.cell_seconds, self._limits.call_seconds + scaled)

    def cut_if_overdue(
        self, seconds: float, names: Collection[str], program: Sequence[Statement]
    ) -> float:
        """Another input, or a stand-in, may let it finish this time. That is worth a short wait."""
        needed = suppliers(names, program) if self._overdue else []
        waited = [self._overdue[name] for s in needed for name in s.binds & self._overdue.keys()]
        return min(seconds, *waited) * _SHARE_THE_SECOND_TIME if waited else seconds

    def note(self, test: str, name: str, seconds: float) -> None:
        self.timings[test, name] = max(seconds, self.timings.get((test, name), 0))

    def note_stop(self, names: Collection[str], stop: Stopped) -> None:
        if isinstance(stop, OutOfTime):
            self._overdue = dict.fromkeys(names, stop.seconds) | self._overdue

    def leaves_doubt(self, stop: Stopped) -> bool:
        """Whether the code might have ended well on an ordinary kernel."""
        early = isinstance(stop, OutOfTime) and stop.seconds < self._limits.cell_seconds
        return early or isinstance(stop, OverLimit)
