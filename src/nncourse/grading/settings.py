"""The grader's settings: `c.Grader.…` in nbgrader_config.py, or `--Grader.…=` as a flag."""

from pathlib import Path

from traitlets import Bool, Float, Integer, Unicode, default
from traitlets.config import Configurable

from nncourse.course.folder import Course
from nncourse.grading.job import Method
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
    reuse_fits = Bool(True, help="Fit the tests' own models once per worker.").tag(config=True)

    cell_seconds = Float(min=0.1, help="Time for one cell.").tag(config=True)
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

    def method(self, course: Course) -> Method:
        steps = (course.source, course.release)
        hidden = [course.root, Path.home(), *(step("x").parent for step in steps)]
        return Method(
            limits=Limits(
                self.cell_seconds,
                self.notebook_seconds,
                self.memory_mb,
                self.disk_mb,
                self.processes,
            ),
            confine=self.confine,
            execute=self.config.Execute.get("enabled", True),
            run_illustrations=self.run_illustrations,
            reuse_fits=self.reuse_fits,
            hidden=tuple(map(str, hidden)),
            versions=installed_versions(),
        )
