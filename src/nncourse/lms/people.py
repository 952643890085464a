"""Give each person one student id for the whole course, in nbgrader's table of students."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from nbgrader import api
from sqlalchemy import select

from nncourse import CourseError

_USABLE_ID = re.compile(r"\w[\w.@-]{0,59}")


@dataclass(frozen=True)
class Person:
    """What one file or one row says about somebody. Any field may be empty."""

    first_name: str = ""
    last_name: str = ""  # or the whole name, where it comes as one word
    email: str = ""
    lms_user_id: str = ""
    student_id: str = ""  # the instructor's own choice of id
    alias: str = ""  # holds for one assignment: Moodle's participant, Canvas's anonymous id

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


def split_name(name: str) -> tuple[str, str]:
    """(first, last) from `Last, First` or `First Last`."""
    last, comma, first = name.rpartition(",")
    if not comma or folded(first) in ("jr", "sr", "ii", "iii"):
        first, _, after = (last or first).strip().rpartition(" ")
        last = after + name[len(last) :] if comma else after
    return first.strip(), last.strip()


def words(text: str) -> list[str]:
    """Lower case, without accents or punctuation."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in bare)
    return unicodedata.normalize("NFC", "".join(kept)).split()


def folded(text: str) -> str:
    return "".join(words(text))


@dataclass(frozen=True)
class Match:
    student: str
    by_name: bool = False  # nothing but the name links them to a student already known
    namesakes: bool = False  # the name alone could not tell, so they have an id of their own


