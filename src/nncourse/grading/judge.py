"""Run a rebuilt notebook, and mark its tests."""

import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from nncourse.checks.failure import CHECK_ERROR, STOPPED, CheckFailed, Verdict
from nncourse.course.assignment import Master, MasterCell
from nncourse.gradebook.records import Mark
from nncourse.grading import dataflow
from nncourse.grading.checker import Checker
from nncourse.grading.job import Job
from nncourse.grading.link import Links
from nncourse.grading.outside import OutsideTest, outside_tests
from nncourse.grading.patience import NeedsMoreTime, Patience
from nncourse.grading.plain_tests import mark_test
from nncourse.grading.portable import Portable
from nncourse.grading.seed import in_reach, seed_of, tampers
from nncourse.notebook import code
from nncourse.notebook.outputs import Output, Outputs, error_output, first_error, stream_output
from nncourse.repair.placed import Placed
from nncourse.repair.text import describe
from nncourse.sandbox.replay import NotebookOutOfTime, Replaying
from nncourse.sandbox.sessions import OutOfTime, Stopped

_READS_BY_TEXT = {"get_ipython", "eval", "exec", "globals", "locals", "vars"}


class Judge:
    """Runs one notebook, leaving each cell's outputs on it."""

    def __init__(
        self, job: Job, master: Master, process: Replaying, patience: Patience, private: bool
    ) -> None:
        """`private` says that the submission has already seen a hidden test."""
        self._job, self._master, self._process, self.private = job, master, process, private
        self._patience, self._cell_seconds = patience, job.method.limits.cell_seconds
        self._outside = outside_tests(master)
        self._answers = frozenset().union(*(c.names for c in master.cells if c.role == "answer"))
        self._chosen = job.chosen_files()
        self._checker = Checker(job.method.limits.notebook_seconds)
        self._unfinished: set[dataflow.Statement] = set()  # cut short on a first try
        self.portable = Portable(job.working_files())
        self.program: list[dataflow.Statement] = []  # what has run inside the submission
        self._links = Links(process, patience, self.program)
        self.marks: dict[Placed, Mark] = {}
        self.private_cells: set[Placed] = set()  # whose outputs could repeat a hidden test
        self.raised: dict[Placed, list[tuple[str, str]]] = defaultdict(list)  # kinds and texts
        self.stopped_cells: dict[Placed, str] = {}  # with as much of each as ran

    def run(self, cells: list[Placed], first_try: bool = False) -> None:
        """A first try cuts the student's slow cells short, and may raise `NeedsMoreTime`."""
        cells = [cell for cell in cells if cell.cell_type == "code"]
        inside = [c for c in cells if not (c.master and c.master.grade_id in self._outside)]
        skipped = set() if self._job.method.run_illustrations else _unused_illustrations(inside)
        first_try &= bool(self._outside) and not any(cell.role == "test" for cell in inside)
        if self._outside:
            self._links.always_fork = tampers(dataflow.program(cells), self._chosen)
        for cell in skipped:
            _show_as_handed_in(cell, "Not run when grading")
        try:
            for cell in cells:
                if cell.master and cell.master.grade_id in self._outside:
                    self._judge_outside(cell, cell.master, self._outside[cell.master.grade_id])
                elif cell not in skipped:
                    self._run_inside(cell, first_try)
                if error := first_error(cell.outputs):
                    self.raised[cell].append((error["ename"], error["evalue"]))
        except NotebookOutOfTime:
            seconds = self._job.method.limits.notebook_seconds
            self._process.stops.append(f"The notebook was stopped after {seconds:g} seconds.")

    def _run_inside(self, cell: Placed, first_try: bool) -> None:
        test = cell.master if cell.role == "test" else None
        self.private |= bool(test and test.source != test.released)
        if self.private:
            self.private_cells.add(cell)
        label = describe(cell.master) if cell.master else "an added cell"
        label = label[0].upper() + label[1:]
        statements = dataflow.program([cell]) if self._master.in_python else []
        self.program += statements
        grade_id, seconds = cell.master.grade_id if cell.master else "", self._cell_seconds
        tested = dataflow.tested_names(self._master, test) & self._answers if test else frozenset()
        tentative = first_try and cell.by_student and not (cell.master and cell.master.manual)
        if test:
            seconds = self._patience.cut_if_overdue(seconds, tested, self.program)
        elif tentative:
            seconds = self._patience.for_first_try(grade_id)
        began = time.monotonic()
        try:
            if cell.by_student and self._master.in_python:
                cell.outputs = self.portable.run(self._process, cell.source, label, seconds)
            else:
                cell.outputs = self._process.run(cell.source, label, seconds)
        except Stopped as stop:
            self.stopped_cells[cell] = stop.finished
            self._patience.note_stop(tested, stop)
            if tentative and isinstance(stop, OutOfTime) and self._patience.leaves_doubt(stop):
                ran = {s.text for s in dataflow.statements(stop.finished)}
                self._unfinished.update(s for s in statements if s.text not in ran)
                _show_as_handed_in(cell, "Cut short when grading, as no test needs its slow part")
            else:
                self._cell_stopped(cell, stop)
        else:
            self._patience.note(grade_id, "", time.monotonic() - began)
            if test:
                self.marks[cell] = mark_test(test, cell.outputs, self.private)

    def _cell_stopped(self, cell: Placed, stop: Stopped) -> None:
        self._links.stopped |= dict.fromkeys(cell.master.names if cell.master else (), stop)
        in_doubt, message = self._patience.leaves_doubt(stop), f"This cell was stopped: {stop}."
        if in_doubt:
            reason = f"a cell that was stopped, as {stop}"
            self.portable.lacking |= dict.fromkeys(code.defined_names(cell.source), reason)
        printed = [o for o in stop.outputs or [] if o["output_type"] == "stream"]
        cell.outputs = [*printed, _failure_output(STOPPED, message)]
        if cell.role == "test":
            self.marks[cell] = Mark(0, "", STOPPED, message, doubtful=in_doubt)

    def _judge_outside(self, cell: Placed, master: MasterCell, test: OutsideTest) -> None:
        """The test runs here, and reaches the submission only through a link."""
        if test.imports:
            with suppress(Stopped):
                self._process.run(test.imports, "An import", self._cell_seconds)
        names = dataflow.tested_names(self._master, master)
        if self._unfinished:
            needed = in_reach(names, self.program, self._chosen)
            if needed is None or self._unfinished.intersection(needed):
                raise NeedsMoreTime
        seed = seed_of(names, self.program, self._chosen, self._job.method.seed)
        submission = self._links.submission(master.grade_id, seed, self._job.method.hints)
        verdicts = self._checker.run(cell.source, test, submission)
        if self._links.out_of_time:
            raise NotebookOutOfTime
        self.raised[cell] += self._links.raised
        cell.outputs = [_verdict_output(verdict) for verdict in verdicts]
        points = master.points or 0
        worst = min((v for v in verdicts if v.failure), key=lambda v: v.share, default=None)
        if not (worst and (failure := worst.failure)):
            self.marks[cell] = Mark(points, "", message="\n".join(map(str, verdicts)))
            return
        if self.private:  # the evidence could repeat a hidden plain test
            self.private_cells.add(cell)
            bare = CheckFailed(failure.name, failure.advice)
            worst = replace(worst, failure=bare, hints=(), standings=())
        doubtful = bool(points) and (failure.name == CHECK_ERROR or self._links.in_doubt)
        self.marks[cell] = Mark(
            worst.score(points),
            "",
            failure.name,
            str(worst),
            doubtful,
            failure.advice,
            worst.hidden,
        )


def _show_as_handed_in(cell: Placed, why: str) -> None:
    handed_in = Outputs(cell.handed_in_outputs).kept
    ending = "; as handed in:" if handed_in else "."
    cell.outputs = [stream_output(f"({why}{ending})\n"), *handed_in]


def _verdict_output(verdict: Verdict) -> Output:
    if verdict.failure:
        return _failure_output(verdict.failure.name, str(verdict))
    return stream_output(f"{verdict}\n")


def _failure_output(name: str, message: str) -> Output:
    return error_output(CheckFailed.__name__, str(CheckFailed(name, message)))


def _unused_illustrations(cells: list[Placed]) -> set[Placed]:
    """Those that set no name which a cell that runs may read."""
    unused = {
        cell
        for cell in cells
        if cell.master and not cell.by_student and cell.role != "test"
        if cell.master.is_illustration
    }
    waiting = [cell for cell in cells if cell not in unused]
    while waiting and unused:
        source = waiting.pop().source
        read = code.read_names(source)
        if read & _READS_BY_TEXT or code.as_python(source) is None:
            read = frozenset(re.findall(r"\w+", source))
        used = {cell for cell in unused if read & code.bound_names(cell.source)}
        unused -= used
        waiting += used
    return unused
