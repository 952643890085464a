"""Recognise functions that plainly only compute, and so have nowhere to keep what they are given.

A check can call those without a fork, which costs far more than most checks. In doubt, say no.
"""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from nncourse.grading import dataflow
from nncourse.grading.dataflow import Statement
from nncourse.notebook import code

_LIBRARY = re.compile(
    r"import (numpy|math)( as \w+)?|from (math|scipy\.special) import (?!.*seterr)[\w, ]+"
)
_CONSTANT = re.compile(r"\w+ = -?[\d.e-]+")
_BUILT_IN = re.compile(
    "abs|all|any|bool|dict|divmod|enumerate|filter|float|int|isinstance|len|list|map|max|min|pow"
    r"|print|range|reversed|round|set|slice|sorted|str|sum|tuple|zip|[A-Z]\w+Error"
)
_LIBRARY_VALUE = re.compile(r"e|pi|inf|nan|newaxis|ndarray|(float|int)\d\d")
_LIBRARY_CALL = re.compile(r"(linalg\.)?(?![gs]et|load|save|test|info|show)\w+|random\.default_rng")
# These lead to frames, and from there to anything.
_INNER_WORKINGS = re.compile(r"_.*|(gi|cr|ag|tb|f)_.*|ctypes|obj")


def only_computes(name: str, program: Sequence[Statement]) -> bool:
    """This holds only if no cell tampers with a library or with the namespace."""
    libraries = frozenset(n for s in program if _LIBRARY.fullmatch(s.text) for n in s.binds)
    waiting, seen = [name, dataflow.ANY_NAME], {name}
    while waiting:
        wanted = waiting.pop()
        setters = [s for s in program if wanted in s.binds]
        if not (setters or wanted == dataflow.ANY_NAME or _BUILT_IN.fullmatch(wanted)):
            return False
        for s in setters:
            if s.kind == "function" and _is_plain_function(s.text, libraries):
                waiting += s.reads - seen
                seen |= s.reads
            elif not (_LIBRARY.fullmatch(s.text) or _CONSTANT.fullmatch(s.text)):
                return False
    return True


@lru_cache(maxsize=4096)
def _is_plain_function(text: str, libraries: frozenset[str]) -> bool:
    tree = code.parse(text)
    if dataflow.can_remember(text):
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Import | ast.ImportFrom | ast.ClassDef | ast.Match):
            return False
        if isinstance(node, ast.Attribute) and (
            not isinstance(node.ctx, ast.Load) or _INNER_WORKINGS.fullmatch(node.attr)
        ):
            return False
    return all(
        (not attributes and use == "call")
        or (_LIBRARY_CALL if use == "call" else _LIBRARY_VALUE).fullmatch(".".join(attributes))
        for root, attributes, use in dataflow.chains(tree)
        if root in libraries
    )
