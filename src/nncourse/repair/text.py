"""Compare cells by their text, and name them in notes."""

import ast
import re
from functools import lru_cache

from nncourse.course.assignment import MasterCell
from nncourse.notebook import code
from nncourse.notebook.saved import Cell


@lru_cache(maxsize=1024)
def tidy(source: str) -> str:
    return "\n".join(line.rstrip() for line in source.splitlines() if line.strip())


@lru_cache(maxsize=1024)
def lines_of(source: str) -> frozenset[str]:
    return frozenset(line.strip() for line in tidy(source).splitlines())


def names_in(cell: Cell) -> frozenset[str]:
    """What a cell defines, or meant to define before its syntax error."""
    return code.bound_names(cell.source) or code.function_names(cell.source)


def is_prose(cell: Cell) -> bool:
    """Words for a reader: text, or Python that holds only comments, sentences or bare strings."""
    if cell.cell_type != "code":
        return True
    if code.as_python(cell.source) is None:
        return bool(re.match(r"\s*([^\s=()]+ ){3}", cell.source)) and not names_in(cell)
    return all(_is_string(statement) for statement in code.parse(cell.source).body)


def _is_string(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant(str())):
            return True
        case ast.Expr(ast.Call(ast.Name("print"), [ast.Constant(str(text)), *_])):
            return len(text.split()) > 3
    return False


def describe(cell: MasterCell) -> str:
    kind = {"answer": "the answer", "test": "the test"}.get(cell.role, "the cell")
    opening = tidy(cell.released).partition("\n")[0][:40]
    return f"{kind} `{cell.grade_id}`" if cell.grade_id else f"the cell “{opening}”"
