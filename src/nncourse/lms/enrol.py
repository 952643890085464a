"""Join a roster, a download and the work already collected, student by student."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.gradebook.receipts import Receipts
from nncourse.lms.authors import Authors, find_authors
from nncourse.lms.class_list import add_to_class_list, class_list
from nncourse.lms.deadlines import note_lms_deadlines
from nncourse.lms.naming import HandIn, as_collected
from nncourse.lms.people import Match, Person, Students, folded
from nncourse.lms.refile import forget_if_unused, pass_on_excuses, refile
from nncourse.lms.roster import Listed, Roster, read_roster


@dataclass(frozen=True)
class Enrolled:
    listed: dict[str, Listed]  # by student id
    handed_in: dict[str, HandIn]  # likewise; documents named after nobody known are left out


def add_roster(course: Course, path: Path) -> dict[str, Person]:
    """Returns its people by student id."""
    rows = read_roster(path).listed
    if not course.assignments():
        raise CourseError(f"{course.root} is not a course folder: it has no assignments.")
    with course.gradebook() as gradebook:
        matches = Students(gradebook).identify([row.person for row in rows])
        gradebook.db.commit()
    listed = {match.student: row for match, row in zip(matches, rows, strict=True)}
    add_to_class_list(course, listed)
    return {student: row.person for student, row in listed.items()}


def enrol(
    course: Course,
    assignment: str,
    receipts: Receipts,
    roster: Roster | None,
    hand_ins: list[HandIn],
) -> Enrolled:
    """Work that is filed under the wrong id moves to the student whose it proves to be."""
    rows, known = roster.listed if roster else [], class_list(course)
    with course.gradebook() as gradebook:
        students = Students(gradebook)
        work, filed = _all_work(receipts, students, hand_ins)
        authors = find_authors(roster, list(work.values())) if roster else {}
        _follow_groups(authors, work, filed)

        were = {a.rows[0].row: filed.get(key, "") for key, a in authors.items() if not a.group}
        matches = students.identify([r.person for r in rows], [were.get(r.row, "") for r in rows])
        of_row = {row.row: match for row, match in zip(rows, matches, strict=True)}
        listed = {of_row[row.row].student: row for row in rows}
        owners = {
            key: _owner(receipts, work[key], filed.get(key, ""), found, of_row)
            for key, found in authors.items()
        }

        if roster and roster.lms == "moodle":  # work with no row is not a listed namesake's
            unlisted = [h for h in work.values() if h.lms == "moodle" and h.key not in owners]
            owners |= _identify(students, unlisted, filed, listed)
        rest = [hand_in for hand_in in hand_ins if hand_in.key not in owners]
        if rows or known:  # `instructions.pdf` is no student's
            rest = [h for h in rest if not h.loose_documents or students.knows(h.person)]
        taken = [match.student for key, match in owners.items() if work[key].uploads]
        owners |= _identify(students, rest, filed, taken)
        gradebook.db.flush()

        moves = [(filed[key], match.student) for key, match in owners.items() if key in filed]
        for old, new in sorted(moves, key=lambda move: receipts.folder(move[1]).exists()):
            if old != new:
                refile(course, gradebook, assignment, receipts, old, new)
                if old not in listed:
                    if old not in known:
                        pass_on_excuses(receipts, old, new)
                    forget_if_unused(course, gradebook, old)
        gradebook.db.commit()

    for student in (match.student for match in matches if match.by_name):
        if student in receipts.students:
            receipts.of(student).by_name = True
    for key, match in owners.items():
        if key in authors or filed.get(key) != match.student:
            receipt = receipts.of(match.student)
            receipt.by_name = match.by_name and key not in authors
            receipt.namesakes = match.namesakes
    if roster:
        _note_groups(receipts, authors, owners, of_row, names_groups=any(r.groups for r in rows))
        receipts.listed.update(listed)
        receipts.handed_in_lms.update(student for student, row in listed.items() if row.time)
        # In a translated worksheet, only a download that is named after a group shows it is one.
        grouped = {
            of_row[row.row].student: replace(row, group=found.group)
            for found in authors.values()
            for row in found.rows
            if found.group in row.groups
        }
        add_to_class_list(course, listed | grouped)
        if roster.lms == "moodle":
            note_lms_deadlines(course, receipts, listed)
    return Enrolled(listed, {owners[h.key].student: h for h in hand_ins if h.key in owners})


def _all_work(
    receipts: Receipts, students: Students, hand_ins: list[HandIn]
) -> tuple[dict[str, HandIn], dict[str, str]]:
    """The new work and the work collected before; and whose id each is filed under. By key."""
    filed = {receipt.key: student for student, receipt in receipts.students.items() if receipt.key}
    # An attachment keeps its number when Canvas stops hiding who sent it.
    attached = {r.attachment: r.key for r in receipts.students.values() if r.attachment}
    for hand_in in (hand_in for hand_in in hand_ins if hand_in.key not in filed):
        # Some receipts have a folder's name without its case and punctuation.
        folded_key = f":{folded(hand_in.name)}"
        if folded_key in filed and students.name(filed[folded_key]) == hand_in.person.name:
            filed[hand_in.key] = filed.pop(folded_key)
        elif (key := attached.get(hand_in.uploads[0].attachment)) in filed:
            filed[hand_in.key] = filed.pop(key)
    earlier = (as_collected(receipts.students[student]) for student in filed.values())
    work = {h.key: h for h in earlier if h and h.key in filed}
    return work | {hand_in.key: hand_in for hand_in in hand_ins}, filed


def _identify(
    students: Students, hand_ins: list[HandIn], filed: dict[str, str], taken: Iterable[str]
) -> dict[str, Match]:
    people, keys = [h.person for h in hand_ins], [h.key for h in hand_ins]
    matches = students.identify(people, [filed.get(key, "") for key in keys], taken)
    return dict(zip(keys, matches, strict=True))


def _owner(
    receipts: Receipts, hand_in: HandIn, was: str, authors: Authors, of_row: dict[int, Match]
) -> Match:
    """A group's work is filed under one member, so that it is graded and marked once."""

    def rank(row: Listed) -> tuple[bool, ...]:
        student, user = of_row[row.row].student, hand_in.person.lms_user_id
        named_by_canvas = bool(user) and row.person.lms_user_id == user
        return named_by_canvas, student == was, not receipts.folder(student).exists()

    return of_row[max(authors.rows, key=rank).row]


def _follow_groups(
    authors: dict[str, Authors], work: dict[str, HandIn], filed: dict[str, str]
) -> None:
    """Canvas may name another member in a later download. The work is still that group's."""
    latest = {a.group: key for key, a in authors.items() if a.group and key not in filed}
    for key in [key for key in authors if not work[key].uploads]:
        if authors[key].group in latest:
            filed[latest.pop(authors.pop(key).group)] = filed.pop(key)
            del work[key]


def _note_groups(
    receipts: Receipts,
    authors: dict[str, Authors],
    owners: dict[str, Match],
    of_row: dict[int, Match],
    names_groups: bool,
) -> None:
    with_work = {match.student for match in owners.values()}
    for key in authors:
        receipt = receipts.of(owners[key].student)
        # Canvas's gradebook has no groups, and must not undo what a list of groups has said.
        if names_groups or not receipt.members:
            members = (of_row[row.row].student for row in authors[key].rows)
            receipt.group = authors[key].group
            receipt.members = [member for member in members if member not in with_work]
