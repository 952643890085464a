"""Set due dates, extensions and times of hand-in; excuse students and waive penalties."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

from nbgrader import api

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.gradebook.lateness import LatePolicy
from nncourse.gradebook.mirror import mirror_source
from nncourse.gradebook.receipts import Receipt, Receipts
from nncourse.gradebook.writer import refresh_late_penalties
from nncourse.lms.people import Students
from nncourse.lms.roster import Listed


def set_due(course: Course, assignment: Assignment, when: str) -> str:
    policy = LatePolicy(course.config)
    due = policy.read(when)
    with course.lock(assignment.name), course.gradebook() as gradebook:
        mirror_source(gradebook, assignment)
        gradebook.update_or_create_assignment(assignment.name, duedate=due)
        refresh_late_penalties(course, gradebook, assignment.name)
    hint = " Late work costs nothing until you set c.PerDayPenalty.percent_per_day."
    return f"{assignment.name} is due on {policy.show(due)}.{'' if policy.penalises else hint}"


def extend(course: Course, assignment: Assignment, who: str, days: float) -> str:
    name, policy = assignment.name, LatePolicy(course.config)
    with course.lock(name), course.gradebook() as gradebook:
        mirror_source(gradebook, assignment)
        student, due = Students(gradebook).find(who), gradebook.find_assignment(name).duedate
        if due is None:
            raise CourseError(f"{name} has no due date. Set one with `nncourse due`.")
        receipts = Receipts(course, name)
        owner = receipts.filed_under().get(student, student)
        receipt = receipts.of(owner)
        for member in owner, *receipt.members:
            receipts.of(member).extra_days = days
            # nbgrader keeps an extension on the submission, but an empty one lowers its averages.
            with suppress(api.MissingEntry):
                submission = gradebook.find_submission(name, member)
                submission.extension = timedelta(days=days) or None
                if not submission.notebooks:
                    gradebook.db.delete(submission)
        receipt.overruled = True
        receipts.save()
        gradebook.db.commit()
        refresh_late_penalties(course, gradebook, name)
    whom = f"the group {receipt.group}" if receipt.members else student
    return f"For {whom}, {name} is due on {policy.show(due + timedelta(days=days))}."


def excuse(course: Course, assignment: Assignment, who: str, penalty: bool, undo: bool) -> str:
    """From the whole assignment, or from its late `penalty` alone."""
    name = assignment.name
    with course.lock(name), course.gradebook() as gradebook:
        student, receipts = Students(gradebook).find(who), Receipts(course, name)
        owner = receipts.filed_under().get(student, student)
        group = receipts.authors(owner)
        whom = f"the group {receipts.of(owner).group}" if group[1:] else student
        if undo and penalty and not receipts.is_waived(owner):
            raise CourseError(f"No late penalty of {whom} is waived in {name}.")
        if undo and not penalty and not receipts.is_excused(student):
            hint = " To undo their waiver, add --penalty." if receipts.is_waived(owner) else ""
            raise CourseError(f"{student} is not excused from {name}.{hint}")
        if not penalty:
            receipts.excuses[student] = not undo
        elif undo:
            receipts.waived.difference_update(group)
        else:
            receipts.waived.add(student)
        receipts.save()
        refresh_late_penalties(course, gradebook, name)
    if penalty:
        return f"For {whom}, lateness in {name} {'counts again' if undo else 'costs nothing'}."
    return f"{student} is {'no longer ' if undo else ''}excused from {name}."


def set_handed_in(course: Course, assignment: Assignment, who: str, when: str) -> str:
    """Returns the id that the work is under. The gradebook learns the time when it is graded."""
    time = LatePolicy(course.config).read(when)
    with course.gradebook() as gradebook:
        student = Students(gradebook).find(who)
    receipts = Receipts(course, assignment.name)
    student = receipts.filed_under().get(student, student)
    if not receipts.folder(student).exists():
        raise CourseError(f"No work of {student} has been collected for {assignment.name}.")
    receipts.stamp(student, time)
    receipt = receipts.of(student)
    receipt.time_by_hand, receipt.work_doubt = True, ""
    receipts.save()
    return student


def note_lms_deadlines(course: Course, receipts: Receipts, listed: dict[str, Listed]) -> None:
    """Keep the extensions and overrides that a Moodle worksheet shows."""
    read = cache(LatePolicy(course.config).read)
    for student in [s for s, row in listed.items() if row.due or s in receipts.students]:
        receipt = receipts.of(student)
        written = {listed[s].due for s in [student, *receipt.members] if s in listed}
        due, doubt = _lms_deadline(written, receipt, read)
        if (due, doubt) != (receipt.lms_due, receipt.due_doubt):
            receipt.lms_due, receipt.due_doubt, receipt.overruled = due, doubt, False


def _lms_deadline(
    written: set[str], receipt: Receipt, read: Callable[[str], datetime]
) -> tuple[datetime | None, str]:
    """The deadline, or why it is not known. `written` has that of each member of a group."""
    if len(written) > 1:
        return None, "Moodle gives the members of this group different deadlines."
    if text := min(written):
        try:
            return read(text), ""
        except CourseError:
            return None, f"Moodle's deadline for this student cannot be read: {text[:100]!r}."
    if receipt.lms_due:  # it was taken back, or this worksheet is older than the last
        return None, "An earlier worksheet gave this student a deadline that this one does not."
    return None, receipt.due_doubt
