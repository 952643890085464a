"""Move one assignment's work, with its marks and comments, from one student id to another."""

import shutil
from contextlib import suppress

from nbgrader import api
from sqlalchemy import select

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.gradebook.receipts import Receipt, Receipts


def refile(
    course: Course,
    gradebook: api.Gradebook,
    assignment: str,
    receipts: Receipts,
    old: str,
    new: str,
) -> None:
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
        if new in here:  # an empty submission, which holds an extension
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
    moved = receipts.students.pop(old)
    moved.extra_days = receipts.students.get(new, Receipt()).extra_days or moved.extra_days
    moved.members = [old if member == new else member for member in moved.members]
    receipts.students[new] = moved
    receipts.save()


def pass_on_excuses(receipts: Receipts, old: str, new: str) -> None:
    """They are a person's, so they follow the work only where both ids are that person's."""
    if old in receipts.excuses:
        receipts.excuses.setdefault(new, receipts.excuses.pop(old))
    if old in receipts.waived:
        receipts.waived.remove(old)
        receipts.waived.add(new)
    receipts.save()


def forget_if_unused(course: Course, gradebook: api.Gradebook, student: str) -> None:
    """Remove an id that was made up for work which has since moved."""
    row = gradebook.db.get(api.Student, student)
    has_work = any(course.submitted(student, name).exists() for name in course.assignments())
    if row and not (has_work or row.submissions or row.email or row.lms_user_id):
        gradebook.db.delete(row)
