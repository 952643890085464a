"""Write CSV in which no text can be taken for a formula; write and read its numbers."""

import csv
import io
import re
from collections.abc import Iterable

# A lone dash is Moodle's "never", and a negative number is no formula.
_FORMULA = re.compile(r"(?!-[\d.,]*$)\s*[=+\-@]")


def as_csv(rows: Iterable[Iterable[object]], encoding: str = "utf-8-sig") -> bytes:
    """Without the byte-order mark, Excel would misread accents. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode(encoding, errors="replace")


def points(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def read_number(text: str) -> float | None:
    """With a decimal point or comma. `1,000` could be either of two numbers, so it is none."""
    found = re.fullmatch(r"(?![1-9]\d{0,2},\d{3}$)\d{1,9}([.,]\d+)?(E[+-]\d\d)?", text)
    return float(text.replace(",", ".")) if found else None
