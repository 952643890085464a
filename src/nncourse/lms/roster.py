"""Read a list of students: a Canvas gradebook, a Moodle grading worksheet or a plain table."""

from dataclasses import astuple, dataclass, replace
from pathlib import Path

from nncourse import CourseError
from nncourse.lms.moodle import PARTICIPANT, extension, worksheet_columns
from nncourse.lms.people import Person, folded, split_name
from nncourse.tables import Row, Table, read_table

_HEADINGS = {
    "name": ("name", "fullname", "student", "studentname"),
    "first_name": ("firstname", "givenname", "forename", "first"),
    "last_name": ("lastname", "surname", "familyname", "last"),
    "email": ("email", "emailaddress", "mail", "studentemail", "sisloginid"),
    "lms_user_id": ("lmsuserid", "canvasid", "canvasuserid"),
    "student_id": ("id", "studentid", "username", "login", "studentnumber", "idnumber"),
    "time": ("submittedat", "submitted", "handedin", "timestamp", "lastmodifiedsubmission"),
    "group": ("group", "groupname", "team"),
    "section": ("section", "sections", "sectionname", "labsection", "tutorial", "groups"),
}


@dataclass(frozen=True)
class Listed:
    person: Person
    row: int  # among the table's rows
    time: str  # when they handed in, as written; empty if not given
    due: str  # their own deadline in Moodle, likewise
    groups: tuple[str, ...]  # the cells that may hold the name of their group
    label: str  # Moodle's word for a participant, which stands in for a hidden name
    section: str
    group: str  # only where the heading says that it is one


@dataclass(frozen=True)
class Roster:
    path: Path
    lms: str  # "canvas", "moodle", or empty
    table: Table
    columns: dict[str, int]  # by what they hold
    listed: list[Listed]


def read_roster(path: Path) -> Roster:
    table = read_table(path, is_header=_is_header)
    columns = _columns(table.header)
    if _is_canvas(table.header):
        lms, columns["lms_user_id"] = "canvas", columns.pop("student_id")
    elif moodle := worksheet_columns(path, table):
        lms, columns = "moodle", moodle
    elif columns.keys() - {"time", "group", "section"}:
        lms = ""
    else:
        raise CourseError(
            f"{path} is not a Canvas gradebook or a Moodle grading worksheet, and has no column "
            f"headed Name, Last name, Email or ID. It begins: {', '.join(table.header)[:200]}"
        )

    headed_group = "group" in columns and columns["group"] == _columns(table.header).get("group")
    listed: dict[int, Listed] = {}  # by line
    seen: dict[tuple[str, str], tuple[Person, int]] = {}
    for index, (line, row) in enumerate(zip(table.lines, table.rows, strict=True)):
        cells = {field: " ".join(row[column].split()) for field, column in columns.items()}
        person = _person(cells)
        if not folded("".join(astuple(person))):
            continue
        if (lms == "moodle" and not person.alias) or (
            lms == "canvas" and not _on_canvas(person, path, line)
        ):
            continue
        ids = [(f, getattr(person, f)) for f in ("alias", "lms_user_id", "email", "student_id")]
        for key in [(field, value.casefold()) for field, value in ids if value]:
            other, other_line = seen.setdefault(key, (person, line))
            if other != person:
                raise CourseError(f"{path}: rows {other_line} and {line} both have {key[1]!r}.")
            if other_line != line:  # listed twice, say once for each section
                first = listed[other_line]
                both = {*first.section.split(" and "), cells.get("section", "")} - {""}
                listed[other_line] = replace(first, section=" and ".join(sorted(both)))
                break
        else:
            listed[line] = _listed(person, index, cells, headed_group)
    if not listed:
        raise CourseError(f"{path} lists no students.")
    return Roster(path, lms, table, columns, list(listed.values()))


def _columns(header: Row) -> dict[str, int]:
    headings = list(map(folded, header))
    return {
        field: headings.index(name)
        for field, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }


def _is_header(row: Row) -> bool:
    return len(_columns(row)) + ("identifier" in map(folded, row)) > 1


def _listed(person: Person, row: int, cells: dict[str, str], headed_group: bool) -> Listed:
    time = cells.get("time", "")
    return Listed(
        person,
        row,
        time="" if time == "-" else time,
        due=extension(cells.get("status", "")) or cells.get("due", ""),
        groups=tuple(filter(None, {cells.get("group"), cells.get("marker")})),
        label=cells.get("alias", "").removesuffix(person.alias),
        section=cells.get("section", ""),
        group=cells["group"] if headed_group else "",
    )


def _person(cells: dict[str, str]) -> Person:
    first, last = cells.get("first_name", ""), cells.get("last_name", "")
    if not last:
        first, last = split_name(cells.get("name") or first)
    participant = PARTICIPANT.fullmatch(cells.get("alias", ""))
    return Person(
        first,
        last,
        email=cells["email"] if "@" in cells.get("email", "") else "",
        lms_user_id=cells.get("lms_user_id", "").removesuffix(".0"),
        student_id=cells.get("student_id", "").removesuffix(".0"),
        alias=participant[2] if participant else "",
    )


def _on_canvas(person: Person, path: Path, line: int) -> bool:
    """Not the row of points, nor the student whom Canvas adds for teachers to try things as."""
    if person.lms_user_id and not person.lms_user_id.isdecimal():
        raise CourseError(
            f"{path}, row {line}: {person.lms_user_id!r} is not a Canvas ID. A spreadsheet may "
            "have changed it: use the file as it was downloaded."
        )
    return bool(person.lms_user_id) and person.name != "Test Student"


def _is_canvas(header: Row) -> bool:
    headings = set(map(folded, header))
    named = "student" in headings or "LastName" in header
    return named and {"id", "section"} <= headings and len(header) > 3 and "email" not in headings
