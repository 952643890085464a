"""Recognise, in running code, a loop that can never end. In doubt, say no."""

import ast
import linecache
import numbers
import threading
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType

import numpy as np

from nncourse.notebook import code

WAYS_OUT = (ast.Return, ast.Raise, ast.Yield, ast.YieldFrom, ast.Await)


def endless_line(innermost: FrameType) -> int | None:
    """Where a `while` begins that is running, and that only an uncaught error could leave."""
    for frame, statements in running_statements(innermost):
        for node in statements:
            if isinstance(node, ast.Try | ast.TryStar | ast.With):  # an error may be its way out
                return None
            if isinstance(node, ast.While) and not node.orelse and _cannot_end(node, frame):
                return node.lineno
    return None


def running_statements(innermost: FrameType) -> Iterator[tuple[FrameType, list[ast.stmt]]]:
    """Each frame of the notebook's code, with the statements that it is in. Outermost first."""
    for frame, line in reversed(list(traceback.walk_stack(innermost))):
        if frame.f_code.co_filename.startswith("<cell") and line:
            nodes = code.nodes("".join(linecache.getlines(frame.f_code.co_filename)))
            yield frame, _around(nodes, line, frame.f_code.co_name)


def _around(nodes: Iterable[ast.AST], line: int, scope: str) -> list[ast.stmt]:
    found: list[ast.stmt] = []
    name = "<module>"
    for node in nodes:
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                found, name = [], node.name
            found.append(node)
    return found if name == scope else []


def _cannot_end(loop: ast.While, frame: FrameType) -> bool:
    inside = list(ast.walk(loop))
    if any(isinstance(node, WAYS_OUT) for node in inside) or any(map(_breaks, loop.body)):
        return False
    assigned = {n.id for n in inside if isinstance(n, ast.Name) and type(n.ctx) is not ast.Load}
    calls = any(isinstance(node, ast.Call) for part in loop.body for node in ast.walk(part))
    own = set(frame.f_code.co_varnames) - set(frame.f_code.co_cellvars)

    def holds(name: str, kinds: type | tuple[type, ...]) -> bool:
        out_of_reach = name in own or not (calls or threading.active_count() > 1)
        return out_of_reach and name not in assigned and isinstance(frame.f_locals.get(name), kinds)

    def is_fixed(node: ast.expr) -> bool:
        match node:
            case ast.Constant():
                return True
            case ast.Name(name):
                return holds(name, numbers.Number)
            case ast.Call(ast.Name("len"), [ast.Name(name)]):
                return holds(name, (np.ndarray, tuple, str))
            case ast.Compare() | ast.BoolOp() | ast.BinOp() | ast.UnaryOp():
                parts = ast.iter_child_nodes(node)
                return all(is_fixed(part) for part in parts if isinstance(part, ast.expr))
        return False

    condition = compile(ast.Expression(loop.test), "<condition>", "eval")
    return is_fixed(loop.test) and bool(eval(condition, dict(frame.f_locals)))


def _breaks(node: ast.AST) -> bool:
    """Whether it holds a `break` that is not an inner loop's own."""
    parts = node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Break) or any(map(_breaks, parts))
