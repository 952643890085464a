"""An nbgrader course folder, and how nncourse plugs into nbgrader's configuration."""

import glob
import logging
import os
import sysconfig
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.apps.baseapp import NbGrader
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import SaveCells
from sqlalchemy.exc import OperationalError
from traitlets.config import Config

from nncourse import CourseError


def configure(c: Config) -> None:
    """Make nbgrader's own commands, and formgrader's buttons, use nncourse."""
    c.Autograde.exporter_class = "nncourse.grading.adapter.AutogradeAdapter"
    c.GenerateFeedback.exporter_class = "nncourse.reports.feedback.FeedbackAdapter"
    c.GenerateAssignment.preprocessors = [
        "nncourse.grading.release.SaveCellsUntilCollected"
        if step is SaveCells
        else f"{step.__module__}.{step.__name__}"
        for step in GenerateAssignment.preprocessors.default()
    ] + ["nncourse.grading.release.KeepRunAllGoing"]
    c.AssignLatePenalties.plugin_class = "nncourse.lms.late.PerDayPenalty"
    c.ExportApp.plugin_class = "nncourse.lms.nbgrader_export.SafeCsvExport"

    # nbgrader runs `alembic` by name to create a gradebook, even from an inactive environment.
    scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "")
    if scripts not in path.split(os.pathsep):
        os.environ["PATH"] = path + os.pathsep + scripts


@dataclass(frozen=True)
class Course:
    config: Config
    directory: CourseDirectory
    log: logging.Logger

    @classmethod
    def load(cls, root: Path) -> "Course":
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

    def assignments(self, pattern: str = "*") -> list[str]:
        """The assignments that have a source notebook."""
        names = self._matching(self.source("\0"), pattern)
        return [name for name in names if any(self.source(name).glob("*.ipynb"))]

    def students(self, assignment: str, pattern: str = "*") -> list[str]:
        """The students who have a folder of submitted work."""
        return self._matching(self.submitted("\0", assignment), pattern)

    def graded_students(self, assignment: str, pattern: str = "*") -> list[str]:
        return self._matching(self.autograded("\0", assignment), pattern)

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
