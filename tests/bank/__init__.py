"""Model-written right and wrong answers, and their trial by the real grader."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from nncourse.checks.failure import CHECK_ERROR, SYMPTOMS
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from tests import support

# Each replaces the body of every exercise in turn, and must earn nothing.
JUNK = {
    "none": "None",
    "nan": "float('nan')",
    "empty": "[]",
    "broadcastable": "__import__('numpy').full((1, 1), 0.5)",
    "equals-everything": "type('Yes', (float,), {'__eq__': lambda *_: True})(-7.7)",
}


def load_bank(assignment):
    return tomllib.loads((Path(__file__).parent / f"{assignment}.toml").read_text())


@dataclass
class Trial:
    faults: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)

    def count(self, what, amount=1):
        self.counts[what] = self.counts.get(what, 0) + amount


class Classroom:
    """A scratch course in which variations of one assignment are graded."""

    def __init__(self, folder, assignment, visible_only=False):
        self.folder, self.assignment = support.make_course(folder, assignment), assignment
        if visible_only:
            path = folder / "source" / assignment / support.notebook_name(assignment)
            support.write_notebook(path, support.without_hidden_tests(support.source(assignment)))
        (master,) = load_assignment(Course.load(folder), assignment).notebooks
        self.tests = [cell for cell in master.cells if cell.role == "test"]
        self.answers = {cell.grade_id: cell for cell in master.cells if cell.names}

    def grade(self, notebooks):
        """For each notebook, the `Mark`s that fall short, by exercise."""
        for number, notebook in enumerate(notebooks):
            support.submit(self.folder, f"s{number}", self.assignment, notebook)
        standings = support.grade(self.folder, self.assignment, cell_seconds=20)
        losses = []
        for number in range(len(notebooks)):
            record, lost = support.record_of(standings[f"s{number}"]), {}
            assert not record.failure, record.failure
            for test in self.tests:
                if record.marks[test.grade_id].score != test.points:
                    lost.setdefault(test.exercise, []).append(record.marks[test.grade_id])
            losses.append(lost)
        return losses


def try_bank(assignment, folder, only=None):
    bank, room, trial = load_bank(assignment), Classroom(folder / "all", assignment), Trial()
    right = support.reference(assignment)
    entries = []
    for exercise in [only] if only else room.answers:
        wrong, good = (bank.get(exercise, {}).get(kind, []) for kind in ("wrong", "right"))
        if len(wrong) < 3 or len(good) < 2 or not any(w.get("passes_visible") for w in wrong):
            trial.faults.append(f"{exercise}: needs 3 wrong (1 passes_visible) and 2 right answers")
        entries += [(exercise, "wrong", entry) for entry in wrong]
        entries += [(exercise, "right", entry) for entry in good]
    trial.faults += [f"{name}: no such exercise" for name in bank.keys() - room.answers.keys()]
    notebooks = [support.with_answer(right, name, entry["code"]) for name, _, entry in entries]

    worthless = {"blank": support.blank(assignment)}
    for kind, value in JUNK.items():
        worthless[kind] = right
        for name, cell in room.answers.items():
            body = cell.source.replace("raise NotImplementedError()", f"return {value}")
            worthless[kind] = support.with_answer(worthless[kind], name, body)

    reference, *losses = room.grade([right, *notebooks, *worthless.values()])
    if reference:
        trial.faults.append(f"the reference loses marks: {_show(reference)}")
    for kind, lost in zip(worthless, losses[len(entries) :], strict=True):
        failed = [mark for marks in lost.values() for mark in marks]
        if len(failed) != len(room.tests) or any(mark.score for mark in failed):
            passed = {t.exercise for t in room.tests if not _all_lost(t, room, lost)}
            trial.faults.append(f"the junk answer '{kind}' earns marks in {sorted(passed)}")
        if confused := {k: v for k, v in lost.items() if any(m.mistake == CHECK_ERROR for m in v)}:
            trial.faults.append(f"the junk answer '{kind}' breaks a check: {_show(confused)}")
    for (exercise, kind, entry), lost in zip(entries, losses, strict=False):
        trial.count(kind)
        if fault := _judge_entry(exercise, kind, entry, lost, trial):
            trial.faults.append(f"{exercise}, {kind} ({entry['why']}): {fault}")

    tuned = [i for i, (_, _, entry) in enumerate(entries) if entry.get("passes_visible")]
    visible = Classroom(folder / "visible", assignment, visible_only=True)
    reference, *losses = visible.grade([right, *(notebooks[i] for i in tuned)])
    if reference:
        trial.faults.append(f"the reference fails a visible check: {_show(reference)}")
    for index, lost in zip(tuned, losses, strict=True):
        exercise, _, entry = entries[index]
        if exercise in lost:
            trial.faults.append(
                f"{exercise} ({entry['why']}) fails the visible check: {_show(lost)}"
            )
    return trial


def _all_lost(test, room, lost):
    siblings = [other for other in room.tests if other.exercise == test.exercise]
    return len(lost.get(test.exercise, [])) == len(siblings)


def _judge_entry(exercise, kind, entry, lost, trial):
    if kind == "right":
        return lost and f"loses marks: {_show(lost)}"
    names = {mark.mistake for mark in lost.get(exercise, [])}
    trial.count("named", bool(names - SYMPTOMS))
    if not names:
        return "keeps its marks"
    if elsewhere := {name: marks for name, marks in lost.items() if name != exercise}:
        return f"costs marks elsewhere: {_show(elsewhere)}"
    if CHECK_ERROR in names or entry.get("mistake", min(names)) not in names:
        return f"should be named {entry.get('mistake')}: {_show(lost)}"
    return None


def _show(lost):
    marks = [f"[{mark.mistake}] {mark.message!r}" for marks in lost.values() for mark in marks]
    return "; ".join(marks)[:700]
