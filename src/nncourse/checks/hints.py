"""Explain a failure that no listed mistake names, and show the evidence for any failure."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from nncourse.checks.asking import Call, Remote
from nncourse.checks.edits import Slip, unused_names
from nncourse.checks.failure import STOPPED, SYMPTOMS, WRONG_VALUE, CheckFailed, quoted_line
from nncourse.checks.namespace import Exchange, Link, Message
from nncourse.checks.plain import numbers_in
from nncourse.checks.spelling import spell
from nncourse.checks.work import Work

_LONGEST_CALL = 400
_MOST_NUMBERS_SENT = 12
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

    with suppress(KeyError):
        named = [f"{key}={spell(value, other)}" for key, value in call.kwargs.items()]
        text = f"{call.name}({', '.join([*(spell(arg, other) for arg in call.args), *named])})"
        if len(text) <= _LONGEST_CALL:
            return text
    if not in_kernel or call.kwargs or any(isinstance(argument, Remote) for argument in call.args):
        return ""
    return f"{call.name}(*checks.arguments())"


def point_at_slip(failed: Work, link: Link, passes: Callable[[Link], bool], fault: str) -> str:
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
    with suppress(CheckFailed, LookupError, SyntaxError, TypeError, ValueError):
        cells = asker.ask("", call.name, hint="cells", slips=slips)
        if fault == STOPPED and not _ends_when_counted("".join(cells)):
            return ""
        for _ in range(_MOST_RERUNS_WITH_MODELS if failed.saw_a_model else _MOST_RERUNS):
            found = asker.ask("", call.name, (call.args, call.kwargs), hint="next", due=due)
            if found is None:
                break
            if passes(edited) and not asker.ask("", call.name, hint="bypasses"):
                return _pointer(cells[found[0]], list(Slip)[found[1]], *found[2:])
        if fault == WRONG_VALUE and cells:
            return _unused(cells[0], call.name)
    return ""


def _unused(cell: str, name: str) -> str:
    functions = [node for node in ast.parse(cell).body if isinstance(node, ast.FunctionDef)]
    unused = [n for function in functions if function.name == name for n in unused_names(function)]
    return f"Note that `{name}` never uses `{unused[0][:40]}`." if unused else ""


def _ends_when_counted(code: str) -> bool:
    """Whether code that never ended has a plain loop, which a limit on steps will end."""
    return "while" in code and not re.search("sleep|except|input", code)


def _pointer(cell: str, slip: Slip, first: int, start: int, last: int, end: int) -> str:
    line = cell.splitlines()[first - 1]
    part = line.encode()[start : end if first == last else None].decode(errors="replace")
    narrower = f", at `{part[:80]}`" if part != line.strip() else ""
    return (
        f"One small change makes this check pass. Look at line {first:d} of your cell{narrower}: "
        f"{slip.value}{'' if slip.value.endswith('?') else '.'}{quoted_line(line)}"
    )
