"""Recognise functions that plainly have nowhere to keep what they are given.

A check can call those without a fork, which costs far more than most checks. In doubt, say no.
Files, figures and random state are not looked for here: they are undone after every check.
"""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from nncourse.grading import dataflow
from nncourse.grading.dataflow import Statement
from nncourse.notebook import code

_LIBRARY = re.compile(
    r"(collections|copy|functools|itertools|math|numpy|pandas|random|scipy|sklearn|statistics|time"
    r"|warnings)\b.*|matplotlib\.pyplot\b.*"
)
# Calls that change a library's settings, or hand out something that the library keeps.
_LASTING = re.compile(
    r"(.*\.)?(_|[gs]et(?!diff)|load|fetch|test|info|show_|rc|use$|style|switch|register|reset|xkcd"
    r"|io(n|ff)$|(un)?install|colormaps|options|eval|query|read_).*|.*config.*|.*\*"
)
_BUILT_IN = re.compile(
    "abs|all|any|bool|dict|divmod|enumerate|filter|float|frozenset|int|isinstance|iter|len|list|map"
    r"|max|min|next|pow|print|range|reversed|round|set|slice|sorted|str|sum|tuple|zip|hasattr"
    r"|[A-Z]\w+Error"
)
_LIBRARY_VALUE = re.compile(r"e|pi|inf|nan|newaxis|ndarray|[cr]_|[mo]grid|(float|int)\d\d")
_LIBRARY_CALL = re.compile(
    r"((linalg|random|special|add|multiply|maximum|minimum|logaddexp|DataFrame)\.)?\w+"
)
# These lead to frames, and from there to anything.
_INNER_WORKINGS = re.compile(r"_.*|(gi|cr|ag|tb|f)_.*|ctypes|obj|canvas|eval|query")


def only_computes(name: str, program: Sequence[Statement]) -> bool:
    """This holds only if no cell tampers with a library or with the namespace."""
    imports = [s for s in program if s.kind == "import"]
    waiting, seen = [name, dataflow.ANY_NAME], {name}
    while waiting:
        wanted = waiting.pop()
        setters = [s for s in program if wanted in s.binds]
        if not (setters or wanted == dataflow.ANY_NAME or _BUILT_IN.fullmatch(wanted)):
            return False
        for s in setters:
            used = tuple(each.text for each in imports if each.binds & s.reads)
            if s.kind == "function" and _is_plain_function(s.text, used):
                waiting += s.reads - seen
                seen |= s.reads
            elif not (_imports_plainly(s.text) if s.kind == "import" else _is_constant(s.text)):
                return False
    return True


@lru_cache(maxsize=1024)
def _imports_plainly(text: str) -> bool:
    modules = code.imported_modules(text)
    return all(_LIBRARY.fullmatch(name) and not _LASTING.fullmatch(name) for name in modules)


@lru_cache(maxsize=1024)
def _is_constant(text: str) -> bool:
    match code.parse(text).body:
        case [ast.Assign(value=value)]:
            return dataflow.is_immutable(value)
    return False


@lru_cache(maxsize=4096)
def _is_plain_function(text: str, imports: tuple[str, ...]) -> bool:
    if dataflow.can_remember(text) or not _imports_plainly(text):
        return False
    for node in code.nodes(text):
        if isinstance(node, ast.Global | ast.ClassDef | ast.Match):
            return False
        if isinstance(node, ast.Attribute) and (
            not isinstance(node.ctx, ast.Load) or _INNER_WORKINGS.fullmatch(node.attr)
        ):
            return False
    libraries = frozenset().union(*map(dataflow.imported_names, (text, *imports)))
    members = {  # these could be tables, whose methods change them
        alias.asname or alias.name
        for each in (text, *imports)
        for node in code.nodes(each)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.name != "pyplot"
    }
    return all(
        _is_plain_use(".".join(attributes), use) and not (attributes and root in members)
        for root, attributes, use in dataflow.chains(text)
        if root in libraries
    )


def _is_plain_use(path: str, use: str) -> bool:
    if use == "call":
        return not path or bool(_LIBRARY_CALL.fullmatch(path) and not _LASTING.fullmatch(path))
    return use == "read" and bool(_LIBRARY_VALUE.fullmatch(path))
