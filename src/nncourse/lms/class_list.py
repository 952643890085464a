"""The ids of everyone who has been on one of the course's rosters."""

from collections.abc import Iterable
from pathlib import Path

from nncourse.course.folder import Course
from nncourse.files import write_whole


def class_list(course: Course) -> set[str]:
    path = _path(course)
    return set(path.read_text("utf-8").splitlines()) if path.exists() else set()


def add_to_class_list(course: Course, students: Iterable[str]) -> None:
    write_whole(_path(course), "\n".join(sorted({*class_list(course), *students})).encode())


def _path(course: Course) -> Path:
    return course.root / ".nncourse" / "class-list.txt"
