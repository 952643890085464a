"""Which of a notebook's statements a name depends on, found without running them."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from nncourse.course.assignment import Master, MasterCell
from nncourse.notebook import code
from nncourse.repair.placed import Placed

ANY_NAME = "*"  # bound by `from x import *`, and by a cell that cannot be looked into
_PLAINLY_A_SLIP = 10_000  # a longer cell that does not parse may only be too long to parse
_TIMER = re.compile(r"\A\s*%%(time|capture)( +--?[\w-]+)* *(?=\n)")
Kind = Literal["import", "function", "class", "other"]
Chain = tuple[str, list[str], Literal["store", "call", "read"]]
_KINDS: dict[type, Kind] = {
    ast.Import: "import",
    ast.ImportFrom: "import",
    ast.FunctionDef: "function",
    ast.AsyncFunctionDef: "function",
    ast.ClassDef: "class",
}


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement at the top level of a cell. Its sets cover function bodies too."""

    text: str  # without comments or layout
    kind: Kind
    binds: frozenset[str]
    reads: frozenset[str]
    stores: frozenset[str]  # whose items or attributes it sets
    calls: frozenset[str]  # whose methods it calls
    declared: frozenset[str] = frozenset()  # as `global`, in a function
    cell: Placed | None = None

    @property
    def by_student(self) -> bool:
        return bool(self.cell and self.cell.by_student)


def without_timer(source: str) -> str:
    """`%%time` and `%%capture` only wrap the cell's code."""
    return _TIMER.sub("", source)


@lru_cache(maxsize=1024)
def statements(source: str) -> tuple[Statement, ...]:
    """A cell that is not valid code has none."""
    source = without_timer(source)
    with suppress(RecursionError):
        if len(source) < _PLAINLY_A_SLIP or code.as_python(source) is not None:
            return tuple(
                _describe(node) for node in code.parse(source).body if not _is_remark(node)
            )
    nothing: frozenset[str] = frozenset()
    return (
        Statement(source, "other", frozenset([ANY_NAME]), frozenset(["exec"]), nothing, nothing),
    )


def program(cells: Iterable[Placed]) -> list[Statement]:
    return [replace(s, cell=cell) for cell in cells for s in statements(cell.source)]


def _is_remark(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _describe(node: ast.stmt) -> Statement:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        node.body = [part for part in node.body if not _is_remark(part)] or [ast.Pass()]
    text, kind = ast.unparse(node), _KINDS.get(type(node), "other")
    globally = (part for part in code.nodes(text) if isinstance(part, ast.Global))
    declared = frozenset(name for part in globally for name in part.names)
    binds, reads = code.bound_names(text) | declared, code.read_names(text) | declared
    if kind == "import" and text.endswith(ANY_NAME):
        binds |= {ANY_NAME}
    imported = imported_names(text)
    uses = chains(text)
    stores = frozenset(root for root, _, use in uses if use == "store")
    calls = frozenset(root for root, attributes, use in uses if use == "call" and attributes)
    return Statement(text, kind, binds, reads, stores & (reads | imported), calls & reads, declared)


@lru_cache(maxsize=4096)
def imported_names(text: str) -> frozenset[str]:
    """The names that imports bind anywhere in the code, even inside a function."""
    found = (node for node in code.nodes(text) if isinstance(node, ast.alias))
    return frozenset(alias.asname or alias.name.partition(".")[0] for alias in found)


@lru_cache(maxsize=4096)
def commanded(text: str) -> frozenset[str]:
    """The names that the code calls, or whose methods it calls, only for the effect."""
    results = (node.value for node in code.nodes(text) if isinstance(node, ast.Expr))
    calls = (value.func for value in results if isinstance(value, ast.Call))
    return frozenset(root for call in calls for root, _, _ in _chains(ast.walk(call)))


@lru_cache(maxsize=4096)
def can_remember(text: str) -> bool:
    """Whether this defines a function with a decorator, or a default that could hold something."""
    match code.nodes(text)[0]:
        case ast.Module([ast.FunctionDef(args=args, decorator_list=decorators)]):
            extras = [*decorators, *args.defaults, *args.kw_defaults]
            return not all(node is None or is_immutable(node) for node in extras)
    return False


def is_immutable(value: ast.expr) -> bool:
    """Numbers, text, and tuples of those."""
    parts = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)
    return all(isinstance(node, parts) for node in ast.walk(value))


