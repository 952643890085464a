"""The course folder and its assignments, and how nncourse plugs into nbgrader's configuration.

Its imports are lazy because workers use this package, and must start without nbgrader.
"""

import functools
import gc
import os
import sysconfig

from traitlets.config import Config
lazy from nbgrader.converters import GenerateAssignment
lazy from nbgrader.preprocessors import SaveCells

lazy from nncourse.course.listing import never_empty

_freeze_once = functools.cache(gc.freeze)


def configure(c: Config) -> None:
    """Make nbgrader's own commands, and formgrader's buttons, use nncourse."""
    # nbgrader's modules are here to stay. Searching them for garbage costs a command half a second.
    _freeze_once()
    c.Autograde.exporter_class = "nncourse.grading.adapter.AutogradeAdapter"
    c.GenerateFeedback.exporter_class = "nncourse.reports.feedback.FeedbackAdapter"
    never_empty(c)
    steps = [
        "nncourse.authoring.release.SaveCellsUntilCollected"
        if step is SaveCells
        else f"{step.__module__}.{step.__name__}"
        for step in GenerateAssignment.preprocessors.default()
    ]
    steps.insert(-2, "nncourse.authoring.release.StudentsCopy")  # before the last checksums
    c.GenerateAssignment.preprocessors = steps
    c.GenerateAssignment.exporter_class = "nncourse.authoring.release.ReleaseExporter"
    c.AssignLatePenalties.plugin_class = "nncourse.gradebook.lateness.PerDayPenalty"
    c.ExportApp.plugin_class = "nncourse.lms.nbgrader_export.SafeCsvExport"
    c.ExchangeFactory.release_feedback = "nncourse.lms.release_feedback.ReleaseToExchangeUsers"

    # nbgrader runs `alembic` by name to create a gradebook, even from an inactive environment.
    scripts, path = sysconfig.get_path("scripts"), os.environ.get("PATH", "")
    if scripts not in path.split(os.pathsep):
        os.environ["PATH"] = path + os.pathsep + scripts
