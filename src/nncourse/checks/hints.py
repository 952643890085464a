"""Explain a failure that no listed mistake names, and show the evidence for any failure."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from nncourse.checks.asking import Asker, Call, Remote
from nncourse.checks.edits import Slip, unused_names
from nncourse.checks.failure import STOPPED, SYMPTOMS, WRONG_VALUE, CheckFailed, quoted_line
from nncourse.checks.namespace import Exchange, Link, Message
from nncourse.checks.plain import numbers_in
from nncourse.checks.spelling import spell
from nncourse.checks.work import Work

_LONGEST_CALL = 400
_MOST_NUMBERS_SENT = 12
_REPEATS = 12  # enough that even a toss of a coin is all but sure to show
_DRAWS = re.compile(r"\b(permutation|shuffle|sample|choice|rand[a-z]*)$")
_MOST_RERUNS = 60
_MOST_RERUNS_WITH_MODELS = 6  # each fits some


def call_to_paste(call: Call, in_kernel: bool) -> str:
    """Arguments with no short spelling can be fetched in a kernel, and nowhere else."""

    def other(value: Any) -> str:
        if isinstance(value, ModuleType):
            return {"numpy": "np", "pandas": "pd"}[value.__name__]
        if getattr(np, name := getattr(value, "__name__", ""), None) is value:
            return f"np.{name}"
        raise KeyError

    short = partial(spell, other=other, most=_LONGEST_CALL)
    with suppress(KeyError):
        named = [f"{key}={short(value)}" for key, value in call.kwargs.items()]
        text = f"{call.name}({', '.join([*map(short, call.args), *named])})"
        if len(text) <= _LONGEST_CALL:
            return text
    if not in_kernel or call.kwargs or any(isinstance(argument, Remote) for argument in call.args):
        return ""
    return f"{call.name}(*checks.arguments())"


def point_at_slip(failed: Work, link: Link, passes: Callable[[Link, str], bool], fault: str) -> str:
    """Look for one small edit to the student's code with which the whole check `passes`.

    What is shown comes from the code as it was read before the first input was sent.
    `fault` is the name of the failure.
    """
    call = failed.suspect
    if not call or call.draws or any(isinstance(argument, Remote) for argument in call.args):
        return ""

    def edited(request: Message, call_back: Exchange) -> Message:
        return link(request | {"hint": "edited"}, call_back)

    slips = len(Slip) if fault in SYMPTOMS else list(Slip).index(Slip.MINUS)
    asker = failed.afresh(link)
    due = numbers_in(failed.due)[:_MOST_NUMBERS_SENT].tolist()
    if not due and fault not in SYMPTOMS:  # the cause is told, and a bare rule is easily met
        return ""
    with suppress(CheckFailed, LookupError, SyntaxError, TypeError, ValueError):
        # It has failed with stand-ins too, so the slip is in none of those functions.
        cells = asker.ask("", call.name, hint="cells", slips=slips, spared=failed.offered)
        if fault == STOPPED and not _ends_when_counted("".join(cells)):
            return ""
        if fault == WRONG_VALUE and cells and (note := _chance(cells[0], call, asker)):
            return note
        for _ in range(_MOST_RERUNS_WITH_MODELS if failed.saw_a_model else _MOST_RERUNS):
            found = asker.ask("", call.name, (call.args, call.kwargs), hint="next", due=due)
            if found is None:
                break
            cell = cells[found[0]]
            if passes(edited, cell) and not asker.ask("", call.name, hint="bypasses"):
                which = "your cell" if cell == cells[0] else "an earlier cell"
                return _pointer(cell, which, list(Slip)[found[1]], *found[2:])
        if fault in SYMPTOMS and cells:
            return _shared(cells[0]) or (
                _unused(cells[0], call.name) if fault == WRONG_VALUE else ""
            )
    return ""


def _chance(cell: str, call: Call, asker: Asker) -> str:
    """Where the result is left to chance, an edit could pass by chance too."""
    calls = (node.func for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Call))
    if not (draw := next((f for f in calls if _DRAWS.search(ast.unparse(f))), None)):
        return ""
    results = (asker.ask("", call.name, (call.args, call.kwargs)) for _ in range(_REPEATS))
    if len({numbers_in(result).tobytes() for result in results}) == 1:
        return ""
    line = quoted_line(cell.splitlines()[draw.lineno - 1])
    return f"Your result changes from one call to the next. Look at line {draw.lineno}:{line}"


def _shared(cell: str) -> str:
    for node in ast.walk(ast.parse(cell)):
        match node:
            case ast.Assign(targets=[ast.Name(), ast.Name(), *_], value=ast.List() | ast.Dict()):
                line = quoted_line(cell.splitlines()[node.lineno - 1])
                return f"Note that line {node.lineno} gives several names to one object:{line}"
    return ""


def _unused(cell: str, name: str) -> str:
    functions = [node for node in ast.parse(cell).body if isinstance(node, ast.FunctionDef)]
    unused = [n for function in functions if function.name == name for n in unused_names(function)]
    return f"Note that `{name}` never uses `{unused[0][:40]}`." if unused else ""


def _ends_when_counted(code: str) -> bool:
    """Whether code that never ended has a plain loop, which a limit on steps will end."""
    return "while" in code and not re.search("sleep|except|input", code)


def _pointer(cell: str, which: str, slip: Slip, first: int, start: int, last: int, end: int) -> str:
    line = cell.splitlines()[first - 1]
    part = line.encode()[start : end if first == last else None].decode(errors="replace")
    narrower = f", at `{part[:80]}`" if part != line.strip() else ""
    return (
        f"One small change makes this check pass. Look at line {first:d} of {which}{narrower}: "
        f"{slip.value}{'' if slip.value.endswith('?') else '.'}{quoted_line(line)}"
    )
