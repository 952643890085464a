"""An auto-graded course on neural-network basics."""

from pathlib import Path


class CourseError(Exception):
    """A problem that the user can mend. The message names the cause and needs no traceback."""


def bundled(relative: str) -> Path:
    """Find a repository file that ships with the package, such as `data/churn.csv`."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "_bundled"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / relative
