"""Tell whose each file is from its name, as Canvas, Moodle or a person would have named it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePosixPath

from nncourse import CourseError
from nncourse.course.submitted import MOST_BYTES
from nncourse.gradebook.receipts import Receipt
from nncourse.lms.download import Entry
from nncourse.lms.people import Person, folded, split_name, words
from nncourse.notebook.saved import looks_like_notebook

_CANVAS = re.compile(
    r"(?:(?P<anon_late>LATE_)?anon_(?P<anon>[A-Za-z0-9]+)|(?P<name>.*?)_(?P<late>LATE_)?"
    r"(?P<user>[1-9]\d*))_(?:(?P<attachment>[1-9]\d{0,19})_(?P<file>.+)|(?:text|link)\.html)"
)
_MOODLE = re.compile(  # the number is a participant's or a group's; the default group has none
    r"(?P<name>.*?)(?:_(?P<number>\d+))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?"
)
NOTEBOOK_SUFFIX = re.compile(r"\.ipynb(\.txt|\.json)?$", re.IGNORECASE)
_DOCUMENTS = {".py", ".pdf", ".html", ".htm", ".doc", ".docx", ".odt", ".rtf"}
_COPY = re.compile(r"(?: ?\((\d{1,3})\)|-Copy(\d{1,3}))$")
_RESUBMISSION = re.compile(r"-(\d{1,2})$")


@dataclass(frozen=True)
class Upload:
    entry: Entry
    name: PurePosixPath  # as the student named it
    attachment: int = 0  # Canvas counts these upwards
    loose: bool = False  # neither in a student's folder nor named by an LMS


@dataclass
class HandIn:
    """One student's part of a download."""

    lms: str  # "canvas", "moodle", or empty
    name: str  # the student's or the group's, as the files spell it
    person: Person
    uploads: list[Upload] = field(default_factory=list)
    late: bool | None = None  # Canvas's verdict

    @property
    def only_documents(self) -> bool:
        return all(_is_document(upload.name) for upload in self.uploads)

    @property
    def loose_documents(self) -> bool:
        """Only their names say that these files are a student's work."""
        return self.only_documents and all(upload.loose for upload in self.uploads)

    @property
    def returned_as(self) -> tuple[str, str]:
        """How feedback's name must begin, and how it will end when the student gets it."""
        if self.lms != "canvas":
            return moodle_prefix(self.name, self.person.alias) if self.lms else "", ".html"
        upload = min(self.uploads, key=lambda upload: upload.name.suffix.lower() != ".ipynb")
        return upload.entry.path.name.removesuffix(upload.name.name), upload.name.suffix.lower()

    @property
    def key(self) -> str:
        return f"{self.lms or 'folder'}:{self.person.alias or self.person.lms_user_id or self.name}"


def version(name: str, resubmissions: bool = True) -> tuple[str, tuple[int, ...]]:
    """A file's name without its suffix and the counters that copies get, and those counters."""
    stem, counters = re.sub(r"\.zip$", "", NOTEBOOK_SUFFIX.sub("", name), flags=re.I), []
    for pattern in (_RESUBMISSION, _COPY) if resubmissions else (_COPY,):
        found = pattern.search(stem)
        counters.append(int(found[found.lastindex or 0]) if found else 0)
        stem = pattern.sub("", stem)
    return stem, tuple(counters)


def _is_notebook_or_zip(path: PurePosixPath) -> bool:
    return bool(NOTEBOOK_SUFFIX.search(path.name)) or path.suffix.lower() == ".zip"


def _is_document(path: PurePosixPath) -> bool:
    """A form that students export a notebook to, though it may as well be a handout or a helper."""
    return path.suffix.lower() in _DOCUMENTS


def as_collected(receipt: Receipt) -> HandIn | None:
    """Whom the download named, for work that is already in submitted/. It has no uploads."""
    lms, _, name = receipt.key.partition(":")
    if lms == "folder":
        return HandIn("", name, _named(name))
    entry = Entry(PurePosixPath(f"{receipt.return_prefix}x"), 0, bytes)
    found = {"moodle": _moodle, "canvas": _canvas}.get(lms, lambda _: None)(entry)
    return found and replace(found, uploads=[])


def sort_by_student(entries: list[Entry], titles: list[str]) -> tuple[list[HandIn], list[Entry]]:
    """Also returns the files that name nobody. `titles` name the assignment and its notebooks."""
    files = [entry for entry in entries if not entry.is_litter]
    work = [entry for entry in files if _is_notebook_or_zip(entry.path)] or files
    for read_name in _moodle, _canvas:
        named = [hand_in for entry in work if (hand_in := read_name(entry))]
        # `ann_2027_10_lab.ipynb` and `bob_2027_10_lab.ipynb` are not both by Canvas's user 2027.
        one_name_each = len({h.key for h in named}) == len({(h.key, h.person) for h in named})
        if named and 2 * len(named) >= len(work) and one_name_each:
            return _grouped(entries, read_name)
    return _grouped(entries, _plain(files, titles))


