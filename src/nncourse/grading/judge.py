"""Run a rebuilt notebook, and turn what its tests did into marks."""

import re
from contextlib import nullcontext, suppress
from fractions import Fraction

from nncourse.checks import CheckFailed
from nncourse.checks.failure import CHECK_ERROR, NOT_ATTEMPTED, STOPPED, split_failure
from nncourse.checks.namespace import Exchange, Message
from nncourse.checks.running import Submission
from nncourse.course.assignment import Master, MasterCell
from nncourse.files import digest
from nncourse.gradebook.records import Mark
from nncourse.grading import dataflow
from nncourse.grading.checker import Checker
from nncourse.grading.job import Method
from nncourse.grading.outside import OutsideTest, outside_tests
from nncourse.grading.portable import Portable
from nncourse.notebook import code
from nncourse.notebook.outputs import Output, Outputs, error_output, stream_output
from nncourse.repair.matching import describe
from nncourse.repair.rebuild import Placed
from nncourse.sandbox.replay import NotebookOutOfTime, Replaying
from nncourse.sandbox.sessions import OutOfTime, Stopped

_READS_BY_TEXT = {"get_ipython", "eval", "exec", "globals", "locals", "vars"}


class Judge:
    """Runs one notebook, leaving each cell's outputs on it."""

    def __init__(
        self, master: Master, process: Replaying, portable: Portable | None, method: Method
    ) -> None:
        self._process, self._portable, self._method = process, portable, method
        self._stopped: dict[str, Stopped] = {}  # by the name of the function
        self._hopeless: dict[tuple[str, bytes], Stopped] = {}
        self._out_of_time = False
        self._outside = outside_tests(master) if method.confine else {}
        self._checker = Checker(method.limits.notebook_seconds)
        self._answers: dict[str, str] = {}
        self.marks: dict[Placed, Mark] = {}

    def run(self, cells: list[Placed]) -> None:
        cells = [cell for cell in cells if cell.cell_type == "code"]
        skipped = set() if self._method.run_illustrations else _unused_illustrations(cells)
        for cell in skipped:
            handed_in = Outputs(cell.handed_in_outputs).kept
            note = "Not run when grading" + ("; as handed in:" if handed_in else ".")
            cell.outputs = [stream_output(f"({note})\n"), *handed_in]
        try:
            for cell in cells:
                if cell not in skipped:
                    self._visit(cell)
        except NotebookOutOfTime:
            seconds = self._method.limits.notebook_seconds
            self._process.stops.append(f"The notebook was stopped after {seconds:g} seconds.")

    def _visit(self, cell: Placed) -> None:
        master = cell.master
        if master and master.role == "test" and master.grade_id in self._outside:
            return self._judge_outside(cell, master, self._outside[master.grade_id])
        cell.outputs = self._run_cell(cell)
        if master and master.role == "test":
            self.marks[cell] = mark_test(master, cell.outputs, "")
        elif master and master.role == "answer":
            self._answers[master.grade_id] = cell.source

    def _run_cell(self, cell: Placed) -> list[Output]:
        source = cell.source
        if cell.by_student and self._portable:
            source = self._portable.rewrite(source)
        label = describe(cell.master) if cell.master else "an added cell"
        try:
            return self._process.run(source, label[0].upper() + label[1:])
        except Stopped as stop:
            self._stopped |= dict.fromkeys(cell.master.names if cell.master else (), stop)
            printed = [o for o in stop.outputs or [] if o["output_type"] == "stream"]
            failure = CheckFailed(STOPPED, f"This cell was stopped: {stop}.")
            return [*printed, _failure_output(failure)]

    def _judge_outside(self, cell: Placed, master: MasterCell, test: OutsideTest) -> None:
        """The test runs here, and reaches the submission only through `_ask`."""
        if test.imports:
            with suppress(Stopped):
                self._process.run(test.imports, "An import")
        answer = dataflow.statements(self._answers.get(master.exercise, ""))
        seed = int(digest(str(self._method.seed), *(s.text for s in answer))[:15], 16)
        submission = Submission(lambda: nullcontext(self._ask), seed, self._stopped)
        verdicts = self._checker.run(cell.source, test, submission)
        if self._out_of_time:
            raise NotebookOutOfTime
        mark = Mark(master.points, "", message="\n".join(map(str, verdicts)))
        for verdict in verdicts:
            if failure := verdict.failure:
                shown = CheckFailed(failure.name, str(verdict))
                cell.outputs.append(_failure_output(shown))
                doubtful = failure.name == CHECK_ERROR
                mark = Mark(0, "", failure.name, str(verdict), doubtful, failure.advice)
                break
            cell.outputs.append(stream_output(f"{verdict}\n"))
        self.marks[cell] = mark

    def _ask(self, request: Message, call_back: Exchange) -> Message:
        name = request["name"]
        key = (name, request["stand_ins"])
        try:
            if key in self._hopeless:
                raise self._hopeless[key]
            reply = self._process.perform(lambda s: s.ask(request, call_back), f"`{name}`")
            if "missing" in reply and name in self._stopped:  # its cell never got to define it
                raise self._stopped[name]
            return reply
        except NotebookOutOfTime:
            self._out_of_time = True
            raise
        except Stopped as stop:
            self._stopped[name] = stop
            if isinstance(stop, OutOfTime):  # waiting for the same loop again would tell us nothing
                self._hopeless[key] = stop
            raise CheckFailed(STOPPED, f"`{name}` was stopped: {stop}.") from None


def _failure_output(failure: CheckFailed) -> Output:
    return error_output(CheckFailed.__name__, str(failure))


def _unused_illustrations(cells: list[Placed]) -> set[Placed]:
    """Those that set no name which a cell that runs may read."""
    unused = {
        cell
        for cell in cells
        if cell.master and not cell.by_student and cell.role != "test"
        if "illustration" in cell.master.metadata.get("tags", ())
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


def mark_test(test: MasterCell, outputs: list[Output], basis: str) -> Mark:
    """nbgrader's rule, except that stderr costs nothing and any spelling of a number is one."""
    points = test.points or 0
    for output in outputs:
        if output["output_type"] == "error":
            kind, message = output["ename"], output["evalue"]
            if kind == CheckFailed.__name__:
                name, message = split_failure(message)
                return Mark(0, basis, name, message, doubtful=name == CHECK_ERROR)
            name = NOT_ATTEMPTED if kind == "NotImplementedError" else "raised-error"
            return Mark(0, basis, name, f"{kind}: {message}".removesuffix(": "))
    results = [o["data"]["text/plain"] for o in outputs if o["output_type"] == "execute_result"]
    return Mark(_partial_credit(results[0], points) if results else points, basis)


def _partial_credit(shown: str, points: float) -> float:
    """A test's last value, if it is a number from 0 to `points` or False, is its score."""
    wrapped = re.fullmatch(r"(?:[\w.]+\()?[\['\s]*([^\]']*?)[\]'\s]*(?:, \w+=.*)?\)?", shown[:200])
    is_list = shown.startswith("[") or shown.startswith("'")
    text = wrapped[1] if wrapped and not is_list else ""
    if text in ("False", "np.False_", "nan"):
        return 0
    try:
        value = Fraction(text.replace(", ", "/")) if shown.startswith("Fraction") else float(text)
    except (ValueError, ZeroDivisionError):
        return points
    return float(value) if 0 <= value <= points else points
