"""An nbgrader course folder: where its parts are, and its settings."""

import glob
import logging
import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from nbgrader.api import Gradebook
from nbgrader.apps.baseapp import NbGrader
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import OperationalError
from traitlets.config import Config

from nncourse import CourseError
from nncourse.course import configure

_PATIENCE = 2  # seconds to wait for a lock; a marker's save takes less, and a regrade more


@dataclass(frozen=True)
class Course:
    config: Config
    directory: CourseDirectory
    log: logging.Logger

    @classmethod
    def load(cls, root: Path) -> Course:
        """Read a course folder's settings as nbgrader would, on top of `configure`."""
        app = NbGrader(raise_config_file_errors=True)
        configure(app.config)
        app.log.setLevel(logging.ERROR)
        with chdir(root):
            try:
                app.load_config_file()
                directory = CourseDirectory(config=app.config)
                directory.root = os.path.abspath(directory.root)
            except Exception as error:
                raise CourseError(f"nbgrader_config.py cannot be used: {error}") from error
        return cls(app.config, directory, logging.getLogger("nncourse"))

    @property
    def root(self) -> Path:
        return Path(self.directory.root)

    def source(self, assignment: str) -> Path:
        return self._folder(self.directory.source_directory, ".", assignment)

    def release(self, assignment: str) -> Path:
        return self._folder(self.directory.release_directory, ".", assignment)

    def submitted(self, student: str, assignment: str) -> Path:
        return self._folder(self.directory.submitted_directory, student, assignment)

    def autograded(self, student: str, assignment: str) -> Path:
        return self._folder(self.directory.autograded_directory, student, assignment)

    def feedback(self, student: str, assignment: str) -> Path:
        return self._folder(self.directory.feedback_directory, student, assignment)

    def collected(self, assignment: str) -> Path:
        """Where the receipts and superseded work are."""
        return self.root / ".nncourse" / "collected" / assignment

    def assignments(self, pattern: str = "*") -> list[str]:
        """The assignments that have a source notebook."""
        names = self._matching(self.source("\0"), pattern)
        return [name for name in names if any(self.source(name).glob("*.ipynb"))]

    def students(self, assignment: str, pattern: str = "*") -> list[str]:
        """The students who have a folder of submitted work."""
        return self._matching(self.submitted("\0", assignment), pattern)

    def graded_students(self, assignment: str, pattern: str = "*") -> list[str]:
        return self._matching(self.autograded("\0", assignment), pattern)

    @property
    def excluded_students(self) -> frozenset[str]:
        """Those whom nbgrader's `student_id_exclude` leaves out."""
        return frozenset(filter(None, map(str.strip, self.directory.student_id_exclude.split(","))))

    @contextmanager
    def lock(self, assignment: str) -> Iterator[None]:
        """Keep other commands from changing this assignment. The holder may take it again."""
        path = self.root / ".nncourse" / f"{assignment}.lock"
        try:
            held = FileLock(path, timeout=_PATIENCE, is_singleton=True).acquire()
        except Timeout:
            raise CourseError(f"{assignment} is being graded by another command.") from None
        with held:
            yield

    @contextmanager
    def gradebook(self) -> Iterator[Gradebook]:
        try:
            with Gradebook(self.directory.db_url, self.directory.course_id) as gradebook:
                yield gradebook
        except OperationalError as error:
            raise CourseError(f"The gradebook cannot be used: {error.orig}") from error

    def _folder(self, step: str, student: str, assignment: str) -> Path:
        return Path(self.directory.format_path(step, student, assignment))

    @staticmethod
    def _matching(template: Path, pattern: str) -> list[str]:
        """The names matching `pattern` that make `template` a folder, in place of its NUL."""
        before, after = str(template).split("\0")
        found = glob.glob(glob.escape(before) + pattern + glob.escape(after))
        return sorted(p[len(before) : len(p) - len(after)] for p in found if os.path.isdir(p))
