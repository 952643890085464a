"""The course that a command is run in."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nncourse.course.folder import Course


def this_course() -> "Course":
    from nncourse.course.folder import Course

    return Course.load(Path.cwd())
