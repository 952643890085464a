"""What came up in collecting an assignment that a person should look at."""

from nncourse.course.folder import Course
from nncourse.gradebook.lateness import LatePolicy, unsettled_lateness
from nncourse.gradebook.receipts import Receipt, Receipts
from nncourse.lms.class_list import class_list

_NAMESAKES = (
    "The name fits another student too, so this work has an id of its own. To join up each "
    "student's work, grade or export their assignments with the LMS's own list of each."
)
_NOT_LISTED = (
    "This student is not on the roster. If they have joined the class, grade again with a new "
    "roster. If the work is a group's, grade again with a roster that names the groups."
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
        if receipt.group:
            notes.append((student, group_note(receipt)))
        if receipt.late and not penalises:
            notes.append((student, "Canvas marks this work late. No late penalty is set."))
    if listed := receipts.listed or class_list(course):
        unlisted = set(course.students(assignment_name)) - listed
        notes += [(s, _NOT_LISTED) for s in unlisted if not receipts.of(s).anonymous]
    if by_name := matched_by_name(receipts):
        notes.append(("Class list", by_name))
    notes += unsettled_lateness(course, assignment_name).items()
    return sorted(set(notes))


def group_note(receipt: Receipt) -> str:
    if receipt.members:
        others = ", ".join(receipt.members)
        return f"This is the work of {receipt.group}. Its mark and feedback also go to {others}."
    return (
        f"This seems to be the work of a group, {receipt.group}, but no other member is named. "
        "If it has others, grade again with a roster that has a Group column."
    )


def matched_by_name(receipts: Receipts) -> str:
    """One sentence for them all, as with Moodle and no worksheet that is the whole class."""
    students = sorted(student for student, receipt in receipts.students.items() if receipt.by_name)
    more = f" and {len(students) - 10} more" if students[10:] else ""
    return f"Matched by name alone: {', '.join(students[:10])}{more}." if students else ""
