"""Everyone who has been on one of the course's rosters, and their sections."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from nncourse import CourseError
from nncourse.course.folder import Course
from nncourse.files import write_whole
from nncourse.lms.roster import Listed


class _Places(BaseModel):
    """By student id, as the latest roster to name one had it."""

    sections: dict[str, str] = {}
    groups: dict[str, str] = {}


def class_list(course: Course) -> set[str]:
    path = _path(course)
    return set(path.read_text("utf-8").splitlines()) if path.exists() else set()


def sections(course: Course) -> dict[str, str]:
    """By student id, for those who have one. Groups stand in where no roster had sections."""
    places = _places(course)
    return places.sections or places.groups


def add_to_class_list(course: Course, listed: Mapping[str, Listed]) -> None:
    places = _places(course)
    places.sections |= {student: row.section for student, row in listed.items() if row.section}
    places.groups |= {student: row.group for student, row in listed.items() if row.group}
    write_whole(_path(course), "\n".join(sorted({*class_list(course), *listed})).encode())
    write_whole(_path(course, "sections.json"), places.model_dump_json(indent=1).encode())


def _places(course: Course) -> _Places:
    path = _path(course, "sections.json")
    try:
        return _Places.model_validate_json(path.read_bytes()) if path.exists() else _Places()
    except ValidationError as error:
        raise CourseError(f"{path} is damaged. Delete it, and run `nncourse roster`.") from error


def _path(course: Course, name: str = "class-list.txt") -> Path:
    return course.root / ".nncourse" / name
