"""Decide what becomes of each file that one student handed in."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from nncourse import CourseError
from nncourse.course.assignment import Assignment
from nncourse.course.submitted import MOST_BYTES, MOST_FILES
from nncourse.files import EXCHANGE_FILES, Files
from nncourse.lms.download import Allowance, zip_entries
from nncourse.lms.naming import NOTEBOOK_SUFFIX, Upload, version
from nncourse.repair.choose import Choice, choose, original_name

OWN_ZIPS = Allowance(megabytes=1024, files=50_000)  # all of one student's together
MOST_ZIP_DEPTH = 3
MOST_PATH_BYTES = 200
LITTER = "It was left behind by an operating system or a tool."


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

    @property
    def place(self) -> str:
        return str(self.upload.entry.path)

    @property
    def is_notebook(self) -> bool:
        return bool(NOTEBOOK_SUFFIX.search(self.upload.name.name))

    @property
    def recency(self) -> tuple[object, ...]:
        """A guess at which upload came later. Files sent together get their ids in any order."""
        counters = [
            version(name)[1]
            for name in (self.within or self.upload.name.name, self.upload.name.name)
        ]
        is_backup = "-Copy" in self.upload.name.name  # made by Jupyter's Duplicate
        return not is_backup, counters, self.upload.attachment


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
        found.sort(key=lambda file: file.recency, reverse=True)
        named: dict[str, _File] = {}
        for file in found:  # two uploads may share a name
            name = str(file.upload.name)
            named[f"{len(named)}/{name}" if name in named else name] = file
        choice = choose(assignment, {name: f.content for name, f in named.items()}, list(named))
        self.recognised = bool(choice.chosen)
        # A damaged notebook may be the right one, and the grader will say what is wrong with it.
        self.plausible = self.recognised or bool(choice.damaged)
        self._keep_notebooks(choice, named)
        self._keep_the_rest(choice, named)

    def _keep_notebooks(self, choice: Choice, named: dict[str, _File]) -> None:
        """Other versions stay with the work, so that the grader too has its doubts about them."""
        graded = {notebook: named.pop(found.file) for notebook, found in choice.chosen.items()}
        for notebook, file in graded.items():
            name = file.upload.name
            if not choice.chosen[notebook].exported:  # nbgrader's own tools go by the name
                name = name.parent / f"{notebook}.ipynb"
            self._keep(file, name, Fate(file.place, "graded"))
        for other in choice.passed_over:
            file, chosen = named.pop(other.file), choice.chosen[other.master.name]
            differs = other.adds_to(chosen)
            which = "later" if other.answers == chosen.answers else "fuller"
            reason = f"{graded[other.master.name].place} is taken to be the {which} version."
            fate = Fate(file.place, "superseded", reason, needs_person=differs)
            if other.exported:
                reason = f"It is a script, and {graded[other.master.name].place} is graded instead."
                self._keep(file, file.upload.name, replace(fate, reason=reason))
            elif not other.work:
                self._set_aside(file, "It is an untouched copy.", needs_person=False)
            elif differs:
                self._keep(file, _out_of_the_way(file), fate)
            else:
                self.fates.append(fate)
        all_found = len(graded) == len(self._assignment.notebooks)
        for problem in choice.damaged | choice.foreign:
            file = named.pop(problem)
            reason = "It is unreadable, or is not this assignment's notebook."
            fate = Fate(file.place, "set aside", reason, needs_person=True)
            if not all_found:
                self._keep(file, _as_notebook(file.upload.name), fate)
            elif problem in choice.damaged:
                self._keep(file, _out_of_the_way(file), fate)
            else:
                self.fates.append(fate)

    def _keep_the_rest(self, choice: Choice, named: dict[str, _File]) -> None:
        """Canvas renames a second `helpers.py` to `helpers-1.py`, which no import would find."""
        names = set(named)
        for name, file in named.items():
            reason = "It is not a notebook. It is kept with the work, which may read it."
            original, chosen = original_name(name), choice.chosen.values()
            stored = file.upload.name
            if original not in names and any(found.mentions(original) for found in chosen):
                names.add(original)
                if any(found.mentions(name) for found in chosen):
                    self._keep(file, stored, None)
                stored = PurePosixPath(original)
                reason = f"It is not a notebook. It is kept as {original}, which the work reads."
            self._keep(file, stored, Fate(file.place, "set aside", reason))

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
            yield replace(file, content=content)

    def _keep(self, file: _File, wanted: PurePosixPath, fate: Fate | None) -> None:
        """Store it under a name that any file system takes, and that nothing else has."""
        parts = [
            re.sub(r'[\x00-\x1f\\<>:"|?*]', "_", part).rstrip(". ") or "_"
            for part in wanted.parts or ["_"]
        ]
        if any(part.casefold() in EXCHANGE_FILES for part in parts):
            self._set_aside(file, "nbgrader keeps this name for its own records.", False)
            return
        name = PurePosixPath(*parts)
        ignored = "feedback" in parts and name.suffix == ".ipynb"  # by nbgrader
        if len(str(name).encode()) > MOST_PATH_BYTES or ignored:
            name = PurePosixPath(name.name.encode()[-MOST_PATH_BYTES:].decode(errors="ignore"))
        path, count = name, 1
        while self._clashes(key := PurePosixPath(str(path).casefold())):
            count += 1
            path = PurePosixPath(f"{len(self.files)}-{count}", name)
        self._taken.add(key)
        self._folders.update(key.parents)
        self.files[str(path)] = file.content
        self.fates += [fate] if fate else []

    def _clashes(self, key: PurePosixPath) -> bool:
        return key in self._folders or not self._taken.isdisjoint([key, *key.parents])


def _as_notebook(name: PurePosixPath) -> PurePosixPath:
    return name.parent / (NOTEBOOK_SUFFIX.sub("", name.name) + ".ipynb")


def _out_of_the_way(file: _File) -> PurePosixPath:
    """A name under which the grader reads a notebook, but nbgrader's own tools do not."""
    return PurePosixPath("other-versions", _as_notebook(file.upload.name).name + ".txt")
