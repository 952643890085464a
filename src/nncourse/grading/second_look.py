"""Look again at failed tests, where the cause may lie outside the exercise's own answer."""

import ast
import builtins
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

from nncourse.checks.failure import NOT_ATTEMPTED, STOPPED
from nncourse.course.assignment import Master, MasterCell
from nncourse.gradebook.records import Mark, Record
from nncourse.grading import dataflow
from nncourse.grading.dataflow import Statement
from nncourse.grading.judge import Judge
from nncourse.grading.portable import may_work_on_other_versions, was_refused
from nncourse.notebook import code
from nncourse.notebook.outputs import Outputs, first_error, stream_output
from nncourse.repair.placed import Placed

# Runs these cells in a fresh process, and marks the last, which is a test.
Rerun = Callable[[list[Placed]], Mark | None]
_MOST_VERSIONS = 3
_DRAWS = {"plt", "sns"}  # a figure ends with its cell


class SecondLook:
    def __init__(self, master: Master, cells: list[Placed], judge: Judge, rerun: Rerun) -> None:
        self._master, self._judge, self._rerun = master, judge, rerun
        lost = {cell for cell, ran in judge.stopped_cells.items() if not ran or cell.role == "test"}
        self._cells = [cell for cell in cells if cell.cell_type == "code" and cell not in lost]
        self._asked_for = frozenset().union(*(_set_by_solution(cell) for cell in master.cells))
        self._charged: dict[Statement, str] = {}  # helpers, by the first exercise that they cost

    def review(self, record: Record) -> None:
        """Amend the judge's marks, and say why in the record."""
        for cell, mark in self._judge.marks.items():
            test = cell.master
            if not test or mark.doubtful or (mark.score or 0) >= (test.points or 0):
                continue
            if cell not in self._cells:  # it was stopped, and would be again
                continue
            names = dataflow.tested_names(self._master, test)
            earlier = set(before := self._cells[: self._cells.index(cell)])
            ran = [s for s in self._judge.program if s.cell in earlier]
            needed = dataflow.suppliers(names, ran)
            tried = mark.mistake != NOT_ATTEMPTED
            if (
                tried
                and mark.mistake != STOPPED
                and (alone := self._alone(cell, before, ran, names))
            ):
                self._judge.marks[cell] = alone
                cell.outputs.insert(0, stream_output("(It did better alone. Among the rest:)\n"))
                record.repairs.append(
                    f"`{test.grade_id}` was run without the other exercises' code, which broke it."
                )
                continue
            lack = self._lack(cell, names, needed) if tried else ""
            if lack:  # its message would blame the student
                mark.mistake, mark.message, mark.advice = (
                    "",
                    f"A person will mark this: {lack}.",
                    "",
                )
            doubt = lack or self._later_version(cell, before, needed, names)
            if tried and not doubt:
                doubt = self._other_libraries(cell, needed, ran) or self._shared_helper(
                    test, needed
                )
            if doubt:
                mark.doubtful = True
                record.doubts.append(f"`{test.grade_id}` failed, but {doubt}.")

    def _lack(self, cell: Placed, names: frozenset[str], needed: list[Statement]) -> str:
        if any(was_refused(*error) for error in self._judge.raised[cell]):
            return "it asks for typed input, a file or a network, which the grader cannot give"
        return self._judge.portable.lacked_by(names, needed)

    def _other_libraries(self, cell: Placed, needed: list[Statement], ran: list[Statement]) -> str:
        if first_error(Outputs(cell.handed_in_outputs).kept):  # it failed for the student too
            return ""
        cells, own = {cell, *(s.cell for s in needed if s.cell)}, dataflow.definitions(ran)
        errors = (error for each in cells for error in self._judge.raised[each])
        if any(may_work_on_other_versions(*error, own) for error in errors):
            return "it may work with the student's versions of the libraries, such as Colab's"
        return ""

    def _does_better(self, cell: Placed, before: list[Placed]) -> Mark | None:
        mark = self._rerun([*before, cell])
        better = mark and (mark.score or 0) > (self._judge.marks[cell].score or 0)
        return mark if better else None

    def _alone(
        self, cell: Placed, before: list[Placed], ran: list[Statement], names: frozenset[str]
    ) -> Mark | None:
        """The better mark, if any, with only as much of the other exercises as the answer needs."""
        start = _answer_position(cell, before)
        others = {c for c in before[:start] if c.by_student and c.role in ("answer", "added")}
        supplied = [s for s in ran if s.cell and s.cell.role not in ("answer", "added")]
        foreign = [s for s in ran if s.cell in others]
        spoiling = {s for s in foreign if _spoils(s, supplied)}
        # The instructor's cells run whole anyway, so they draw in only what each line needs.
        usable = [s if s.by_student else replace(s, cell=None) for s in ran if s not in spoiling]
        needed = dataflow.suppliers(names, usable)
        wanted = names.union(*(s.reads for s in needed))
        outer = {n for s in supplied + foreign if s.kind == "other" for n in s.binds}
        imported = {n for s in ran if s.kind == "import" for n in s.binds}
        active = (
            dataflow.set_off_by(ran, dataflow.definitions(ran))
            .intersection(foreign)
            .difference(needed)
        )
        if not any(s.binds & {*wanted, dataflow.ANY_NAME} for s in spoiling) and not any(
            _changes_a_library(s, imported) or (wanted & outer and _changes_in_place(s))
            for s in active
        ):
            return None
        cells = []
        for c in before:
            cells += _as_cells(s for s in needed if s.cell is c) if c in others else [c]
        return self._does_better(cell, cells)

    def _later_version(
        self, cell: Placed, before: list[Placed], needed: list[Statement], names: frozenset[str]
    ) -> str:
        below = {c for c in self._cells[len(before) :] if c.role != "test"}
        later = [s for s in self._judge.program if s.cell in below]
        own = {n for s in needed if s.by_student and s.kind != "import" for n in s.binds}
        current = {s.text for s in needed}
        versions = [
            s
            for s in later
            if s.by_student and s.text not in current
            if s.binds & (own | names & self._asked_for) - _asked_of(s)
        ]
        # The version goes where the answer is, above any supplied cell that uses it.
        split = max((i + 1 for i, c in enumerate(before) if c.by_student), default=0)
        split = max(split, _answer_position(cell, before) + 1)
        for version in _by_cell(versions)[::-1][:_MOST_VERSIONS]:
            changed = frozenset().union(*(s.binds for s in version))
            moved = dataflow.suppliers(changed, later[: later.index(version[-1]) + 1])
            if self._does_better(cell, [*before[:split], *_as_cells(moved), *before[split:]]):
                return f"it passes with the version of `{min(changed)}` in a later cell"
        return ""

    def _shared_helper(self, test: MasterCell, needed: list[Statement]) -> str:
        doubt = ""
        for statement in filter(_is_own_helper, needed):
            if own := statement.binds.difference(*(cell.names for cell in self._master.cells)):
                first = self._charged.setdefault(statement, test.exercise)
                if first != test.exercise:
                    doubt = (
                        f"it relies on `{min(own)}`, which may already have cost marks in `{first}`"
                    )
        return doubt


