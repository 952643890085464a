"""One page per assignment: how the class did, what to reteach, and who needs a person."""

import math
import os
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from nbgrader import api
from sqlalchemy import select
from traitlets import Unicode
from traitlets.config import Configurable

from nncourse import CourseError
from nncourse.checks.failure import NOT_ATTEMPTED
from nncourse.course.assignment import Assignment, CellKey, Exercise
from nncourse.course.folder import Course
from nncourse.files import write_whole
from nncourse.gradebook.marks import StudentMarks, read_marks
from nncourse.gradebook.receipts import Receipts
from nncourse.gradebook.records import Mark
from nncourse.grading.confirming import UNTOUCHED
from nncourse.lms.class_list import sections
from nncourse.lms.notes import intake_notes
from nncourse.marking.launch import running_servers
from nncourse.marking.similar import similar_work
from nncourse.reports.diagnosis import Diagnosis
from nncourse.reports.feedback import Feedback
from nncourse.reports.pages import template

_MOST_BANDS = 10
# Links to the marking pages go by way of this file. See marking/report_links.py.
_TO_JUPYTER = "open-in-jupyter.html"


class ClassReport(Configurable):
    jupyter_url = Unicode(
        help="Where JupyterLab runs, for a report that is opened outside it. By default, where it "
        "ran in the course folder as the report was written, or else http://localhost:8888."
    ).tag(config=True)


class Slip(NamedTuple):
    """A known mistake that cost a student points."""

    exercise: Exercise
    diagnosis: Diagnosis


@dataclass
class Student:
    id: str
    name: str
    marks: StudentMarks | None = None  # None: handed in nothing
    section: str = ""
    excused: bool = False
    waived: bool = False  # their late penalty
    links: dict[str, str] = field(default_factory=dict)  # by label
    slips: list[Slip] = field(default_factory=list)


class PassRate(NamedTuple):
    """Totals over the students whose mark for this exercise is settled."""

    exercise: Exercise
    worth: float
    settled: int
    passed: int
    mean: float
    blank: int


class Section(NamedTuple):
    name: str
    students: int
    handed_in: int
    final: int
    median: float | None


class CommonMistake(NamedTuple):
    name: str
    section: str
    students: int
    exercises: list[str]
    advice: str


def write_report(course: Course, assignment: Assignment) -> Path:
    """Feedback pages that no longer show a student's marks are rewritten, as it links to them."""
    path = course.root / "reports" / f"{assignment.name}.html"
    students = _students(course, assignment, path.parent)
    notes = intake_notes(course, assignment.name)
    if not notes and not any(student.marks for student in students):
        raise CourseError(
            f"Nothing has been handed in for {assignment.name}. `nncourse grade` collects the work."
        )

    exercises = assignment.exercises()
    cells = {(m.name, cell.grade_id): cell for m in assignment.notebooks for cell in m.graded_cells}
    marked = []
    for student in students:
        if student.marks and student.marks.graded and not student.excused:
            marked.append(student.marks)
            student.slips = [
                Slip(exercise, diagnosis)
                for exercise in exercises
                for cell, mark in _lost_marks(student.marks, exercise).items()
                if (diagnosis := Diagnosis.of(mark, cells[cell])).mistake
            ]
    scores = [marks.score for marks in marked]
    total = assignment.full_marks
    work = {s.marks.student: s.marks for s in students if s.marks}  # a group's counts once

    page = template("class_report.html.j2").render(
        assignment=assignment.name,
        marking_page=_in_jupyter(f"nncourse/mark/{assignment.name}"),
        total=total,
        students=students,
        marked=len(marked),
        final=sum(not marks.not_final for marks in marked),
        median=statistics.median(scores) if scores else None,
        bands=_bands(scores, total),
        pass_rates=[_pass_rate(exercise, marked) for exercise in exercises],
        sections=_sections(students),
        mistakes=_mistakes(students),
        similar=similar_work(course, assignment, list(work.values())),
        named={student.id: student for student in students},
        attention=_attention(students, notes),
    )
    onward = template("to_jupyter.html.j2").render(jupyter=_jupyter_url(course).rstrip("/"))
    write_whole(path.with_name(_TO_JUPYTER), onward.encode())
    write_whole(path, page.encode(errors="replace"))
    return path


def _jupyter_url(course: Course) -> str:
    root = course.root.resolve()
    running = (s["url"] for s in running_servers() if Path(s["root_dir"]).resolve() == root)
    return ClassReport(config=course.config).jupyter_url or next(running, "http://localhost:8888")


def _in_jupyter(page: str) -> str:
    return f"{_TO_JUPYTER}?nncourse={quote(page)}"


def _students(course: Course, assignment: Assignment, reports: Path) -> list[Student]:
    receipts, section = Receipts(course, assignment.name), sections(course)
    found = receipts.with_members(read_marks(course, assignment))
    feedback = Feedback(course, assignment)
    with course.gradebook() as gradebook:
        rows = gradebook.db.execute(
            select(api.Student.id, api.Student.last_name, api.Student.first_name)
        )
        names = {key: ", ".join(filter(None, parts)) for key, *parts in rows}
    students = [Student(key, names.get(key) or key, found.get(key)) for key in {*names, *found}]

    for student in students:
        student.section, student.excused = (
            section.get(student.id, ""),
            receipts.is_excused(student.id),
        )
        student.waived = receipts.is_waived(student.marks.student if student.marks else student.id)
        if not student.marks:
            continue
        pages = feedback.current_pages(student.marks)
        for notebook, sheet in student.marks.formgrader_ids.items():
            which = f" ({notebook})" if len(assignment.notebooks) > 1 else ""
            if notebook in pages:
                relative = Path(os.path.relpath(pages[notebook], reports)).as_posix()
                student.links[f"feedback{which}"] = f"{quote(relative)}?nncourse=feedback"
            student.links[f"formgrader{which}"] = _in_jupyter(f"formgrader/submissions/{sheet}/")
    return sorted(students, key=lambda student: (student.name.casefold(), student.id))


