"""Set due dates, extensions and times of hand-in."""

from datetime import timedelta

from nbgrader import api

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.course.source import load_assignment
from nncourse.gradebook.lateness import LatePolicy
from nncourse.gradebook.mirror import mirror_source
from nncourse.gradebook.receipts import Receipts
from nncourse.gradebook.writer import refresh_late_penalties
from nncourse.lms.people import Students


def set_due(course: Course, assignment_name: str, when: str) -> str:
    assignment, policy = load_assignment(course, assignment_name), LatePolicy(course.config)
    due = policy.read(when)
    with course.gradebook() as gradebook:
        mirror_source(gradebook, assignment)
        gradebook.update_or_create_assignment(assignment_name, duedate=due)
        refresh_late_penalties(course, gradebook, assignment_name)
    hint = " Late work costs nothing until you set c.PerDayPenalty.percent_per_day."
    return f"{assignment_name} is due on {policy.show(due)}.{'' if policy.penalises else hint}"


def extend(course: Course, assignment_name: str, who: str, days: float) -> str:
    assignment, policy = load_assignment(course, assignment_name), LatePolicy(course.config)
    with course.gradebook() as gradebook:
        mirror_source(gradebook, assignment)
        student, row = Students(gradebook).find(who), gradebook.find_assignment(assignment_name)
        if row.duedate is None:
            raise CourseError(f"{assignment_name} has no due date. Set one with `nncourse due`.")
        try:
            submission = gradebook.find_submission(assignment_name, student)
        except api.MissingEntry:
            # nbgrader keeps an extension on the submission. With no notebooks, it holds no marks.
            submission = api.SubmittedAssignment(assignment_id=row.id, student_id=student)
            gradebook.db.add(submission)
        submission.extension = timedelta(days=days) or None
        gradebook.db.commit()
        refresh_late_penalties(course, gradebook, assignment_name)
        return f"For {student}, {assignment_name} is due on {policy.show(submission.duedate)}."


def set_handed_in(course: Course, assignment_name: str, who: str, when: str) -> str:
    """Returns the student's id. The gradebook learns the time when their work is next graded."""
    load_assignment(course, assignment_name)
    time = LatePolicy(course.config).read(when)
    with course.gradebook() as gradebook:
        student = Students(gradebook).find(who)
    receipts = Receipts(course, assignment_name)
    if not receipts.folder(student).exists():
        raise CourseError(f"No work of {student} has been collected for {assignment_name}.")
    receipts.stamp(student, time)
    receipts.of(student).time_by_hand = True
    receipts.save()
    return student
