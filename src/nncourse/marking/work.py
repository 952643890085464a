"""What a marker is shown of one student's graded notebook."""

import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nh3
from markupsafe import Markup

from nncourse import CourseError
from nncourse.course.assignment import Master, MasterCell
from nncourse.files import EXCHANGE_FILES, digest
from nncourse.gradebook.records import RECORD_SUFFIX, Record
from nncourse.grading.graded_notebook import MARKERS_ONLY
from nncourse.notebook import markup
from nncourse.notebook.outputs import Output, Outputs, as_text

_CELLS_DISCUSSED = 6


@dataclass(frozen=True)
class Text:
    plain: str
    digest: str  # with its pictures, and whatever its spacing


@dataclass(frozen=True)
class _Cell:
    original: MasterCell | None  # None for one that the student added
    is_code: bool
    source: str
    attachments: Mapping[str, object]
    outputs: list[Output]

    def body(self) -> Markup:
        source = self.source
        return code_block(source) if self.is_code else markup.prose(source, self.attachments)

    def output(self) -> Markup:
        shown = [markup.output(output) for output in Outputs(self.outputs).kept]
        return Markup('<div class="output">{}</div>').format(Markup().join(shown)) * bool(shown)

    def plain(self) -> str:
        if self.is_code or not self.source.startswith("<div>"):  # as `inert_markdown` leaves it
            return self.source
        return html.unescape(nh3.clean(self.source.replace("<img", "[picture]<img"), tags=set()))


class Work:
    """Keeps what is small. The notebook is read again for each showing."""

    def __init__(self, folder: Path, master: Master) -> None:
        self._folder, self._master = folder, master
        self._path = folder / f"{master.name}.ipynb"
        self._stamp = self._stamp_now()
        self.record = Record.read(folder, master.name) or Record()

    def is_current(self) -> bool:
        return self._stamp == self._stamp_now()

    @cached_property
    def has_files(self) -> bool:
        """Beside the notebook, so that "see my sketch" is not the same answer twice."""
        names = (path.name for path in self._folder.glob("*") if path.name not in EXCHANGE_FILES)
        return any(not name.endswith((".ipynb", RECORD_SUFFIX)) for name in names)

    @cached_property
    def texts(self) -> dict[str, Text]:
        """Of each answer, by its id."""
        found = {}
        for name, cells in self._answers(self._read()).items():
            parts = [c.source if c.is_code else " ".join(c.source.split()) for c in cells]
            pictures = json.dumps([cell.attachments for cell in cells])
            plain = "\n\n".join(cell.plain() for cell in cells).strip()
            found[name] = Text(plain, digest(*parts, pictures))
        return found

    def show(self, cell: MasterCell, answers: tuple[str, ...]) -> tuple[Markup, Markup]:
        """The answers that `cell` marks, and the output that goes with them."""
        cells = self._read()
        own = self._answers(cells)
        answer = Markup().join(c.body() + c.output() for n in answers for c in own.get(n, []))
        ids = [c.original and c.original.grade_id for c in cells]
        if cell.grade_id not in ids or cell.role == "task" or not answers:
            return answer, _whole(cells)
        at = ids.index(cell.grade_id)
        if cell.role == "test":
            return answer, cells[at].output()
        return answer, Markup().join(c.output() for c in _discussed(cells[:at], cell.section))

    def show_whole(self) -> Markup:
        return _whole(self._read())

    def _stamp_now(self) -> list[tuple[int, int]]:
        paths = self._path, self._folder / (self._master.name + RECORD_SUFFIX)
        return [((s := path.stat()).st_mtime_ns, s.st_ino) for path in paths if path.exists()]

    def _read(self) -> list[_Cell]:
        try:
            stored = json.loads(self._path.read_bytes())["cells"]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError) as error:
            raise CourseError(f"{self._path} is damaged. Regrade it with --force.") from error
        by_id = {cell.grade_id: cell for cell in self._master.cells if cell.grade_id}
        supplied = {c.cell_id or c.source: c for c in self._master.cells if not c.grade_id}
        cells = []
        for cell in stored:
            metadata, source = cell["metadata"], as_text(cell["source"])
            original = by_id.get(metadata.get("nbgrader", {}).get("grade_id"))
            original = original or supplied.get(cell.get("id")) or supplied.get(source)
            if MARKERS_ONLY not in metadata.get("tags", ()):
                is_code, pictures = cell["cell_type"] == "code", cell.get("attachments", {})
                cells.append(_Cell(original, is_code, source, pictures, cell.get("outputs", [])))
        return cells

    @staticmethod
    def _answers(cells: list[_Cell]) -> dict[str, list[_Cell]]:
        """An answer goes on in any cells that the student added under it."""
        found: dict[str, list[_Cell]] = {}
        current: list[_Cell] = []
        for cell in cells:
            if cell.original:
                current = []
                if cell.original.role == "answer":
                    found[cell.original.grade_id] = current
            if cell.source.strip():
                current.append(cell)
        return found


def code_block(source: str) -> Markup:
    return Markup('<pre class="code">{}</pre>').format(markup.code(source))


def _whole(cells: list[_Cell]) -> Markup:
    """Without the code of the tests."""
    return Markup().join(
        c.output() if c.original and c.original.role == "test" else c.body() + c.output()
        for c in cells
    )


def _discussed(above: list[_Cell], section: str) -> list[_Cell]:
    """The outputs above a written answer, nearest first, back to another answer or section."""
    found: list[_Cell] = []
    for cell in reversed(above):
        original = cell.original
        elsewhere = original and (original.manual or original.section != section)
        if found and (elsewhere or len(found) == _CELLS_DISCUSSED):
            break
        if not (original and original.role == "test") and not all(map(_is_remark, cell.outputs)):
            found.append(cell)
    return found


def _is_remark(output: Output) -> bool:
    return bool(re.fullmatch(r"\(Not run when grading.*\)\s*", as_text(output.get("text"))))
