"""Put made-up answers to one assignment through the real grader."""

from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import replace

from nncourse.authoring.visible import visible_checks
from nncourse.course.assignment import Assignment, Master, MasterCell
from nncourse.course.folder import Course
from nncourse.gradebook.records import Mark
from nncourse.grading.trial import grade_notebooks
from nncourse.sandbox.probe import obstacle

Answers = Mapping[str, str]  # the source of each answer cell, by its id; the others stay blank
Losses = dict[str, list[Mark]]  # the marks that fall short, by exercise


class Classroom:
    def __init__(self, course: Course, assignment: Assignment, **settings: object) -> None:
        """`settings` override those of `c.Grader`."""
        self._course, self._assignment = course, assignment
        self._settings = {"hints": False} | settings
        masters = assignment.notebooks
        if obstacle() or not all(master.in_python for master in masters):
            self._settings["confine"] = False  # all this code is the instructor's own
        cells = {self._id(m, cell.grade_id): cell for m in masters for cell in m.cells}
        self.tests = {key: cell for key, cell in cells.items() if cell.role == "test"}
        self.coded = {key: cell for key, cell in cells.items() if _is_coded_answer(cell)}
        self.solution = {key: c.solution for key, c in cells.items() if c.role == "answer"}

    def _id(self, master: Master, cell: str) -> str:
        """As in `Assignment.exercises`."""
        return f"{master.name}/{cell}" if len(self._assignment.notebooks) > 1 else cell

    def as_released(self) -> Classroom:
        """The same, with only the tests that students can run."""
        masters = []
        for master in self._assignment.notebooks:
            with chdir(self._course.source(self._assignment.name)):
                added = visible_checks(master)
            cells = [
                replace(cell, source=f"{cell.released}\n{added.get(cell.grade_id, '')}")
                if cell.role == "test"
                else cell
                for cell in master.cells
            ]
            masters.append(replace(master, cells=tuple(cells)))
        released = replace(self._assignment, notebooks=tuple(masters))
        return Classroom(self._course, released, **self._settings)

    def marks(self, papers: Sequence[Answers], seed: int = 0) -> list[dict[str, Mark]]:
        """For each paper, the mark of every test."""
        masters = self._assignment.notebooks
        submissions = {
            str(number): {
                f"{m.name}.ipynb": m.answered(
                    {
                        key: paper[self._id(m, key)]
                        for key in m.solutions
                        if self._id(m, key) in paper
                    }
                )
                for m in masters
            }
            for number, paper in enumerate(papers)
        }
        graded = grade_notebooks(
            self._course, self._assignment, submissions, **self._settings | {"seed": seed}
        )
        return [
            {
                self._id(m, cell): replace(mark, message=mark.message or records[m.name].failure)
                for m in masters
                for cell, mark in records[m.name].marks.items()
                if self._id(m, cell) in self.tests
            }
            for records in graded.values()
        ]

    def falls_short(self, test: str, mark: Mark) -> bool:
        return mark.score != self.tests[test].points or bool(mark.mistake)

    def losses(self, marks: Mapping[str, Mark]) -> Losses:
        lost: Losses = {}
        for key, mark in marks.items():
            test = self.tests[key]
            if self.falls_short(key, mark):
                lost.setdefault(key.removesuffix(test.grade_id) + test.exercise, []).append(mark)
        return lost


def _is_coded_answer(cell: MasterCell) -> bool:
    return cell.role == "answer" and cell.cell_type == "code"


def show(lost: Losses) -> str:
    marks = [f"[{mark.mistake}] {mark.message!r}" for marks in lost.values() for mark in marks]
    return "; ".join(marks)[:700]
