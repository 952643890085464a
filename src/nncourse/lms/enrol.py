"""Join a roster, a download and the work already collected, student by student."""

import shutil
from contextlib import suppress
from pathlib import Path

from nbgrader import api
from sqlalchemy import select

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.gradebook.receipts import Receipt, Receipts
from nncourse.lms.naming import HandIn
from nncourse.lms.people import Person, Students
from nncourse.lms.roster import Listed, Roster, read_roster


def add_roster(course: Course, path: Path) -> dict[str, Person]:
    """Returns its people by student id."""
    people = [row.person for row in read_roster(path).listed]
    if not course.assignments():
        raise CourseError(f"{course.root} is not a course folder: it has no assignments.")
    with course.gradebook() as gradebook:
        matches = Students(gradebook).identify(people)
        gradebook.db.commit()
    return {match.student: person for match, person in zip(matches, people, strict=True)}


def enrol(
    course: Course,
    assignment: str,
    receipts: Receipts,
    roster: Roster | None,
    hand_ins: list[HandIn],
) -> tuple[dict[str, Listed], dict[str, HandIn]]:
    """Both by student id. Work filed under a stand-in id moves to the student it proves to be."""
    rows = roster.listed if roster else []
    filed = {receipt.key: student for student, receipt in receipts.students.items()}
    # An attachment keeps its number when Canvas stops hiding who sent it.
    attached = {r.attachment: student for student, r in receipts.students.items() if r.attachment}
    keys = [HandIn(roster.lms, row.person).key for row in rows] if roster and roster.lms else []
    if roster:
        _refuse_foreign(roster, keys, [*filed, *(hand_in.key for hand_in in hand_ins)])

    with course.gradebook() as gradebook:
        students = Students(gradebook)
        rows_were = [filed.get(key, "") for key in keys]
        of_rows = students.identify([row.person for row in rows], rows_were)
        on_roster = dict(zip(keys, of_rows, strict=False))

        were = [filed.get(h.key) or attached.get(h.uploads[0].attachment, "") for h in hand_ins]
        people = [
            Person(student_id=on_roster[h.key].student) if h.key in on_roster else h.person
            for h in hand_ins
        ]
        of_work = students.identify(people, were)
        gradebook.db.flush()
        for old, match in [
            *zip(rows_were, of_rows, strict=False),
            *zip(were, of_work, strict=True),
        ]:
            if old in receipts.students and old != match.student:
                _refile(course, gradebook, assignment, receipts, old, match.student)
        gradebook.db.commit()

    for hand_in, match, old in zip(hand_ins, of_work, were, strict=True):
        if hand_in.key in on_roster or match.student != old:
            receipt = receipts.of(match.student)
            receipt.by_name = match.by_name
            receipt.namesakes = on_roster.get(hand_in.key, match).namesakes
    for match in of_rows:
        receipt = receipts.students.get(match.student, Receipt())
        if receipt.key in on_roster:
            receipt.by_name, receipt.namesakes = False, match.namesakes
        elif match.by_name:
            receipt.by_name = True
    return (
        {match.student: row for match, row in zip(of_rows, rows, strict=True)},
        {match.student: hand_in for match, hand_in in zip(of_work, hand_ins, strict=True)},
    )


def _refuse_foreign(roster: Roster, keys: list[str], work: list[str]) -> None:
    """Moodle numbers participants afresh for each assignment."""
    ours = {key for key in work if key.startswith("moodle:")}
    if roster.lms == "moodle" and ours and ours.isdisjoint(keys):
        raise CourseError(
            f"{roster.path} has none of the participants who handed in. Download the grading "
            "worksheet of this assignment: Moodle's numbers differ from one to the next."
        )


def _refile(
    course: Course,
    gradebook: api.Gradebook,
    assignment: str,
    receipts: Receipts,
    old: str,
    new: str,
) -> None:
    """Move one assignment's work, with its marks and comments, from one id to another."""
    if course.submitted(new, assignment).exists() and course.submitted(old, assignment).exists():
        raise CourseError(
            f"{old} and {new} are one student, but both have work for {assignment}. "
            f"Move the one that should not count out of {course.submitted(old, assignment)} or "
            f"{course.submitted(new, assignment)}."
        )
    rows = select(api.SubmittedAssignment).where(api.SubmittedAssignment.student_id.in_([old, new]))
    submissions = gradebook.db.scalars(rows).all()
    here = {row.student_id: row for row in submissions if row.assignment.name == assignment}
    if old in here and not (new in here and here[new].notebooks):
        if new in here:  # an extension, granted in advance
            here[old].extension = here[new].extension
            gradebook.db.delete(here[new])
            gradebook.db.flush()
        here[old].student_id = new
    gradebook.db.commit()
    for step in course.submitted, course.autograded, course.feedback:
        source, target = step(old, assignment), step(new, assignment)
        if source.exists() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
            with suppress(OSError):
                source.parent.rmdir()
    receipts.students[new] = receipts.students.pop(old)
    receipts.save()

    student = gradebook.find_student(old)
    has_work = any(course.submitted(old, name).exists() for name in course.assignments())
    if not (has_work or student.submissions or student.email or student.lms_user_id):
        gradebook.db.delete(student)
