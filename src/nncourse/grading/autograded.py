"""Write one submission's folder in autograded/."""

import mimetypes
from pathlib import Path, PurePosixPath

from nbgrader.utils import remove

from nncourse.files import PARTIAL_SUFFIX, Files, write_whole
from nncourse.gradebook.records import RECORD_SUFFIX
from nncourse.grading.job import Graded, Job
from nncourse.notebook.saved import looks_like_notebook

# formgrader serves these files from its own origin, where such types could run script.
_ACTIVE_TYPES = ("html", "xml", "javascript")
_LONGEST_NAME = 200


def write_results(folder: Path, job: Job, results: dict[str, Graded], mode: int) -> None:
    """Each file is replaced whole, and the records come last: they say that the job is done."""
    files = _companions(job)
    files |= {
        f"{name}.ipynb": graded.notebook for name, graded in results.items() if graded.notebook
    }
    files |= {name + RECORD_SUFFIX: graded.record.to_json() for name, graded in results.items()}

    others = [master.name for master in job.assignment.notebooks if master.name not in results]
    kept = {*files, *(name + end for name in others for end in (".ipynb", RECORD_SUFFIX))}
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_dir() and not path.is_symlink():
            if not any(path.iterdir()):
                path.rmdir()
        elif path.relative_to(folder).as_posix() not in kept:
            remove(str(path))
    for name, content in files.items():
        write_whole(folder / name, content, mode)


def _companions(job: Job) -> Files:
    """The student's other files, for markers and for nbgrader's exchange."""
    files = {}
    for name, content in job.files.items():
        replaced = name in job.assignment.files and name not in job.not_overwritten
        reserved = any(
            part.endswith((RECORD_SUFFIX, ".ipynb", PARTIAL_SUFFIX)) for part in name.split("/")
        )
        if replaced or reserved or len(name) > _LONGEST_NAME or looks_like_notebook(name, content):
            continue
        kind = mimetypes.guess_type(name)[0] or ""
        active = any(word in kind for word in _ACTIVE_TYPES) and "officedocument" not in kind
        files[f"{name}.txt" if active else name] = content
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents}
    return {name: content for name, content in files.items() if name not in folders}
