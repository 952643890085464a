"""Recognise, in running code, a `while` loop that is getting no nearer to its end.

This is no proof, so the mark awaits a person. It only spares the class a wait.
"""

import ast
import time
from collections.abc import Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from nncourse.sandbox.endless import WAYS_OUT, running_statements

_CLOCKS = time.time, time.monotonic, time.perf_counter, time.process_time, time.thread_time
_HARMLESS = (len, abs, *_CLOCKS)
_LEAST_PACE = 0.25  # of the pace before; a loss that levels off falls below it

_Gaps = dict[ast.expr, float]  # how far each way out is from being taken


@dataclass
class _Run:
    """One run of a loop. Holding `identity` keeps its ids from being used again."""

    identity: list[object]
    readings: list[tuple[float, _Gaps]] = field(default_factory=list)


class LoopWatch:
    """Follows the outermost `while` of the student's that is running, in CPU time."""

    def __init__(self, patience: float, horizon: float) -> None:
        """A loop may go on past `patience` seconds if its pace would end it within `horizon`."""
        self._patience, self._horizon = patience, horizon
        self._run = _Run([])

    def stalled_line(self, innermost: FrameType) -> int | None:
        identity: list[object] = []
        for frame, statements in running_statements(innermost):
            for node in statements:
                if isinstance(node, ast.For):  # its next turn starts the loops inside it afresh
                    names = (n.id for n in ast.walk(node.target) if isinstance(n, ast.Name))
                    identity += map(frame.f_locals.get, names)
                elif isinstance(node, ast.While):
                    return self._follow(node, frame, [*identity, frame, node])
        self._run = _Run([])
        return None

    def _follow(self, loop: ast.While, frame: FrameType, identity: list[object]) -> int | None:
        if [*map(id, identity)] != [*map(id, self._run.identity)]:
            self._run = _Run(identity)
        readings, now = self._run.readings, time.process_time()
        if not readings or now - readings[-1][0] >= self._patience / 2:
            readings.append((now, _gaps(loop, frame)))
        if len(readings) < 3:
            return None
        (_, first), (before, second), (now, third) = readings[-3:]
        for way_out in first.keys() & second.keys() & third.keys():
            earlier, later = first[way_out] - second[way_out], second[way_out] - third[way_out]
            in_time = later / (now - before) * self._horizon > third[way_out]
            if in_time and later >= _LEAST_PACE * earlier > 0:
                return None
        return loop.lineno


def _gaps(loop: ast.While, frame: FrameType) -> _Gaps:
    names = frame.f_globals | dict(frame.f_locals)

    def value(node: ast.expr) -> Any:
        for part in ast.walk(node):
            calls = isinstance(part, ast.Call) and value(part.func) not in _HARMLESS
            if calls or isinstance(part, ast.comprehension | ast.Starred):
                raise ValueError("reading it could change something")
        return eval(compile(ast.Expression(node), "<condition>", "eval"), names)

    gaps = {}
    for condition in _conditions(loop):
        with suppress(Exception):
            if isinstance(condition, ast.Compare):
                *_, left, right = condition.left, *condition.comparators
                gap = value(left) - value(right)
            else:
                gap = value(condition)
            gaps[condition] = float(len(gap) if isinstance(gap, Sized) else abs(gap))
    return gaps


def _conditions(loop: ast.While) -> Iterator[ast.expr]:
    """The loop's own, and those of each `if` that could leave it, without `and`, `or` and `not`."""
    ifs = (node for node in ast.walk(loop) if isinstance(node, ast.If))
    leaving = (n for n in ifs if any(isinstance(p, (ast.Break, *WAYS_OUT)) for p in ast.walk(n)))
    waiting = [loop.test, *(node.test for node in leaving)]
    while waiting:
        match waiting.pop():
            case ast.BoolOp(values=parts):
                waiting += parts
            case ast.UnaryOp(ast.Not(), part):
                waiting.append(part)
            case condition:
                yield condition
