"""Which rows of a roster a hand-in belongs to: one student's, or those of a group's members."""

import re
from collections import defaultdict
from dataclasses import dataclass

from nncourse import CourseError
from nncourse.lms.naming import HandIn
from nncourse.lms.people import folded, words
from nncourse.lms.roster import Listed, Roster

# Moodle leaves these out of a file's name.
_DROPPED = re.compile(r"""[&<>"`|':\\/]""")


@dataclass(frozen=True)
class Authors:
    rows: list[Listed]
    group: str = ""  # its name, if the work is a group's


def find_authors(roster: Roster, hand_ins: list[HandIn]) -> dict[str, Authors]:
    """By the hand-in's key, for those that the roster has by their number or as a group."""
    by_number = {_number(row, roster.lms): row for row in roster.listed}
    groups: dict[str, dict[str, list[Listed]]] = defaultdict(lambda: defaultdict(list))
    for row in roster.listed:
        for group in row.groups:
            groups[folded(group)][group].append(row)
    from_moodle = [hand_in for hand_in in hand_ins if hand_in.lms == "moodle"]
    anonymous = len(from_moodle) > 1 and len({hand_in.name for hand_in in from_moodle}) == 1

    found, claimed = {}, set()
    for hand_in in hand_ins:
        person = hand_in.person
        if members := _members(hand_in, groups.get(folded(hand_in.name), {})):
            # Of two folders named like one group, the second is left for a person to look at.
            if not hand_in.uploads or members.group not in claimed:
                found[hand_in.key] = members
            if hand_in.uploads:
                claimed.add(members.group)
        elif hand_in.lms == roster.lms == "canvas" and person.lms_user_id in by_number:
            row = by_number[person.lms_user_id]
            named = not _canvas_names(row).isdisjoint([folded(hand_in.name), ""])
            found[hand_in.key] = Authors([row], "" if named else hand_in.name)
        elif hand_in.lms == roster.lms == "moodle" and person.alias in by_number:
            # Groups are numbered apart from participants, so the number alone proves nothing.
            row = by_number[person.alias]
            if anonymous or _same_name(hand_in.name, row):
                found[hand_in.key] = Authors([row])

    if roster.lms == "moodle" and from_moodle and not any(h.key in found for h in from_moodle):
        raise CourseError(
            f"{roster.path} has none of the participants or groups who handed in. Download the "
            "grading worksheet of this assignment: Moodle's numbers differ from one to the next."
        )
    return found


def _number(row: Listed, lms: str) -> str:
    return row.person.alias if lms == "moodle" else row.person.lms_user_id


def _members(hand_in: HandIn, alike: dict[str, list[Listed]]) -> Authors | None:
    """`alike` are the groups whose names differ from the hand-in's only in case or punctuation."""
    if user := hand_in.person.lms_user_id:  # Canvas adds the id of one member
        names = [n for n, rows in alike.items() if any(_may_have_id(row, user) for row in rows)]
    else:
        names = [name for name in alike if _as_filed(name) == _as_filed(hand_in.name)]
        names = names or list(alike)
    return Authors(alike[names[0]], names[0]) if len(names) == 1 else None


def _may_have_id(row: Listed, user: str) -> bool:
    return row.person.lms_user_id in ("", user)


def _as_filed(name: str) -> list[str]:
    return _DROPPED.sub("", name).replace("_", " ").split()


def _canvas_names(row: Listed) -> set[str]:
    first, last = row.person.first_name, row.person.last_name
    return {folded(last + first), folded(first + last)}


def _same_name(name: str, row: Listed) -> bool:
    """Either may add to the name: Moodle can put a user name or a group's in front."""
    ours, theirs = (set(words(_DROPPED.sub("", text))) for text in (name, row.person.name))
    hidden = folded(name) in ("", folded(row.label))
    return hidden or (bool(theirs) and (ours <= theirs or theirs <= ours))
