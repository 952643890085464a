"""Give an answer the helpers that the student defined only below its test."""

import ast
import builtins
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from nncourse.notebook import code
from nncourse.repair.placed import Placed

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_BINDS_UNSEEN = re.compile(r"import\s+\*|%(run|pylab|store)|\bexec\(|\bglobals\(")


@dataclass
class Helped:
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # by exercise


def bring_up_helpers(cells: list[Placed]) -> Helped:
    """Only definitions are copied up, and no cell moves, so no other result can change."""
    helped, runs = Helped(), [cell for cell in cells if cell.cell_type == "code"]
    scratch = {cell for cell in runs if cell.by_student and cell.role != "answer"}
    if not scratch:
        return helped
    asked = frozenset().union(*(cell.master.names for cell in runs if cell.master))
    setters = Counter(
        name for c in runs if c.role != "test" for name in code.defined_names(c.source)
    )
    known = {*dir(builtins), "display", "get_ipython"}
    for position, cell in enumerate(runs):
        if _binds_unseen(cell.source):
            break
        if cell.master and cell.role == "answer" and cell.by_student:
            below = runs[position + 1 :]
            test = next((i for i, other in enumerate(below) if other.role == "test"), len(below))
            in_time = known.union(*(code.bound_names(c.source) for c in [cell, *below[:test]]))
            late = [other for other in below[test:] if other in scratch]
            due = cell.master.names & code.function_names(cell.master.solution)
            wanted = (code.read_names(cell.source) | due) - in_time
            copied, left = _definitions(wanted, late, in_time)
            names = frozenset().union(*map(code.bound_names, copied))
            if left or names & (asked - due) or any(setters[name] > 1 for name in names):
                helped.doubts[cell.master.exercise] = (
                    f"The answer `{cell.master.grade_id}` needs `{min(left or names)}`, "
                    "which is set only below its test."
                )
            elif copied:
                cells.insert(cells.index(cell), Placed("code", "\n\n".join(copied)))
                known |= names
                helped.notes = ["A definition was copied above the answer that needs it."]
        known |= code.bound_names(cell.source)
    return helped


@lru_cache(maxsize=512)
def _binds_unseen(source: str) -> bool:
    return bool(_BINDS_UNSEEN.search(source))


def _definitions(
    wanted: frozenset[str], cells: list[Placed], known: set[str]
) -> tuple[list[str], set[str]]:
    """The statements that define these names and what those need; and the names set otherwise."""
    statements = [s for cell in cells for s in code.statements(cell.source)] if wanted else []
    setting = defaultdict(list)
    for number, statement in enumerate(statements):
        for name in code.bound_names(statement.text):
            setting[name].append(number)
    chosen: dict[int, str] = {}
    left: set[str] = set()
    waiting, seen = set(wanted), known | wanted
    while waiting:
        for number in setting[name := waiting.pop()]:
            if _is_definition((statement := statements[number]).node):
                chosen[number] = statement.text
                waiting |= code.read_names(statement.text) - seen
                seen |= code.read_names(statement.text)
            else:
                left.add(name)
    return [chosen[number] for number in sorted(chosen)], left


def _is_definition(node: ast.stmt) -> bool:
    match node:
        case ast.Assign([ast.Name()], ast.Constant() | ast.Lambda()):
            return True
    return isinstance(node, _DEFINITIONS)
