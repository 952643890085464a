"""One page per assignment: how the class did, what to reteach, and who needs a person."""

import math
import os
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbgrader import api
from sqlalchemy import select
from traitlets import Unicode
from traitlets.config import Configurable

from nncourse import CourseError
from nncourse.checks.failure import NOT_ATTEMPTED, SYMPTOMS
from nncourse.course.assignment import Assignment, Exercise
from nncourse.course.folder import Course
from nncourse.files import write_whole
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.records import Mark
from nncourse.lms.notes import intake_notes
from nncourse.reports.pages import template

_MOST_BANDS = 10


class ClassReport(Configurable):
    jupyter_url = Unicode(
        "http://localhost:8888", help="Where JupyterLab runs, for the links to formgrader."
    ).tag(config=True)


@dataclass
class Student:
    id: str
    name: str
    standing: StudentMarks | None = None  # None: handed in nothing
    held: str = ""  # why the mark is not final
    links: dict[str, str] = field(default_factory=dict)  # by label
    slips: list[tuple[Exercise, Mark]] = field(default_factory=list)  # diagnosed mistakes


def write_report(course: Course, assignment: Assignment) -> Path:
    path = course.root / "reports" / f"{assignment.name}.html"
    students = _students(course, assignment, path.parent)
    notes = intake_notes(course, assignment.name)
    if not notes and not any(student.standing for student in students):
        raise CourseError(
            f"Nothing has been handed in for {assignment.name}. `nncourse grade` collects the work."
        )

    exercises = assignment.exercises()
    marked = []
    for student in students:
        if student.standing and has_marks(student.standing):
            marked.append(student.standing)
            student.slips = _slips(student.standing, exercises)
    scores = [standing.score for standing in marked]
    total = assignment.full_marks

    page = template("class_report.html.j2").render(
        assignment=assignment.name,
        total=total,
        students=students,
        has_marks=has_marks,
        marked=len(marked),
        final=sum(bool(student.standing and not student.held) for student in students),
        median=statistics.median(scores) if scores else None,
        bands=_bands(scores, total),
        pass_rates=[(exercise, _pass_rate(exercise, marked)) for exercise in exercises],
        mistakes=_mistakes(students),
        attention=_attention(students, notes),
    )
    write_whole(path, page.encode(errors="replace"))
    return path


def has_marks(standing: StudentMarks) -> bool:
    """False for work that has not been graded or could not be: its 0 is not a mark."""
    return standing.graded


def _students(course: Course, assignment: Assignment, reports: Path) -> list[Student]:
    found = read_marks(course, assignment)
    with course.gradebook() as gradebook:
        rows = gradebook.db.execute(
            select(api.Student.id, api.Student.last_name, api.Student.first_name)
        )
        names = {key: ", ".join(filter(None, parts)) for key, *parts in rows}
    students = [Student(key, names.get(key) or key) for key in {*names, *found}]

    jupyter = ClassReport(config=course.config).jupyter_url.rstrip("/")
    for student in students:
        if student.id not in found:
            continue
        student.standing, student.held = found[student.id], found[student.id].not_final
        for notebook, sheet in student.standing.formgrader_ids.items():
            which = f" ({notebook})" if len(assignment.notebooks) > 1 else ""
            feedback = course.feedback(student.id, assignment.name) / f"{notebook}.html"
            if feedback.is_file():
                relative = Path(os.path.relpath(feedback, reports)).as_posix()
                student.links[f"feedback{which}"] = quote(relative)
            student.links[f"formgrader{which}"] = f"{jupyter}/formgrader/submissions/{sheet}/"
    return sorted(students, key=lambda student: (student.name.casefold(), student.id))


def _lost_marks(standing: StudentMarks, exercise: Exercise) -> list[Mark]:
    """The grader's verdicts on the exercise's failed tests, unless a person has overruled them."""
    return [
        mark
        for (notebook, cell), worth in exercise.points.items()
        if standing.scores.get((notebook, cell), 0) < worth
        and (record := standing.records.get(notebook))
        and (mark := record.marks.get(cell))
    ]


