"""Tell whose each file is from its name, as Canvas, Moodle or a person would have named it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from nncourse.lms.download import Entry
from nncourse.lms.people import Person, folded, split_name, words

_CANVAS = re.compile(
    r"(?:(?P<anon_late>LATE_)?anon_(?P<anon>[A-Za-z0-9]+)|(?P<name>.*?)_(?P<late>LATE_)?"
    r"(?P<user>[1-9]\d*))_(?:(?P<attachment>[1-9]\d{0,19})_(?P<file>.+)|(?:text|link)\.html)"
)
_MOODLE = re.compile(
    r"(?P<name>.*?)_(?P<participant>\d+)_assignsubmission_[a-z]+(?:_(?P<file>.*))?"
)
NOTEBOOK_SUFFIX = re.compile(r"\.ipynb(\.txt|\.json)?$", re.IGNORECASE)
_COPY = re.compile(r"(?: ?\((\d{1,3})\)|-Copy(\d{1,3}))$")
_RESUBMISSION = re.compile(r"-(\d{1,2})$")


@dataclass(frozen=True)
class Upload:
    entry: Entry
    name: PurePosixPath  # as the student named it
    attachment: int = 0  # Canvas counts these upwards


@dataclass
class HandIn:
    """One student's part of a download."""

    lms: str  # "canvas", "moodle", or empty
    person: Person
    uploads: list[Upload] = field(default_factory=list)
    late: bool | None = None  # Canvas's verdict
    return_prefix: str = ""  # how a file must begin for the LMS to give it to this student

    @property
    def key(self) -> str:
        person = self.person
        return f"{self.lms}:{person.alias or person.lms_user_id or folded(person.name)}"


def version(name: str, resubmissions: bool = True) -> tuple[str, tuple[int, ...]]:
    """A file's name without its suffix and the counters that copies get, and those counters."""
    stem, counters = re.sub(r"\.zip$", "", NOTEBOOK_SUFFIX.sub("", name), flags=re.I), []
    for pattern in (_RESUBMISSION, _COPY) if resubmissions else (_COPY,):
        found = pattern.search(stem)
        counters.append(int(found[found.lastindex or 0]) if found else 0)
        stem = pattern.sub("", stem)
    return stem, tuple(counters)


def is_work(path: PurePosixPath) -> bool:
    return bool(NOTEBOOK_SUFFIX.search(path.name)) or path.suffix.lower() == ".zip"


def sort_by_student(entries: list[Entry], titles: list[str]) -> tuple[list[HandIn], list[Entry]]:
    """Also returns the files that name nobody. `titles` name the assignment and its notebooks."""
    files = [entry for entry in entries if not entry.is_litter]
    work = [entry for entry in files if is_work(entry.path)]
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
    prefix = entry.path.name.removesuffix(found["file"] or entry.path.name)
    upload = Upload(entry, name, int(found["attachment"] or 0))
    return HandIn("canvas", person, [upload], bool(found["late"] or found["anon_late"]), prefix)


def _moodle(entry: Entry) -> HandIn | None:
    for depth, part in enumerate(entry.path.parts):
        if found := _MOODLE.fullmatch(part):
            person = Person(*split_name(found["name"]), alias=found["participant"])
            name = PurePosixPath(found["file"] or "", *entry.path.parts[depth + 1 :])
            prefix = f"{found['name']}_{found['participant']}_assignsubmission_file_"
            return HandIn("moodle", person, [Upload(entry, name)], return_prefix=prefix)
    return None


def _plain(files: list[Entry], titles: list[str]) -> Callable[[Entry], HandIn | None]:
    """A folder for each student, or files named after them, perhaps all within one folder."""
    spellings = {folded(title) for title in titles} | {
        folded(t).lstrip("0123456789") for t in titles
    }
    longest_first = sorted(filter(None, spellings), key=len, reverse=True)
    loosely = "|".join(r"[\W_]?".join(map(re.escape, title)) for title in longest_first)
    title = re.compile(rf"(?<![^\W_])(?:{loosely})(?![^\W_])", re.IGNORECASE)
    ends_in_title = re.compile(f".{title.pattern}$", re.IGNORECASE)

    def owners(depth: int) -> dict[tuple[str, ...], str]:
        """By the start of the path. `ann-1` is Ann's only if there is an `ann`; `ann-lab-1` is."""
        owned = (e.path for e in files if len(e.path.parts) > depth + (not is_work(e.path)))
        starts = {path.parts[: depth + 1] for path in owned}
        stems = {start: version(start[-1], resubmissions=False)[0] for start in starts}
        plain = set(stems.values())
        for start, stem in stems.items():
            original = version(start[-1])[0]
            if original in plain or ends_in_title.search(original):
                stem = original
            stems[start] = title.sub(" ", stem).strip(" _-.")
        return stems

    depth = 0
    for inner in range(1, 4):
        if len(owners(inner - 1)) != 1:
            break
        if len({folded(name) for name in owners(inner).values() if words(name)}) > 1:
            depth = inner
    names = owners(depth)

    def read_name(entry: Entry) -> HandIn | None:
        name = names.get(entry.path.parts[: depth + 1], "")
        if not words(name):
            return None
        email = name if "@" in name else ""
        person = Person(*split_name(name.replace("_", " ")), email=email, student_id=name)
        inside = PurePosixPath(*entry.path.parts[depth + 1 :] or [entry.path.name])
        return HandIn("", person, [Upload(entry, inside)])

    return read_name
