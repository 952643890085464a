"""The course that a command is run in."""

from pathlib import Path

lazy from nncourse.course.folder import Course


def this_course() -> Course:
    return Course.load(Path.cwd())