def _slips(standing: StudentMarks, exercises: list[Exercise]) -> list[tuple[Exercise, Mark]]:
    return [
        (exercise, mark)
        for exercise in exercises
        for mark in _lost_marks(standing, exercise)
        if mark.mistake and mark.mistake not in SYMPTOMS
    ]


def _bands(scores: list[float], total: float) -> list[tuple[float, float, int]]:
    """(from, to just under, students). Full marks, with any extra credit, are the last band."""
    width = max(1, math.ceil(total / _MOST_BANDS))
    counts = Counter(score // width * width for score in scores if score < total)
    lows = range(0, math.ceil(total), width)
    bands = [(float(low), min(low + width, total), counts[low]) for low in lows]
    return [*bands, (total, total, len(scores) - counts.total())]


def _pass_rate(exercise: Exercise, marked: list[StudentMarks]) -> dict[str, float]:
    """Totals over the students whose mark for this exercise is settled."""
    settled = [
        standing for standing in marked if exercise.points.keys().isdisjoint(standing.awaiting)
    ]
    scores = [sum(standing.scores.get(key, 0) for key in exercise.points) for standing in settled]
    worth = sum(exercise.points.values())
    return {
        "worth": worth,
        "settled": len(settled),
        "passed": sum(score >= worth for score in scores),
        "mean": statistics.fmean(scores) if scores else 0,
        "blank": sum(_left_blank(standing, exercise) for standing in settled),
    }


def _left_blank(standing: StudentMarks, exercise: Exercise) -> bool:
    return any(mark.mistake == NOT_ATTEMPTED for mark in _lost_marks(standing, exercise)) or any(
        cell in standing.records[notebook].unanswered
        for notebook, cell in exercise.points
        if notebook in standing.records
    )


def _mistakes(students: list[Student]) -> list[dict[str, Any]]:
    """Each mistake under each section, commonest first. A student counts once for each."""
    cases: dict[tuple[str, str], list[tuple[str, str, str]]] = defaultdict(list)
    for student in students:
        for exercise, mark in student.slips:
            advice = mark.message.split("\n")[:2][-1]  # between the check's title and the details
            cases[mark.mistake, exercise.section].append((student.id, exercise.name, advice))
    rows: list[dict[str, Any]] = []
    for (name, section), found in cases.items():
        who, where, told = zip(*found, strict=True)
        rows.append(
            {
                "name": name,
                "section": section,
                "students": len(set(who)),
                "exercises": sorted(set(where)),
                "advice": statistics.mode(told),
            }
        )
    return sorted(rows, key=lambda row: (-row["students"], row["name"]))


def _attention(
    students: list[Student], notes: list[tuple[str, str]]
) -> dict[str, list[tuple[Student, list[str]]]]:
    """Who needs a person and why, under headings, the most urgent first."""
    groups: dict[str, list[tuple[Student, list[str]]]] = defaultdict(list)
    for student in students:
        for heading, reasons in _reasons(student.standing).items():
            groups[heading] += [(student, reasons)] if reasons else []
    by_id = {student.id: student for student in students}
    groups["Notes from collection"] = [
        (by_id.get(who) or Student(who, who), [note]) for who, note in notes
    ]
    return {heading: entries for heading, entries in groups.items() if entries}


def _reasons(found: StudentMarks | None) -> dict[str, list[str]]:
    standing = found or StudentMarks("")
    records = standing.records.values()
    graded = has_marks(standing)
    stale = found and (standing.out_of_date or not standing.scores)
    awaiting = [cell for _, cell in standing.awaiting] if graded else []
    return {
        "Could not be graded": [record.failure for record in records if record.failure],
        "Needs grading": [f"{standing.not_final.capitalize()}."] if stale else [],
        "In doubt": [doubt for record in records if awaiting for doubt in record.doubts],
        "Stopped": [stop for record in records for stop in record.stops],
        "Repaired": [repair for record in records for repair in record.repairs],
        "Awaiting a manual mark": [", ".join(awaiting)] if awaiting else [],
        "Handed in nothing": [] if found else ["No submission."],
    }
