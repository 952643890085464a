"""The grader's settings: `c.Grader.…` in nbgrader_config.py, or `--Grader.…=` as a flag."""

from pathlib import Path

from traitlets import Bool, Float, Integer, TraitError, Unicode, default
from traitlets.config import Configurable

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.folder import Course
from nncourse.grading.job import Job, Method
from nncourse.grading.shared_files import private_paths, shared_files
from nncourse.sandbox.limits import Limits
from nncourse.versions import installed_versions


class Grader(Configurable):
    confine = Bool(
        True, help="False accepts the risk of running students' code on ordinary kernels."
    ).tag(config=True)
    workers = Integer(0, min=0, help="Submissions at once; 0 is one per core.").tag(config=True)
    scheduler = Unicode("", help="The address of a Dask scheduler to grade on.").tag(config=True)
    run_illustrations = Bool(
        False, help="Run cells tagged `illustration` even when nothing uses their results."
    ).tag(config=True)
    seed = Integer(0, help="Another value gives the checks other random inputs.").tag(config=True)
    hints = Bool(True, help="Look for the line at fault in a wrong answer.").tag(config=True)

    cell_seconds = Float(min=0.1, help="Time for one cell.").tag(config=True)
    call_seconds = Float(3, min=0.1, help="The least time for a call by a check.").tag(config=True)
    notebook_seconds = Float(min=0.1, help="Time for one notebook.").tag(config=True)
    memory_mb = Integer(2048, min=64, help="Memory, on top of the libraries.").tag(config=True)
    disk_mb = Integer(512, min=1, help="Space for files that a submission writes.").tag(config=True)
    processes = Integer(64, min=1, help="Processes at once.").tag(config=True)

    @default("cell_seconds")
    def _nbgrader_timeout_or_ours(self) -> float:
        for section in "Execute", "ExecutePreprocessor":
            if "timeout" in self.config[section]:
                seconds = float(self.config[section].timeout or -1)
                return seconds if seconds > 0 else 86_400
        return 90

    @default("notebook_seconds")
    def _room_for_several_stops(self) -> float:
        return max(1800, 20 * self.cell_seconds)

    @classmethod
    def of(cls, course: Course, **overrides: object) -> Grader:
        if unknown := overrides.keys() - cls.class_trait_names(config=True):
            raise CourseError(f"c.Grader has no setting {min(unknown)}.")
        try:
            return cls(config=course.config, **overrides)
        except (TraitError, ValueError) as error:
            raise CourseError(f"A setting of c.Grader cannot be used: {error}") from error

    def job(self, course: Course, assignment: Assignment) -> Job:
        """A job for all of the assignment's notebooks, with no files yet."""
        notebooks = tuple(master.name for master in assignment.notebooks)
        kept = self.config.Autograde.get("exclude_overwriting", {}).get(assignment.name, ())
        return Job(
            assignment,
            notebooks,
            {},
            tuple(kept),
            self._method(course),
            shared_files(course, assignment),
        )

    def _method(self, course: Course) -> Method:
        hidden = [course.root, Path.home(), *private_paths(course)]
        return Method(
            limits=Limits(
                self.cell_seconds,
                self.notebook_seconds,
                self.memory_mb,
                self.disk_mb,
                self.processes,
                self.call_seconds,
            ),
            confine=self.confine,
            execute=self.config.Execute.get("enabled", True),
            run_illustrations=self.run_illustrations,
            seed=self.seed,
            hints=self.hints,
            hidden=tuple(map(str, hidden)),
            versions=installed_versions(),
        )
