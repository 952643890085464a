"""Which of a notebook's statements a name depends on, found without running them."""

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from nncourse.notebook import code

Kind = Literal["import", "function", "class", "other"]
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
    cell: object = field(default=None)  # the same for the statements of one cell


@lru_cache(maxsize=1024)
def statements(source: str) -> tuple[Statement, ...]:
    """None for a cell that is not valid code, or is too deeply nested to look into."""
    try:
        return tuple(_describe(node) for node in code.parse(source).body)
    except RecursionError:
        return ()


def as_one_cell(found: Iterable[Statement], cell: object = None) -> list[Statement]:
    """Copies that are told apart from equal statements in other cells."""
    cell = cell or object()
    return [replace(statement, cell=cell) for statement in found]


def _describe(node: ast.stmt) -> Statement:
    text = ast.unparse(node)
    binds, reads = set(code.bound_names(text)), code.read_names(text)
    stores, calls = set(), set()
    for root, attributes, use in chains(node):
        if use == "store":
            stores.add(root)
        elif use == "call" and attributes:
            calls.add(root)
    for part in ast.walk(node):
        if isinstance(part, ast.Global):
            binds.update(part.names)
    kind = _KINDS.get(type(node), "other")
    return Statement(text, kind, frozenset(binds), reads, reads & stores, reads & calls)


def chains(tree: ast.AST) -> Iterator[tuple[str, list[str], Literal["store", "call", "read"]]]:
    """Each whole `name.a[i].b` in the tree: its name, its attributes, and what is done to it."""
    inner: set[ast.AST] = set()
    called: set[ast.AST] = set()
    for node in ast.walk(tree):  # parents come before their children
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
    wanted = set(names)
    found: set[Statement] = set()
    while True:
        changed = wanted & variables
        cells = {
            s.cell for s in among if s.kind == "other" and changed & (s.binds | s.stores | s.calls)
        }
        new = {
            s
            for s in among
            if s not in found
            and (s.binds & wanted or s.text.endswith("import *") or s.cell in cells)
        }
        if not new:
            return [s for s in among if s in found]
        found |= new
        wanted.update(*(s.reads for s in new))
