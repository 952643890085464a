"""Read a CSV or Excel table as people save them. Every cell comes back as text."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from nncourse import CourseError

MOST_MB = 500  # for a workbook, once unpacked
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it is also found in names and numbers
_SAMPLE_ROWS = 200

Row = list[str]
_Numbered = list[tuple[int, Row]]


@dataclass(frozen=True)
class Table:
    header: Row
    rows: list[Row]  # each as long as the header
    lines: list[int]  # where each row is in the file, from 1, for messages
    separator: str  # empty for a workbook


def read_table(path: Path, is_header: Callable[[Row], bool] | None = None) -> Table:
    """Skips empty rows, empty columns without a heading, and titles above the header.

    The header is the first row that `is_header` accepts, or else the first that spans the table.
    Of several sheets, the fullest visible one is read, among those with such a row if any has.
    A workbook's numbers and times are spelled as in Python; a CSV file's are left as they are.
    """
    try:
        _refuse_if_large(path, path.stat().st_size)
        content = path.read_bytes()
        if content.startswith(_WORKBOOK_STARTS):
            separator, sheets = "", _sheets(path, content)
        else:
            text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
            if "\0" in text:
                raise CourseError(f"{path} is not a table. Save it as CSV (UTF-8) or .xlsx.")
            separator = max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
            sheets = [list(_csv_rows(path, text, separator))]
    except (OSError, CalamineError, zipfile.BadZipFile) as error:
        raise CourseError(f"{path} cannot be read as a table: {error}") from error

    sheets = sorted(filter(None, sheets), key=len, reverse=True)
    if not sheets:
        raise CourseError(f"{path} is empty.")
    known = (
        sheet[start:]
        for sheet in sheets
        for start, (_, row) in enumerate(sheet[:_SAMPLE_ROWS])
        if is_header and is_header(row)
    )
    return _rectangular(path, next(known, []) or _without_titles(sheets[0]), separator)


def _refuse_if_large(path: Path, size: int) -> None:
    if size > MOST_MB * 2**20:
        raise CourseError(f"{path} holds more than {MOST_MB} MB, the limit for a table.")


def _sheets(path: Path, content: bytes) -> list[_Numbered]:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _refuse_if_large(path, sum(member.file_size for member in archive.infolist()))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = []
    for sheet in workbook.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            worksheet = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            cells = worksheet.to_python(skip_empty_area=False)
            rows = (_trimmed([_as_text(cell) for cell in row]) for row in cells)
            sheets.append([(line, row) for line, row in enumerate(rows, 1) if row])
    return sheets


def _as_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _trimmed(row: Row) -> Row:
    row = [cell.strip() for cell in row]
    while row and not row[-1]:
        row.pop()
    return row


def _reader(text: str, separator: str, strict: bool = False) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _regularity(text: str, separator: str) -> float:
    """The share of the first rows that this separator splits into the same number of cells.

    Not their count: a wrong separator makes a row of each line inside a quoted cell.
    """
    try:
        widths = Counter(map(len, islice(_reader(text, separator), _SAMPLE_ROWS)))
    except csv.Error:
        return 0
    best = max((count for width, count in widths.items() if width > 1), default=0)
    return (best or int(separator == ",")) / (widths.total() or 1)


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, Row]]:
    line = 0
    try:
        for line, cells in enumerate(_reader(text, separator, strict=True), 1):
            if row := _trimmed(cells):
                yield line, row
    except csv.Error as error:
        raise CourseError(
            f"{path}, row {line + 1}: a quotation mark is unclosed or out of place."
        ) from error


def _without_titles(rows: _Numbered) -> _Numbered:
    sample = [row for _, row in rows[:_SAMPLE_ROWS]]
    widths = Counter(map(len, sample))
    width = max(widths, key=lambda cells: (widths[cells], cells))
    margin = min(next(i for i, cell in enumerate(row) if cell) for row in sample)
    for start, row in enumerate(sample):
        share = sum(map(bool, row)) / (width - margin)
        if share >= 0.75 or (share > 0.5 and len(row) >= width):
            return rows[start:]
    return rows


def _rectangular(path: Path, numbered: _Numbered, separator: str) -> Table:
    lines, rows = [line for line, _ in numbered], [row for _, row in numbered]
    width = max(map(len, rows))
    if width * len(rows) > MOST_MB * 2**20 // 8:
        raise CourseError(f"{path} has too many cells: {len(rows)} rows of up to {width}.")
    for row in rows:
        row += [""] * (width - len(row))
    used = [column for column in range(width) if any(row[column] for row in rows)]
    if len(used) < width:
        rows = [[row[column] for column in used] for row in rows]
    return Table(rows[0], rows[1:], lines[1:], separator)