def _answer_position(test: Placed, before: list[Placed]) -> int:
    exercise = test.master and test.master.exercise
    found = (i for i, c in enumerate(before) if c.master and c.master.grade_id == exercise)
    return next(found, len(before))


def _set_by_solution(cell: MasterCell | None) -> frozenset[str]:
    if not cell or cell.role != "answer" or cell.cell_type != "code":
        return frozenset()
    return frozenset().union(*(s.binds | s.stores for s in dataflow.statements(cell.solution)))


def _asked_of(statement: Statement) -> frozenset[str]:
    """What the instructor's solution sets in this statement's cell."""
    return _set_by_solution(statement.cell.master if statement.cell else None)


def _is_own_helper(statement: Statement) -> bool:
    """A function or class that the student wrote, or a variable in a cell that they added."""
    if not (statement.cell and statement.by_student) or statement.kind == "import":
        return False
    if not (master := statement.cell.master):
        return True
    given = {s.text for s in dataflow.statements(master.released)}
    return statement.kind != "other" and statement.text not in given


def _by_cell(statements: Iterable[Statement]) -> list[list[Statement]]:
    return [list(group) for _, group in groupby(statements, lambda s: s.cell)]


def _as_cells(statements: Iterable[Statement]) -> list[Placed]:
    return [Placed("code", "\n".join(s.text for s in group)) for group in _by_cell(statements)]


def _spoils(statement: Statement, supplied: list[Statement]) -> bool:
    """Whether it replaces or changes something of Python's or the instructor's, unasked."""
    if any(statement.text == s.text for s in supplied):
        return False
    given = {*vars(builtins), dataflow.ANY_NAME}.union(*(s.binds for s in supplied))
    variables = {name for s in supplied if s.kind == "other" for name in s.binds}
    changed = set(statement.binds)
    if statement.kind == "other":
        changed |= statement.stores
        if not statement.binds:
            changed |= statement.calls & variables
    return bool(changed & given - _asked_of(statement))


def _changes_a_library(statement: Statement, imported: set[str]) -> bool:
    imported = imported | dataflow.imported_names(statement.text)
    commanded = dataflow.commanded(statement.text) - _DRAWS
    return bool((statement.stores | commanded) & imported) or "'cd'" in statement.text


def _changes_in_place(statement: Statement) -> bool:
    return (
        any(isinstance(node, ast.AugAssign) for node in code.nodes(statement.text))
        or any(use == "store" for *_, use in dataflow.chains(statement.text))
        or bool(dataflow.commanded(statement.text) - _DRAWS - {"print"})
        or bool(re.search(r"\b(out|inplace|copy)=|\.pop\(", statement.text))
    )
