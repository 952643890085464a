"""The student's side of an explanation: what their code is, and where it went wrong."""

import ast
import difflib
import linecache
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from types import CodeType, FunctionType, TracebackType
from typing import Any

import numpy as np

from nncourse.checks.plain import is_instance

Names = dict[str, Any]

_MAGIC = re.compile(r"^(\s*)[%!].*", re.MULTILINE)


def reached(start: Iterable[str], names: Names, avoided: Collection[str] = ()) -> list[str]:
    """These names, and those that the notebook's functions among them use in turn."""
    found = list(dict.fromkeys(start))
    for name in found:
        if is_own_function(names.get(name), names):
            used = dict.fromkeys(names_in(names[name].__code__))
            found += [other for other in used if other not in found and other not in avoided]
    return found


def is_own_function(value: object, names: Names) -> bool:
    return isinstance(value, FunctionType) and value.__globals__ is names


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def cell_of(function: FunctionType) -> str:
    return "".join(linecache.getlines(function.__code__.co_filename))


def definition(function: FunctionType) -> ast.FunctionDef | None:
    try:
        statements = ast.parse(cell_of(function)).body
    except (SyntaxError, ValueError, RecursionError):
        return None
    for node in statements:
        if isinstance(node, ast.FunctionDef) and node.lineno == function.__code__.co_firstlineno:
            return node
    return None


def why_undefined(name: str, names: Names) -> Names:
    """What the cells run so far show of a function that is missing, or is still its stub."""
    header = re.compile(rf"^ *def +{re.escape(name)}\b", re.MULTILINE)
    inputs = names.get("In")
    cells = [cell for cell in inputs if header.search(str(cell))] if type(inputs) is list else []
    if not cells:
        own = [other for other, value in names.items() if is_own_function(value, names)]
        return {"alike": difflib.get_close_matches(name, own, 1, 0.8)}
    try:
        compile(_MAGIC.sub(r"\1pass", cells[-1]), "<cell>", "exec")
    except SyntaxError as error:
        line = "".join(cells[-1].splitlines()[(error.lineno or 1) - 1 :][:1])
        return {"syntax": error.msg, "number": error.lineno or 1, "line": line.strip()}
    return {"cell_failed": True}


def why_still_a_stub(name: str, line: int, names: Names) -> Names:
    """The function raised `NotImplementedError` at this line. Has its author tried, though?"""
    if "syntax" in (latest := why_undefined(name, names)):
        return latest
    tree = definition(names[name]) if is_own_function(names.get(name), names) else None
    others = [node for node in tree.body if node.lineno != line] if tree else []
    returns = any(isinstance(part, ast.Return) for node in others for part in ast.walk(node))
    marker_gone = bool(tree) and "YOUR CODE HERE" not in cell_of(names[name])
    return {"after_own_code": returns and marker_gone}


def describe_error(error: BaseException, names: Names) -> Names:
    """Say what was raised, and at which of the student's own lines."""
    described: Names = {"raised": type(error).__name__, "message": str(error)[:1000]}
    entry = error.__traceback__
    last: TracebackType | None = None
    innermost = isinstance(error, NotImplementedError | NameError)
    while entry:
        code = entry.tb_frame.f_code
        # Earlier answers have checks of their own, so a line in this one's cell says more.
        if entry.tb_frame.f_globals is names and (
            innermost or not last or code.co_filename == last.tb_frame.f_code.co_filename
        ):
            last = entry
        entry = entry.tb_next
    if last is None:
        return described | {"function": "", "line": ""}
    frame = last.tb_frame
    line = linecache.getline(frame.f_code.co_filename, last.tb_lineno)
    expression = _failing_part(last, line)
    words = dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", expression or line))
    if missing := isinstance(error, NameError) and getattr(error, "name", None):
        known = [*frame.f_locals, *names]
        described["alike"] = difflib.get_close_matches(missing, known, 1, 0.75)
    return described | {
        "function": frame.f_code.co_name,
        "number": last.tb_lineno,
        "line": line.strip(),
        "expression": expression,
        "variables": [[w, _in_brief(frame.f_locals[w])] for w in words if w in frame.f_locals][:6],
    }


def _failing_part(entry: TracebackType, line: str) -> str:
    """Python knows it from 3.11 on."""
    positions: Iterable[Any] = getattr(entry.tb_frame.f_code, "co_positions", tuple)()
    for first, last, start, end in islice(positions, entry.tb_lasti // 2, entry.tb_lasti // 2 + 1):
        if first == last and start is not None:
            return line.encode()[start:end].decode(errors="replace")
    return ""


def _in_brief(value: Any) -> list[int] | str:
    """A shape, or the name of a type. Values could carry a hidden input into the feedback."""
    tables = (is_instance(value, "pandas", kind) for kind in ("DataFrame", "Series"))
    if isinstance(value, np.ndarray) or any(tables):
        return list(np.shape(value))
    return type(value).__name__
