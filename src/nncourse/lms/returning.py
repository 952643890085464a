"""Feedback in the format of the file that was handed in, since Canvas gives it that file's name."""

import io
import re
import textwrap
from collections.abc import Callable

import nbformat
from bs4 import BeautifulSoup, Tag
lazy from matplotlib.backends.backend_pdf import PdfPages
lazy from matplotlib.figure import Figure

from nncourse.files import zipped

_COLUMNS, _LINES = 95, 64  # of 9-point type, on A4 or Letter


def _summary(page: bytes) -> Tag:
    """The marks, reasons and comments, without the copy of the student's own notebook."""
    soup = BeautifulSoup(page, "html.parser")
    for whole_notebook in soup.select("#notebook"):
        whole_notebook.decompose()
    for formula in soup.select("math[alttext]"):  # only a browser shows MathML
        formula.replace_with(f"${formula['alttext']}$")
    return soup.body or soup


def _notebook(page: bytes) -> bytes:
    body = _summary(page)
    for marked in body.select("mark"):  # a tag that Jupyter drops
        marked.name, marked["style"] = "span", "background-color: #ffe9a8; color: #1b1f24"
    # Markdown leaves HTML alone as far as the first blank line or dollar sign.
    source = f"<div>{body.decode_contents()}</div>".replace("\n", "&#10;").replace("$", "&#36;")
    cell = nbformat.v4.new_markdown_cell(source, id="feedback")
    kernel = {"name": "python3", "display_name": "Python 3"}  # or Jupyter asks which to use
    notebook = nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel})
    return str(nbformat.writes(notebook)).encode()


def _text(page: bytes) -> str:
    body = _summary(page)
    for cell in body.select("th"):
        cell.append(": ")
    for block in body.select("p, pre"):
        block.append("\n")
    return re.sub(r"\n{3,}", "\n\n", body.get_text()).strip() + "\n"


def _pdf(page: bytes) -> bytes:
    lines = [
        part for line in _text(page).split("\n") for part in textwrap.wrap(line, _COLUMNS) or [""]
    ]
    written = io.BytesIO()
    with PdfPages(written, metadata={"CreationDate": None}) as document:
        for start in range(0, len(lines), _LINES):
            sheet, text = Figure(figsize=(8.27, 11)), "\n".join(lines[start : start + _LINES])
            sheet.text(0.06, 0.95, text, family="monospace", size=9, va="top", parse_math=False)
            document.savefig(sheet)
    return written.getvalue()


# From a feedback page to a file that opens under each ending.
FORMATS: dict[str, Callable[[bytes], bytes]] = {
    ".ipynb": _notebook,
    ".zip": lambda page: zipped({"feedback.html": page}),
    ".pdf": _pdf,
    **dict.fromkeys((".html", ".htm"), lambda page: page),
    **dict.fromkeys((".py", ".txt", ".json", ".md"), lambda page: _text(page).encode()),
}
