"""Read a student's folder in submitted/, within limits and without following links out of it."""

import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from nbgrader.utils import is_ignored, parse_utc

from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.files import EXCHANGE_FILES, Files, digest, digest_files

MOST_BYTES = 64 * 2**20
MOST_FILES = 1000
_MOST_DEPTH = 40


@dataclass
class Submitted:
    files: Files = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # a sentence for each
    timestamp: datetime | None = None
    failure: str = ""

    def fingerprint(self, assignment: Assignment) -> str:
        """Changes when the work does, or the tests."""
        return digest(assignment.fingerprint, digest_files(self.files), *self.left_out)


def read_submission(course: Course, student: str, assignment: str) -> Submitted:
    folder = course.submitted(student, assignment)
    submitted = Submitted()
    if folder.is_symlink():
        submitted.failure = "The submission's folder is a link, which is not followed."
        return submitted

    folder, room = folder.resolve(), MOST_BYTES
    paths = _list_files(folder, course.directory.ignore)
    if len(paths) > MOST_FILES:
        submitted.left_out.append(f"Only the first {MOST_FILES} files were used.")
    for path in paths[:MOST_FILES]:
        name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
        try:
            if not path.resolve().is_relative_to(folder):
                reason = "it is a link that leads out of the submission"
            elif not path.is_file():
                reason = "it is not an ordinary file"
            elif (size := path.stat().st_size) > room:
                reason = f"a submission may hold {MOST_BYTES // 2**20} MB"
            else:
                submitted.files[name] = path.read_bytes()
                room -= size
                continue
        except (OSError, RuntimeError) as error:
            reason = f"it cannot be read ({type(error).__name__})"
        submitted.left_out.append(f"{name} was left out: {reason}.")

    if stamp := submitted.files.get("timestamp.txt", b"").decode(errors="replace").strip():
        try:
            submitted.timestamp = parse_utc(stamp)
        except ValueError, OverflowError:
            submitted.failure = f"timestamp.txt holds {stamp[:40]!r}, which is not a time."
    return submitted


def _list_files(folder: Path, ignore: list[str]) -> list[Path]:
    """Notebooks and the exchange's own files come first, so that the limits fall on the rest."""
    paths: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_ignored(f"{parent}/{name}", ignore))
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        paths += [Path(parent, n) for n in names + links if not is_ignored(f"{parent}/{n}", ignore)]
        if len(Path(parent).relative_to(folder).parts) >= _MOST_DEPTH:
            paths += [Path(parent, name) for name in folders if name not in links]  # to be named
            folders.clear()
        if len(paths) > MOST_FILES:
            break
    return sorted(paths, key=lambda p: (p.name not in EXCHANGE_FILES, p.suffix != ".ipynb", p))
