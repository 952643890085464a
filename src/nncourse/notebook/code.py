"""What a cell's code defines, reads and imports, found without running it."""

import ast
import re
import symtable
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

lazy from IPython.core.inputtransformer2 import TransformerManager

# Longer cells are still run, but not looked into: parsing takes some 100 times their size.
_LONGEST = 200_000
# IPython reads the whole cell again for each magic in it. This bounds the characters so read.
_MOST_REREAD = 500_000
_MAGIC = re.compile(r"^[ \t]*[%!?]|= *[%!]|\?$", re.MULTILINE)
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_remembered = lru_cache(maxsize=4096)


@_remembered
def as_python(source: str) -> str | None:
    """The cell with IPython's magics spelled out, or None if it is not valid code."""
    if len(source) > _LONGEST:
        return None
    affordable = len(_MAGIC.findall(source)) * len(source) <= _MOST_REREAD
    with warnings.catch_warnings(action="ignore"):
        for spell_out in (False, True) if affordable else (False,):
            try:
                python = TransformerManager().transform_cell(source) if spell_out else source
                compile(python, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                return python
            except Exception:  # IPython raises errors of many kinds on broken code
                continue
    return None


def syntax_error(source: str) -> SyntaxError | None:
    """Why the cell is not valid code, where Python can say."""
    if len(source) > _LONGEST or as_python(source) is not None:
        return None
    # Magics and shell commands are blanked, so that the lines keep their numbers.
    python = re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", source)
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(python, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except _UNPARSABLE as error:
            return error if isinstance(error, SyntaxError) and error.lineno else None
    return None


def parse(source: str) -> ast.Module:
    """The cell's syntax tree, which is empty if the cell is not valid code."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(as_python(source) or "")
        except _UNPARSABLE:  # valid, but nested too deeply to build a tree of
            return ast.Module([], [])


@lru_cache(maxsize=128)
def nodes(source: str) -> tuple[ast.AST, ...]:
    """Every node of `parse`, parents first. They are shared, so none may be changed."""
    return tuple(ast.walk(parse(source)))


@dataclass(frozen=True)
class Statement:
    text: str
    node: ast.stmt


def statements(source: str) -> list[Statement]:
    """The cell's top-level statements, as typed: `ast.unparse` fails on a long expression."""
    lines, found = (as_python(source) or "").encode().splitlines(keepends=True), []
    for node in parse(source).body:
        decorators = getattr(node, "decorator_list", [])
        own = lines[(decorators[0] if decorators else node).lineno - 1 : node.end_lineno]
        if len(own) == 1:
            own = [own[0][node.col_offset : node.end_col_offset]]
        elif own:
            own = [own[0][node.col_offset :], *own[1:-1], own[-1][: node.end_col_offset]]
        found.append(Statement(b"".join(own).decode(errors="replace"), node))
    return found


@_remembered
def _scan(source: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    with warnings.catch_warnings(action="ignore"):
        try:
            top = symtable.symtable(_with_generators(source), "<cell>", "exec")
        except _UNPARSABLE:  # it has no flag for a cell that awaits at its top level
            return frozenset(), frozenset(), frozenset(re.findall(r"\w+", source))
    symbols = top.get_symbols()
    defined = {s.get_name() for s in symbols if s.is_assigned()}
    imported = {s.get_name() for s in symbols if s.is_imported()}
    read = {s.get_name() for s in symbols if s.is_referenced() or s.is_assigned()} - defined
    if any(s.is_assigned() and (s.is_referenced() or not s.is_namespace()) for s in symbols):
        read |= _read_before_set(source, defined)
    scopes = top.get_children()
    while scopes:
        scope = scopes.pop()
        read |= {s.get_name() for s in scope.get_symbols() if s.is_global()} - defined
        scopes += scope.get_children()
    read.discard("__conditional_annotations__")  # the compiler's own
    return frozenset(defined), frozenset(imported), frozenset(read - imported)


def _with_generators(source: str) -> str:
    """`symtable` gives a comprehension's variables to the scope around it."""
    if re.search(r"\bfor\b", source):
        with suppress(RecursionError):
            return ast.unparse(_AsGenerators().visit(parse(source)))
    return as_python(source) or ""


class _AsGenerators(ast.NodeTransformer):
    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> ast.expr:
        self.generic_visit(node)
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return ast.GeneratorExp(ast.Tuple(parts, ast.Load()), node.generators)

    visit_SetComp = visit_DictComp = visit_ListComp


def _read_before_set(source: str, defined: set[str]) -> set[str]:
    """Of the names that a cell sets, those whose earlier value it may use, as in `x = x + 1`."""
    unset, found = set(defined), set()
    for statement in parse(source).body:
        if isinstance(statement, ast.FunctionDef):  # its body runs later, if at all
            unset.discard(statement.name)
            continue
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        if isinstance(statement, ast.For):
            unset -= {n.id for n in ast.walk(statement.target) if isinstance(n, ast.Name)}
        found |= {n.id for n in names if isinstance(n.ctx, ast.Load)} & unset
        found |= {
            node.target.id
            for node in ast.walk(statement)
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name)
        } & unset
        if isinstance(statement, ast.Assign):
            unset -= {n.id for n in names if isinstance(n.ctx, ast.Store)}
    return found


def defined_names(source: str) -> frozenset[str]:
    """Functions, classes and variables that the cell sets at its top level."""
    return _scan(source)[0]


def bound_names(source: str) -> frozenset[str]:
    """The defined names, and the imported ones."""
    return _scan(source)[0] | _scan(source)[1]


@lru_cache(maxsize=256)
def function_names(source: str) -> frozenset[str]:
    """Functions and classes that start a line, found quickly and despite any syntax error."""
    return frozenset(re.findall(r"^(?:def|class|async def) +(\w+)", source, re.MULTILINE))


def read_names(source: str) -> frozenset[str]:
    """Names that the cell needs from other cells, or from Python's built-ins."""
    return _scan(source)[2]


def modules_named(statement: ast.AST) -> list[str]:
    """The dotted names that an import statement asks for; none for other nodes."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module:
        return [f"{statement.module}.{alias.name}" for alias in statement.names]
    return []


@_remembered
def imported_modules(source: str) -> frozenset[str]:
    if "import" not in source:
        return frozenset()
    return frozenset(name for node in nodes(source) for name in modules_named(node))