@lru_cache(maxsize=1024)
def chains(text: str) -> tuple[Chain, ...]:
    """Each whole `name.a[i].b` in the code: its name, its attributes, and what is done to it."""
    return tuple(_chains(code.nodes(text)))


def _chains(nodes: Iterable[ast.AST]) -> Iterator[Chain]:
    inner: set[ast.AST] = set()
    called: set[ast.AST] = set()
    for node in nodes:  # parents come before their children
        if isinstance(node, ast.Call):
            called.add(node.func)
        if node in inner or not isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            continue
        root: ast.expr = node
        attributes: list[str] = []
        while isinstance(root, ast.Attribute | ast.Subscript):
            if isinstance(root, ast.Attribute):
                attributes.append(root.attr)
            inner.add(root := root.value)
        if isinstance(root, ast.Name):
            if isinstance(node.ctx, ast.Load):
                yield root.id, attributes[::-1], "call" if node in called else "read"
            elif root is not node:
                yield root.id, attributes[::-1], "store"


def suppliers(names: Collection[str], among: Sequence[Statement]) -> list[Statement]:
    """The statements that give these names their values, and those that they need in turn.

    An import or a definition stands alone. A variable takes every cell that sets or changes it.
    """
    variables = {name for s in among if s.kind == "other" for name in s.binds}
    setters: dict[str, list[Statement]] = defaultdict(list)
    in_cell: dict[Placed | None, list[Statement]] = defaultdict(list)
    for s in among:
        changed = (s.stores | s.calls) & variables if s.kind == "other" else frozenset()
        for name in s.binds | changed:
            setters[name].append(s)
        if s.cell and s.kind == "other":
            in_cell[s.cell].append(s)
    waiting = [*names, ANY_NAME]
    found: set[Statement] = set()
    while waiting:
        for setter in setters.pop(waiting.pop(), []):
            neighbours = in_cell.pop(setter.cell, []) if setter.kind == "other" else []
            for s in {setter, *neighbours} - found:
                found.add(s)
                waiting += s.reads
    return [s for s in among if s in found]


def definitions(among: Iterable[Statement]) -> dict[str, list[Statement]]:
    """The functions and classes, by name."""
    found = defaultdict(list)
    for s in among:
        for name in s.binds - s.declared if s.kind in ("function", "class") else ():
            found[name].append(s)
    return dict(found)


def set_off_by(start: Iterable[Statement], defined: dict[str, list[Statement]]) -> set[Statement]:
    """The statements whose code may run when these do. Defining a function does not run it."""
    waiting = [s for s in start if s.kind != "function" or s.text.startswith("@")]
    found = set(waiting)
    while waiting:
        called = {s for name in waiting.pop().reads for s in defined.get(name, ())} - found
        found |= called
        waiting += called
    return found


def tested_names(master: Master, test: MasterCell) -> frozenset[str]:
    """The names that a test may look at: its exercise's, and any that it reads or spells out."""
    answers = [cell for cell in master.cells if cell.grade_id == test.exercise and cell.names]
    return _spelled_out(test.source).union(
        *(cell.names | code.defined_names(cell.solution) for cell in answers)
    )


@lru_cache(maxsize=512)
def _spelled_out(source: str) -> frozenset[str]:
    constants = (n.value for n in code.nodes(source) if isinstance(n, ast.Constant))
    return code.read_names(source) | {
        text for text in constants if isinstance(text, str) and text.isidentifier()
    }