def _sections(students: list[Student]) -> list[Section]:
    """Empty if the rosters name none."""
    members = defaultdict(list)
    for student in students:
        members[student.section].append(student)
    rows = []
    for name, group in sorted(members.items()) if any(members) else []:
        work = [student.marks for student in group if student.marks]
        counted = [s.marks for s in group if s.marks and s.marks.graded and not s.excused]
        median = statistics.median(marks.score for marks in counted) if counted else None
        final = sum(not marks.not_final for marks in counted)
        rows.append(Section(name, len(group), len(work), final, median))
    return rows


def _lost_marks(marks: StudentMarks, exercise: Exercise) -> dict[CellKey, Mark]:
    """The grader's verdicts on the exercise's failed tests, unless a person has overruled them."""
    return {
        cell: mark
        for cell, worth in exercise.points.items()
        if marks.scores.get(cell, 0) < worth and (mark := marks.mark(cell))
    }


def _bands(scores: list[float], total: float) -> list[tuple[float, float, int]]:
    """(from, to just under, students). Full marks, with any extra credit, are the last band."""
    width = max(1, math.ceil(total / _MOST_BANDS))
    counts = Counter(score // width * width for score in scores if score < total)
    lows = range(0, math.ceil(total), width)
    bands = [(float(low), min(low + width, total), counts[low]) for low in lows]
    return [*bands, (total, total, len(scores) - counts.total())]


def _pass_rate(exercise: Exercise, marked: list[StudentMarks]) -> PassRate:
    settled = [m for m in marked if exercise.points.keys().isdisjoint(m.awaiting + m.shares)]
    scores = [sum(marks.scores.get(cell, 0) for cell in exercise.points) for marks in settled]
    worth = sum(exercise.points.values())
    return PassRate(
        exercise,
        worth,
        settled=len(settled),
        passed=sum(score >= worth for score in scores),
        mean=statistics.fmean(scores) if scores else 0,
        blank=sum(_left_blank(marks, exercise) for marks in settled),
    )


def _left_blank(marks: StudentMarks, exercise: Exercise) -> bool:
    lost = _lost_marks(marks, exercise)
    return any(
        mark.mistake == NOT_ATTEMPTED or cell in marks.records[notebook].unanswered
        for (notebook, cell), mark in lost.items()
    )


def _mistakes(students: list[Student]) -> list[CommonMistake]:
    """Each mistake under each section, commonest first. A student counts once for each."""
    cases: dict[tuple[str, str], list[tuple[str, str, str]]] = defaultdict(list)
    for student in students:
        for exercise, diagnosis in student.slips:
            advice = diagnosis.advice.partition("\n")[0]
            cases[diagnosis.mistake, exercise.section].append((student.id, exercise.name, advice))
    rows = []
    for (name, section), found in cases.items():
        who, where, told = zip(*found, strict=True)
        advice = statistics.mode(told)
        rows.append(CommonMistake(name, section, len(set(who)), sorted(set(where)), advice))
    return sorted(rows, key=lambda row: (-row.students, row.name))


def _attention(
    students: list[Student], notes: list[tuple[str, str]]
) -> dict[str, list[tuple[Student, list[str]]]]:
    """Who needs a person and why, under headings, the most urgent first."""
    groups: dict[str, list[tuple[Student, list[str]]]] = defaultdict(list)
    for student in (student for student in students if not student.excused):
        for heading, reasons in _reasons(student.marks).items():
            groups[heading] += [(student, reasons)] if reasons else []
    by_id = {student.id: student for student in students}
    groups["Notes from collection"] = [
        (by_id.get(who) or Student(who, who), [note]) for who, note in notes
    ]
    return {heading: entries for heading, entries in groups.items() if entries}


def _reasons(found: StudentMarks | None) -> dict[str, list[str]]:
    marks = found or StudentMarks("")
    records = marks.records.values()
    stale = found and (marks.out_of_date or not marks.scores)
    asked = marks.to_confirm
    awaiting = [key[1] for key in marks.awaiting if marks.graded and key not in asked]
    doubts = [doubt for record in records if awaiting for doubt in record.doubts]
    return {
        "Could not be graded": [r.failure for r in records if r.failure and marks.failure],
        "Needs grading": [f"{marks.not_final.capitalize()}."] if stale else [],
        "Marks to confirm": [f"`{cell}`: {why}." for (_, cell), why in asked.items()],
        "Untouched handout": [doubt for doubt in doubts if doubt == UNTOUCHED],
        "In doubt": [doubt for doubt in doubts if doubt != UNTOUCHED],
        "Stopped": [stop for record in records for stop in record.stops],
        "Repaired": [repair for record in records for repair in record.repairs],
        "Awaiting a manual mark": [", ".join(awaiting)] if awaiting else [],
        "Handed in nothing": [] if found else ["No submission."],
    }
