"""Get `nbgrader autograde` and `generate_feedback` past nbgrader's own list of submissions.

nbgrader lists notebooks with `glob` before it calls nncourse, and stops if it finds none. It
finds none for a PDF, for a notebook in a subfolder, or in a course folder named like `[2027] ML`.
nncourse makes its own list. So these settings aim nbgrader's at a file that always exists, and
`restore` puts the user's settings back before anything is read.
"""

import glob
import os

from nbgrader.coursedir import CourseDirectory
from traitlets import Bunch
from traitlets.config import Application, Config

from nncourse import bundled

# Joined to a folder, an absolute path replaces it.
_ALWAYS_FOUND = glob.escape(str(bundled("source/00-warmup/warmup")))


def never_empty(c: Config) -> None:
    # Nested sections reach only these two commands' own CourseDirectory.
    for command in c.NbGraderApp.AutogradeApp, c.NbGraderApp.GenerateFeedbackApp:
        command.CourseDirectory.directory_structure = os.sep
        command.CourseDirectory.notebook_id = _ALWAYS_FOUND
    # All of formgrader's buttons share one CourseDirectory. It loads the settings on each request.
    if Application.initialized() and (site := getattr(Application.instance(), "web_app", None)):
        formgrader = site.settings.get("nbgrader_formgrader")
        if formgrader and "exporter_class" in formgrader.config.Autograde:
            formgrader.coursedir.observe(_while_on_one_student, "student_id")


def _while_on_one_student(change: Bunch) -> None:
    restore(change.owner, change.owner.config)
    if change.new not in ("*", "."):  # "." stands for the instructor's own notebooks
        change.owner.notebook_id = _ALWAYS_FOUND


def restore(directory: CourseDirectory, config: Config) -> None:
    """`config` is the command's: the directory's own is from before any settings were read."""
    stated = CourseDirectory(config=config)
    if directory.notebook_id == _ALWAYS_FOUND:
        directory.notebook_id = stated.notebook_id
    if directory.directory_structure == os.sep:
        directory.directory_structure = stated.directory_structure
