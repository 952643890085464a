"""A made-up class. Its notebooks are built when the demo runs, so that none is installed."""

import copy
import tomllib
import zipfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_solution

from nncourse.authoring.bank import Bank, read_bank
from nncourse.spreadsheet import as_csv

DOWNLOAD, GRADEBOOK = "submissions.zip", "canvas-gradebook.csv"

Answers = dict[str, str]  # the source of each answer cell, by its id

# Model-written answers to the warm-up's question, for whoever runs the demo to mark.
_QUESTION = "tick-meaning"
OWN_WORDS = {
    "Own Words": "It only draws $y = 0.5x + 20$, so hidden tests with another slope will fail it.",
    "Other Words": "The hidden tests try another slope and intercept, and it ignores both.",
    "Too Hopeful": "They keep the marks, because the check gave them a tick.",
    "Very Brief": "It fails.",
    "Just As Brief": "It  fails.",
}


def sample_notebooks(source: Path, release: Path, bank: Path) -> dict[str, NotebookNode | None]:
    """What each student hands in, by a name that says what they did.

    "All Right" copies the source notebook. The others take their code from `bank` and their words
    from the file of that name in written/ beside it, as far as those have any.
    """
    blank = nbformat.read(release, as_version=4)
    solved = _answer_cells(nbformat.read(source, as_version=4))
    right = {name: _as_a_student_would(cell) for name, cell in solved.items()}
    coded = [name for name, cell in solved.items() if cell.cell_type == "code"]
    entries, written = read_bank(bank), bank.parent / "written" / bank.name
    slips = _named_mistakes(entries)
    ways = {n: [right[n], *(e.code for e in entries[n].right)] for n in coded if n in entries}
    ways |= tomllib.loads(written.read_text("utf-8")) if written.is_file() else {}

    def own(student: int) -> Answers:
        """Five students differ somewhere, even where each exercise has only three right ways."""
        turns = enumerate(ways.items())
        return right | {
            name: way[(student + place * (1 + student // len(way))) % len(way)]
            for place, (name, way) in turns
        }

    def notebook(answers: Answers) -> NotebookNode:
        filled = copy.deepcopy(blank)
        for name, cell in _answer_cells(filled).items():
            cell.source = answers.get(name, cell.source)
        return filled

    return {
        "All Right": notebook(right),
        "One Slip": notebook(own(0) | dict(slips[:1])),
        "Two Slips": notebook(own(1) | dict(slips[:2])),
        "Three Slips": notebook(own(2) | dict(slips[:3])),
        "Damaged File": _damage(notebook(own(3))),
        "Kernel Crash": notebook(own(4) | {coded[-1]: "import os\n\nos._exit(1)"}),
        "Half Done": notebook({name: own(5)[name] for name in coded[: len(coded) // 2]}),
        "Left Blank": blank,
        "No Show": None,
    } | {
        name: notebook(right | {_QUESTION: words})
        for name, words in OWN_WORDS.items()
        if _QUESTION in right
    }


def write_canvas_files(
    notebooks: dict[str, NotebookNode | None], file: str, most: float, folder: Path
) -> None:
    """Write the two files that Canvas offers. The folder's name is the assignment's."""
    folder.mkdir(parents=True)
    rows = [["Student", "ID", "Section", folder.name], ["Points Possible", "", "", f"{most:g}"]]
    with zipfile.ZipFile(folder / DOWNLOAD, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, notebook) in enumerate(notebooks.items(), start=101):
            rows.append([f"Sample, {name}", str(number), "Demo", ""])
            if notebook:
                owner = f"sample{name.replace(' ', '').lower()}_{number}_{9000 + number}"
                upload = "Untitled (1).ipynb" if name == "Damaged File" else file
                archive.writestr(f"{owner}_{upload}", nbformat.writes(notebook))
    (folder / GRADEBOOK).write_bytes(as_csv(rows))


def _answer_cells(notebook: NotebookNode) -> dict[str, NotebookNode]:
    return {cell.metadata.nbgrader.grade_id: cell for cell in notebook.cells if is_solution(cell)}


def _as_a_student_would(solution: NotebookNode) -> str:
    """The answer without its markers and marking guide."""
    lines = solution.source.split("**Marking guide.**")[0].splitlines()
    kept = [
        line for line in lines if not line.rstrip().endswith(("BEGIN SOLUTION", "END SOLUTION"))
    ]
    return "\n".join(kept).strip()


def _named_mistakes(bank: Bank) -> list[tuple[str, str]]:
    """(exercise, code) for the first wrong answer to each exercise that the grader can name."""
    named = {name: [e.code for e in entries.wrong if e.mistake] for name, entries in bank.items()}
    return [(name, codes[0]) for name, codes in named.items() if codes]


def _damage(notebook: NotebookNode) -> NotebookNode:
    """Right work that stock nbgrader marks down: a test deleted, and all the metadata lost."""
    notebook.cells.remove(next(c for c in notebook.cells if is_grade(c) and not is_solution(c)))
    for cell in notebook.cells:
        cell.metadata.clear()
    return notebook