def _grouped(
    entries: list[Entry], read_name: Callable[[Entry], HandIn | None]
) -> tuple[list[HandIn], list[Entry]]:
    hand_ins: dict[str, HandIn] = {}
    strays = []
    for entry in entries:
        if entry.is_litter or not (found := read_name(entry)):
            strays.append(entry)
            continue
        uploads = hand_ins[found.key].uploads if found.key in hand_ins else []
        newest = not uploads or found.uploads[0].attachment > uploads[0].attachment
        uploads.insert(0 if newest else len(uploads), found.uploads[0])
        if newest:
            hand_ins[found.key] = replace(found, uploads=uploads)
    return list(hand_ins.values()), strays


def _canvas(entry: Entry) -> HandIn | None:
    if not (found := _CANVAS.fullmatch(entry.path.name)):
        return None
    person = Person(
        last_name=found["name"] or "",
        lms_user_id=found["user"] or "",
        alias=f"anon-{found['anon']}" if found["anon"] else "",
    )
    name = PurePosixPath(found["file"] or entry.path.name)
    upload = Upload(entry, name, int(found["attachment"] or 0))
    late = bool(found["late"] or found["anon_late"])
    return HandIn("canvas", person.last_name, person, [upload], late)


def _moodle(entry: Entry) -> HandIn | None:
    for depth, part in enumerate(entry.path.parts):
        if found := _MOODLE.fullmatch(part):
            person = Person(*split_name(found["name"]), alias=found["number"] or "")
            name = PurePosixPath(found["file"] or "", *entry.path.parts[depth + 1 :])
            return HandIn("moodle", found["name"], person, [Upload(entry, name)])
    return None


def moodle_prefix(name: str, number: str) -> str:
    """Moodle reads only the number, as the second of the parts between underscores."""
    name = re.sub(r"[_/\\]", " ", name).lstrip(".~")
    return "_".join([name, *filter(None, [number]), "assignsubmission_file_"])


def _named(name: str) -> Person:
    email = name if "@" in name else ""
    return Person(*split_name(name.replace("_", " ")), email=email, student_id=name)


def _holds_notebook(entry: Entry) -> bool:
    if _is_notebook_or_zip(entry.path):
        return True
    with suppress(CourseError):
        return entry.size <= MOST_BYTES and looks_like_notebook(entry.path.name, entry.read())
    return False


def _stem(file: str) -> str:
    """`ann` from `ann.ipynb.pdf`, but `jo.ann` whole."""
    path = PurePosixPath(file)
    known = _is_document(path) or path.suffix.lower() in (".txt", ".json")
    return re.sub(r"(?i)\.ipynb\b.*", "", path.stem if known else file)


def _plain(files: list[Entry], titles: list[str]) -> Callable[[Entry], HandIn | None]:
    """A folder for each student, or files named after them, perhaps all within one folder."""
    spellings = {folded(title) for title in titles} | {
        folded(t).lstrip("0123456789") for t in titles
    }
    longest_first = sorted(filter(None, spellings), key=len, reverse=True)
    loosely = "|".join(r"[\W_]?".join(map(re.escape, title)) for title in longest_first)
    title = re.compile(rf"(?<![^\W_])(?:{loosely})(?![^\W_])", re.IGNORECASE)
    ends_in_title = re.compile(f".{title.pattern}$", re.IGNORECASE)
    holds_notebook = cache(_holds_notebook)

    def owners(depth: int, documents: bool = False) -> dict[tuple[str, ...], str]:
        """By the start of the path."""
        folders = {e.path.parts[: depth + 1] for e in files if len(e.path.parts) > depth + 1}
        loose = {
            e.path.parts
            for e in files
            if len(e.path.parts) == depth + 1
            and (documents if _is_document(e.path) else holds_notebook(e))
        }
        names = {start: start[-1] for start in folders} | {file: _stem(file[-1]) for file in loose}
        stems = {start: version(name, resubmissions=False)[0] for start, name in names.items()}
        plain = set(stems.values())
        for start, stem in stems.items():
            # The file `ann-1` is Ann's if there is an `ann`. So is the folder `ann-lab-1`.
            original = version(names[start])[0]
            if (start in loose and original in plain) or ends_in_title.search(original):
                stem = original
            untitled, removed = title.subn(" ", stem)
            stems[start] = untitled.strip(" _-." if removed else " ")
        return stems

    # Documents do not tell the layout: a handout or a helper may lie beside the work.
    depth = 0
    for inner in range(1, 4):
        if len(owners(inner - 1)) != 1:
            break
        if len({name for name in owners(inner).values() if words(name)}) > 1:
            depth = inner
    names = owners(depth, documents=True)

    def read_name(entry: Entry) -> HandIn | None:
        name = names.get(entry.path.parts[: depth + 1], "")
        if not words(name):
            return None
        inside = PurePosixPath(*entry.path.parts[depth + 1 :] or [entry.path.name])
        upload = Upload(entry, inside, loose=len(entry.path.parts) == depth + 1)
        return HandIn("", name, _named(name), [upload])

    return read_name
