"""Mend the boundaries between cells: join what was split, and part what was merged."""

import re

from nncourse.course.assignment import Master
from nncourse.notebook import code
from nncourse.notebook.saved import MOST_CELLS, Cell
from nncourse.repair.text import names_in, tidy

_MOST_PIECES = 6
_RUNS_A_CHECK = re.compile(r"^checks\.run\([^()\n]*(\([^()\n]*\)[^()\n]*)*\)[ \t]*(#.*)?$", re.M)


def rejoin_split_code(master: Master, cells: list[Cell]) -> bool:
    """A cell split inside a function or a bracket makes sense only as a whole. True if any was."""
    supplied = {tidy(cell.released) for cell in master.cells if cell.role != "answer"}
    start, before = 0, len(cells)
    while start < len(cells):
        head, joined = cells[start], cells[start].source
        start += 1
        if head.cell_type != "code" or head.as_released:
            continue
        for count, piece in enumerate(cells[start : start + _MOST_PIECES], 1):
            ids = {p.grade_id for p in [head, *cells[start : start + count]]} - {""}
            if piece.cell_type != "code" or piece.as_released or len(ids) > 1:
                break
            indented = re.match(r"(\s*#.*\n|\s*\n)*+[ \t]+\S", piece.source)
            if code.as_python(joined) is not None and (not indented or tidy(joined) in supplied):
                break
            joined += "\n" + piece.source
            if code.as_python(joined) is not None:
                head.grade_id, head.source = min(ids, default=""), joined
                del cells[start : start + count]
                start -= 1
                break
    return len(cells) < before


def separate_merged_tests(master: Master, cells: list[Cell]) -> bool:
    """A test that fails above an answer in the same cell would keep the answer from running."""
    ids, texts = {cell.grade_id for cell in cells}, {tidy(cell.source) for cell in cells}
    answer_ids = {cell.grade_id for cell in master.cells if cell.role == "answer"}
    asked = frozenset().union(*(cell.names for cell in master.cells))
    before = len(cells)
    for test in master.cells:
        text = test.released.strip()
        if test.role != "test" or not text or tidy(text) in texts:
            continue
        for place, cell in enumerate(cells):
            if cell.cell_type != "code" or (test.grade_id in ids and cell.grade_id in answer_ids):
                continue
            above, found, below = f"\n{cell.source}\n".partition(f"\n{text}\n")
            rest = f"{above}\n{below}".strip("\n")
            if found and names_in(Cell("code", rest)) & asked:
                cell.source = rest
                cell.grade_id = "" if cell.grade_id == test.grade_id else cell.grade_id
                cells.insert(place + 1, Cell("code", text, test.grade_id))
                break
    return len(cells) > before


def without_checks(source: str) -> str:
    """A student's copy of a check does nothing for their answer, and cannot run in the grader."""
    if "@check" in source:
        for statement in code.statements(source):
            if statement.text.startswith(("@check(", "@checks.")):
                source = source.replace(statement.text, "")
        source = source.replace("from nncourse.checks import check\n", "")
    return _RUNS_A_CHECK.sub("", source)


def cut_into_cells(master: Master, pieces: list[Cell]) -> list[Cell]:
    """Part a script at the instructor's cells, and at each function that is asked for."""
    waiting: dict[tuple[bool, str], list[list[str]]] = {}  # by kind and first line
    for cell in sorted(master.cells, key=lambda c: -len(c.released)):  # one may start another
        is_code, text = cell.cell_type == "code", tidy(cell.released).split("\n")
        if not (is_code and cell.role == "answer"):
            waiting.setdefault((is_code, text[0]), []).append(text)
    asked = {name: cell.grade_id for cell in master.cells for name in cell.names}
    cells = []
    for piece in pieces:
        lines, is_code = piece.source.split("\n"), piece.cell_type == "code"
        filled = [number for number, line in enumerate(lines) if line.strip()]
        tidied = [lines[number].rstrip() for number in filled]
        cuts, place, exercise = {0, len(lines)}, 0, ""
        while place < len(filled):
            for supplied in (same_start := waiting.get((is_code, tidied[place]), [])):
                if end := _end_of(supplied, tidied, place):
                    same_start.remove(supplied)
                    cuts |= {filled[place], filled[end - 1] + 1}
                    place, exercise = end, ""
                    break
            else:
                for name in code.function_names(tidied[place]) & asked.keys() if is_code else ():
                    if exercise not in ("", asked[name]) and not tidied[place - 1].startswith("@"):
                        cuts.add(filled[place])
                    exercise = asked[name]
                place += 1
        ends = sorted(cuts)
        parts = ("\n".join(lines[a:b]).strip("\n") for a, b in zip(ends, ends[1:], strict=False))
        cells += [Cell(piece.cell_type, part) for part in parts if part.strip()]
    return cells if len(cells) <= MOST_CELLS else pieces


def _end_of(wanted: list[str], lines: list[str], start: int) -> int:
    """Where the wanted lines end, if they stand whole at `start`; otherwise 0."""
    end = start + len(wanted)
    if lines[start:end] != wanted:
        return 0
    return 0 if end < len(lines) and lines[end][0].isspace() else end