class Students:
    """The gradebook's students. Changes are saved when the caller commits."""

    def __init__(self, gradebook: api.Gradebook) -> None:
        self._db = gradebook.db
        self._rows: dict[str, api.Student] = {}
        self._index: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for row in self._db.scalars(select(api.Student)):
            self._remember(row)

    def identify(
        self, people: list[Person], earlier: list[str] | None = None, others: Iterable[str] = ()
    ) -> list[Match]:
        """A different student for each person, added if need be, and none of `others`.

        `earlier` is the id, if any, under which each one's work for this assignment is filed.
        """
        found: dict[int, Match] = {}
        taken = set(others)
        earlier = earlier or [""] * len(people)
        in_use = set(earlier)

        def claim(index: int, match: Match) -> None:
            if match.student not in taken:
                found[index] = match
                taken.add(match.student)

        for index, person in enumerate(people):
            if len(students := self._by_id(person)) == 1:
                # A folder may be named like the id that was made up for somebody else.
                someone_elses = min(students) in in_use and min(students) != earlier[index]
                if person.email or person.lms_user_id or not someone_elses:
                    claim(index, Match(min(students)))
        for index, student in enumerate(earlier):
            if index not in found and self._may_be(people[index], student):
                claim(index, Match(student))
        rest = {
            i: self._by_name(person) - taken for i, person in enumerate(people) if i not in found
        }
        wanted = Counter(student for students in rest.values() for student in students)
        names = Counter(folded(person.name) for person in people)
        # Those who bring an id get it before any is made up.
        for index in sorted(rest, key=lambda i: not _USABLE_ID.fullmatch(people[i].student_id)):
            person, students = people[index], rest[index]
            if len(students) == 1 and wanted[min(students)] == 1:
                claim(index, Match(min(students), by_name=True))
            else:
                shared = bool(students or (person.name and names[folded(person.name)] > 1))
                known = person.email or person.lms_user_id or person.student_id
                unsure = bool(students) or (shared and not known)
                claim(index, Match(self._add(person, shared), namesakes=unsure))
        for index, match in found.items():
            self._complete(self._rows[match.student], people[index])
        return [found[index] for index in range(len(people))]

    def find(self, text: str) -> str:
        """The student whom the instructor means by an id, an e-mail address or a name."""
        if text in self._rows:
            return text
        students = self._by_id(Person(email=text, lms_user_id=text))
        students = students or self._by_name(Person(*split_name(text)))
        if len(students) > 1:
            raise CourseError(f"{text!r} could be {' or '.join(sorted(students))}. Give the id.")
        if not students:
            raise CourseError(
                f"No student is known as {text!r}. `nbgrader db student list` shows who is, and "
                "`nncourse roster FILE` adds those who have handed in nothing yet."
            )
        return min(students)

    def knows(self, person: Person) -> bool:
        return bool(self._by_id(person) or self._by_name(person))

    def name(self, student: str) -> str:
        row = self._rows.get(student)
        return Person(row.first_name or "", row.last_name or "").name if row else ""

    def _by_id(self, person: Person) -> set[str]:
        # Case is ignored, unless it is all that tells two students apart.
        namesakes = len(self._index["name", folded(person.student_id)]) > 1
        return (
            self._index["lms_user_id", person.lms_user_id]
            or self._index["email", person.email.casefold()]
            or self._rows.keys() & {person.student_id}
            or (set() if namesakes else self._index["id", person.student_id.casefold()])
        )

    def _by_name(self, person: Person) -> set[str]:
        def alike(row: api.Student) -> bool:
            """Wei Li is not Li Wei, nor Jo Ann Lee Joann Lee. Canvas's `liwei` may be either."""
            name = self.name(row.id)
            if _is_other_id(person.student_id, row.id, name):
                return False
            same = _name_words(person.name) == _name_words(name)
            return same or not (person.first_name and row.first_name)

        names = _spellings(person.first_name, person.last_name)
        students = {student for name in names for student in self._index["name", name]}
        return {s for s in students if self._may_be(person, s) and alike(self._rows[s])}

    def _may_be(self, person: Person, student: str) -> bool:
        row = self._rows.get(student)
        return row is not None and not any(
            ours and theirs and ours.casefold() != theirs.casefold()
            for ours, theirs in ((row.email, person.email), (row.lms_user_id, person.lms_user_id))
        )

    def _add(self, person: Person, shares_name: bool) -> str:
        stem = _as_id(person.name) or _as_id(person.email.partition("@")[0]) or "student"
        if person.student_id:
            usable = _USABLE_ID.fullmatch(person.student_id)
            stem = person.student_id if usable else _as_id(person.student_id) or stem
        elif shares_name or not person.name or self._index["id", stem]:
            mark = person.lms_user_id or person.email.partition("@")[0] or person.alias
            stem = _as_id(f"{stem} {mark}", 120)
        student, count = stem, 1
        while self._index["id", student.casefold()]:
            count += 1
            student = f"{stem}-{count}"
        row = api.Student(id=student)
        self._db.add(row)
        self._remember(row)
        return student

    def _complete(self, row: api.Student, person: Person) -> None:
        if person.name and (not row.last_name or (person.first_name and not row.first_name)):
            row.first_name, row.last_name = person.first_name or None, person.last_name
        row.email = person.email or row.email
        row.lms_user_id = row.lms_user_id or person.lms_user_id or None
        self._remember(row)

    def _remember(self, row: api.Student) -> None:
        self._rows[row.id] = row
        keys = [
            ("id", row.id.casefold()),
            ("lms_user_id", row.lms_user_id),
            ("email", (row.email or "").casefold()),
            *(("name", name) for name in _spellings(row.first_name or "", row.last_name or "")),
        ]
        for kind, value in keys:
            if value:
                self._index[kind, value].add(row.id)


def _name_words(name: str) -> list[str]:
    """Moodle leaves apostrophes out of a file's name."""
    return words(re.sub("['\u2019]", "", name))


def _is_other_id(given: str, student: str, name: str) -> bool:
    """`joann` is not `jo.ann`. It may be `jo-ann`, if that was made up from the name Jo Ann."""
    made_up = student == _as_id(name) and student != name
    alike = given != student and folded(given) == folded(student)
    return alike and not made_up and bool(_USABLE_ID.fullmatch(given))


def _spellings(first: str, last: str) -> set[str]:
    return {folded(first + last), folded(last + first)}


def _as_id(text: str, most_bytes: int = 60) -> str:
    return "-".join(words(text)).encode()[:most_bytes].decode(errors="ignore")
