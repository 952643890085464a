"""Decide what becomes of each file that one student handed in."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.submitted import EXCHANGE_FILES, MOST_BYTES, MOST_FILES
from nncourse.files import Files
from nncourse.lms.download import Allowance, zip_entries
from nncourse.lms.naming import NOTEBOOK_SUFFIX, Upload, version
from nncourse.notebook.saved import Unreadable, looks_like_notebook, read_cells
from nncourse.repair.rebuild import find_and_repair

OWN_ZIPS = Allowance(megabytes=1024, files=50_000)  # all of one student's together
MOST_ZIP_DEPTH = 3
MOST_PATH_BYTES = 200
LITTER = "It was left behind by an operating system or a tool."
_RIVALS = (
    "It is one of several. The grader takes the fullest, and asks you if their answers differ."
)


@dataclass
class Fate:
    file: str  # its place in the download
    outcome: Literal["graded", "superseded", "set aside"]
    reason: str = ""
    needs_person: bool = False


@dataclass(frozen=True)
class _File:
    upload: Upload
    within: str = ""  # the name of the student's own zip
    content: bytes = b""
    master: str = ""  # which of the assignment's notebooks it is
    worked_on: bool = False
    damaged: bool = False

    @property
    def place(self) -> str:
        return str(self.upload.entry.path)

    @property
    def is_notebook(self) -> bool:
        return bool(self.master or NOTEBOOK_SUFFIX.search(self.upload.name.name))

    @property
    def version(self) -> tuple[str, tuple[object, ...]]:
        """Files of one family are versions of each other, and the highest rank is the latest."""
        outer, outer_counters = version(self.within or self.upload.name.name)
        inner, inner_counters = version(self.upload.name.name)
        return f"{outer}/{inner}", (self.upload.attachment, outer_counters, inner_counters)


class Unpacked:
    """The files for one student's folder in submitted/, and the fate of every upload."""

    def __init__(self, uploads: list[Upload], assignment: Assignment) -> None:
        self.files: Files = {}
        self.fates: list[Fate] = []
        self._assignment = assignment
        self._zipped_bytes = self._zipped_files = 0
        self._taken: set[PurePosixPath] = set()
        self._folders: set[PurePosixPath] = set()

        found = list(self._read(list(self._open_zips(list(map(_File, uploads))))))
        self.recognised = any(file.master for file in found)
        # A damaged notebook may be the right one, and the grader will say what is wrong with it.
        self.plausible = self.recognised or any(f.damaged and f.is_notebook for f in found)
        chosen = list(self._choose([file for file in found if file.is_notebook]))
        rivals = Counter(file.master for file in chosen)
        for file in chosen:
            if file.master and rivals[file.master] == 1:  # nbgrader's own tools go by the name
                name = file.upload.name.parent / f"{file.master}.ipynb"
                file = replace(file, upload=replace(file.upload, name=name))
            self._keep(file, Fate(file.place, "graded", _RIVALS if rivals[file.master] > 1 else ""))
        reason = "It is not a notebook. It is kept with the work, which may read it."
        for file in sorted(found, key=lambda file: file.version[1], reverse=True):
            if not file.is_notebook:
                self._keep(file, Fate(file.place, "set aside", reason))

    def _set_aside(self, file: _File, reason: str, needs_person: bool = True) -> None:
        self.fates.append(Fate(file.place, "set aside", reason, needs_person))

    def _open_zips(self, files: list[_File], depth: int = 0) -> Iterator[_File]:
        for file in files:
            if file.upload.name.suffix.lower() != ".zip":
                yield file
            elif depth == MOST_ZIP_DEPTH:
                self._set_aside(file, f"Zips are opened to a depth of {MOST_ZIP_DEPTH}.")
            else:
                try:
                    yield from self._open_zips(self._members(file), depth + 1)
                except CourseError as error:
                    self._set_aside(file, str(error))

    def _members(self, file: _File) -> list[_File]:
        outer = file.upload.entry
        OWN_ZIPS.check("The zip", outer.size, 1)
        entries = zip_entries(io.BytesIO(outer.read()), "It")
        size = self._zipped_bytes + sum(entry.size for entry in entries)
        OWN_ZIPS.check("The zip", size, self._zipped_files + len(entries))
        self._zipped_bytes, self._zipped_files = size, self._zipped_files + len(entries)

        wanted = [entry for entry in entries if not entry.is_litter]
        self.fates += [
            Fate(str(outer.path / e.path), "set aside", LITTER) for e in entries if e.is_litter
        ]
        if not wanted:
            raise CourseError("The zip is empty.")
        self._set_aside(file, "It is a zip; its files are listed separately.", needs_person=False)
        # People zip the folder that holds their work.
        tops = {entry.path.parts[0] if entry.path.parent.name else "" for entry in wanted}
        top = min(tops) if len(tops) == 1 else ""
        return [
            _File(
                replace(
                    file.upload,
                    entry=replace(entry, path=outer.path / entry.path),
                    name=entry.path.relative_to(top),
                ),
                within=file.within or file.upload.name.name,
            )
            for entry in wanted
        ]

    def _read(self, files: list[_File]) -> Iterator[_File]:
        """Notebooks come first, so that the limits fall on the rest."""
        room = MOST_BYTES - 100  # for timestamp.txt
        files.sort(key=lambda file: (not file.is_notebook, file.upload.entry.size))
        for count, file in enumerate(files, 1):
            if file.upload.entry.size > room or count >= MOST_FILES:
                limit = f"A submission may hold {MOST_BYTES // 2**20} MB and {MOST_FILES} files."
                self._set_aside(file, limit, needs_person=file.is_notebook)
                continue
            try:
                content = file.upload.entry.read()
            except CourseError as error:
                self._set_aside(file, str(error))
                continue
            room -= len(content)
            yield _recognised(replace(file, content=content), self._assignment)

    def _choose(self, notebooks: list[_File]) -> Iterator[_File]:
        """Leave out what is plainly not the work. The grader decides among the rest."""
        worked_on = {file.master for file in notebooks if file.worked_on}
        all_found = len(worked_on) == len(self._assignment.notebooks)
        families = defaultdict(list)
        for file in notebooks:
            if all_found and not file.master:
                self._set_aside(file, "It is unreadable, or is not this assignment's notebook.")
            elif file.master in worked_on and not file.worked_on:
                self._set_aside(file, "It is an untouched copy.", needs_person=False)
            else:
                families[file.master, file.version[0]].append(file)
        for family in families.values():
            latest = max(family, key=lambda file: file.version[1])
            for file in family:
                same = file is not latest and file.content == latest.content
                if same or file.version[1] != latest.version[1]:
                    # Only Canvas's numbers are a record of which came later.
                    sure = same or file.upload.attachment < latest.upload.attachment
                    reason = f"{latest.place} is taken to be the later version."
                    self.fates.append(Fate(file.place, "superseded", reason, not sure))
                else:
                    yield file

    def _keep(self, file: _File, fate: Fate) -> None:
        """Store it under a name that any file system takes, and that nothing else has."""
        parts = [
            re.sub(r'[\x00-\x1f\\<>:"|?*]', "_", part).rstrip(". ") or "_"
            for part in file.upload.name.parts or ["_"]
        ]
        if any(part.casefold() in EXCHANGE_FILES for part in parts):
            self._set_aside(file, "nbgrader keeps this name for its own records.", False)
            return
        if file.is_notebook and not parts[-1].endswith(".ipynb"):
            parts[-1] = NOTEBOOK_SUFFIX.sub("", parts[-1]) + ".ipynb"
        name = PurePosixPath(*parts)
        if len(str(name).encode()) > MOST_PATH_BYTES or (file.is_notebook and "feedback" in parts):
            name = PurePosixPath(name.name.encode()[-MOST_PATH_BYTES:].decode(errors="ignore"))
        path, count = name, 1
        while self._clashes(key := PurePosixPath(str(path).casefold())):
            count += 1
            path = PurePosixPath(f"{len(self.files)}-{count}", name)
        self._taken.add(key)
        self._folders.update(key.parents)
        self.files[str(path)] = file.content
        self.fates.append(fate)

    def _clashes(self, key: PurePosixPath) -> bool:
        return key in self._folders or not self._taken.isdisjoint([key, *key.parents])


def _recognised(file: _File, assignment: Assignment) -> _File:
    """Ask the grader which of the assignment's notebooks it would take this for."""
    name = file.upload.name.name
    if not looks_like_notebook(name, file.content):
        return file
    try:
        texts = {cell.source.strip() for cell in read_cells(file.content)} - {""}
    except Unreadable:
        return replace(file, damaged=True)
    repaired = find_and_repair(assignment, {name: file.content})
    for master in assignment.notebooks:
        if (found := repaired[master.name]) and not found.failure:
            worked_on = bool(texts - {cell.released.strip() for cell in master.cells})
            return replace(file, master=master.name, worked_on=worked_on)
    return file
