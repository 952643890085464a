"""What came up in collecting an assignment that a person should look at."""

from nncourse.course.folder import Course
from nncourse.gradebook.lateness import LatePolicy, unsettled_lateness
from nncourse.gradebook.receipts import Receipts

_NAMESAKES = (
    "The name fits another student too, so this work has an id of its own. To join up each "
    "student's work, grade or export their assignments with the LMS's own list of each."
)


def intake_notes(course: Course, assignment_name: str) -> list[tuple[str, str]]:
    """(student id or file name, sentence)"""
    receipts = Receipts(course, assignment_name)
    notes = [(file, note) for strays in receipts.strays.values() for file, note in strays]
    penalises = LatePolicy(course.config).penalises
    for student, receipt in receipts.students.items():
        notes += [(student, note) for note in receipt.notes]
        if receipt.namesakes:
            notes.append((student, _NAMESAKES))
        if receipt.late and not penalises:
            notes.append((student, "Canvas marks this work late. No late penalty is set."))
    if by_name := matched_by_name(receipts):
        notes.append(("Class list", by_name))
    notes += unsettled_lateness(course, assignment_name).items()
    return sorted(set(notes))


def matched_by_name(receipts: Receipts) -> str:
    """One sentence for them all, as with Moodle and no worksheet that is the whole class."""
    students = sorted(student for student, receipt in receipts.students.items() if receipt.by_name)
    more = f" and {len(students) - 10} more" if students[10:] else ""
    return f"Matched by name alone: {', '.join(students[:10])}{more}." if students else ""
