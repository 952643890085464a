"""The student's side of a hint: try small edits to their functions, one at a time.

Work is counted in steps and not in seconds, so the same answer always gets the same hint.
"""

import ast
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from nncourse.checks.edits import Edit, Slip, edits_of
from nncourse.checks.inspecting import Names, cell_of, definition, is_own_function, reached
from nncourse.checks.plain import numbers_in

_MOST_FUNCTIONS = 4
_MOST_NODES = 900  # in one function
_STEPS_IN_ALL = 400_000  # about a second
_STEPS_FOR_ONE_CALL = 30_000

_Line = tuple[str, int]  # a function's name, and a line of its cell


class _TooLong(BaseException):
    """Not an `Exception`, which the student's code might catch."""


class Trials:
    def __init__(self, name: str, names: Names, spared: Collection[str], slips: int) -> None:
        """Only the first `slips` kinds of edit are tried, and none on the `spared` functions."""
        self._names = names
        own = [
            names[n] for n in reached([name], names, spared) if is_own_function(names.get(n), names)
        ]
        trees = [(function, definition(function)) for function in own[:_MOST_FUNCTIONS]]
        self._nodes = {tree: set(ast.walk(tree)) for _, tree in trees if tree}
        self._sizes = {tree: sum(1 for _ in ast.walk(tree)) for tree in self._nodes}
        self._functions = [(f, t) for f, t in trees if t and self._sizes[t] <= _MOST_NODES]
        self.cells = [cell_of(function) for function, _ in self._functions]
        self._untried = self._edits(list(Slip)[:slips])
        self._lines: set[_Line] = set()  # those that have run since the edit was made
        self._own_lines: set[_Line] = set()  # those that the failed call ran
        self._place = range(0)
        self._applied: tuple[FunctionType, CodeType] | None = None
        self._steps_left, self._most_steps = _STEPS_IN_ALL, 0

    def _edits(self, slips: list[Slip]) -> Iterator[tuple[int, Edit]]:
        edits = [
            (n, edit)
            for n, (_, tree) in enumerate(self._functions)
            for edit in edits_of(tree, slips, {line for _, line in self._own_lines})
        ]
        yield from sorted(edits, key=lambda entry: slips.index(entry[1].slip))

    def next_hopeful(self, call: Callable[[], object], due: list[float]) -> list[int] | None:
        """Apply the next edit whose result holds all the numbers that are due, and say where."""
        self._applied = None
        if not self._most_steps:
            self._measure(call)
        for number, edit in self._untried:
            if self._steps_left <= 0:
                break
            with suppress(Exception, SystemExit):
                self._apply(number, edit)
                with self.edited(), np.errstate(**self._floats):
                    result = call()
                if _holds(numbers_in(result), due):
                    place = edit.place
                    span = place.lineno, place.col_offset, place.end_lineno, place.end_col_offset
                    return [number, list(Slip).index(edit.slip), *(n or 0 for n in span)]
        self._applied = None
        return None

    def bypasses_code(self) -> bool:
        """An edit that makes the check pass by never reaching some lines has hit on no cause."""
        return any(line not in self._place for _, line in self._own_lines - self._lines)

    def _measure(self, call: Callable[[], object]) -> None:
        """Learn from the unedited code what to allow its edited copies."""
        self._most_steps, before = _STEPS_FOR_ONE_CALL, self._steps_left
        warned: list[object] = []
        noting = np.errstate(divide="call", invalid="call", call=lambda *_: warned.append(True))
        with suppress(Exception), self.edited(), noting:
            call()
        used, self._own_lines = before - self._steps_left, set(self._lines)
        self._most_steps = 3000 if used >= _STEPS_FOR_ONE_CALL else 3 * used + 1000
        # LAPACK prints complaints about NaN straight to the screen, so none may get that far.
        self._floats: dict[str, Any] = {} if warned else {"divide": "raise", "invalid": "raise"}

    def _apply(self, number: int, edit: Edit) -> None:
        function, tree = self._functions[number]
        self._lines, self._place = set(), range(edit.place.lineno, (edit.place.end_lineno or 0) + 1)
        original = getattr(edit.owner, edit.field)
        setattr(edit.owner, edit.field, _located(edit.make(), self._nodes[tree]))
        try:
            self._steps_left -= self._sizes[tree]  # compiling takes about a step for each node
            module = compile(ast.Module([tree], []), "<edited>", "exec", dont_inherit=True)
        finally:
            setattr(edit.owner, edit.field, original)
        codes = (item for item in module.co_consts if isinstance(item, CodeType))
        self._applied = function, next(code for code in codes if code.co_name == tree.name)

    @contextmanager
    def edited(self) -> Iterator[None]:
        """Run with the edit in place. An edit can make a loop endless, so steps are limited."""
        limit = self._steps_left - self._most_steps

        def count(frame: FrameType, event: str, argument: Any) -> Any:
            self._steps_left -= 1
            if frame.f_globals is not self._names:
                return None  # a library that is stopped half-way could be left with other settings
            if self._steps_left < limit:
                raise _TooLong
            if event == "line":
                self._lines.add((frame.f_code.co_name, frame.f_lineno))
            return count

        function, code = self._applied or (None, None)
        tracer, own = sys.gettrace(), function and function.__code__
        try:
            if function and code:
                function.__code__ = code
            sys.settrace(count)
            yield
        except _TooLong:
            raise TimeoutError from None
        finally:
            sys.settrace(tracer)
            if function and own:
                function.__code__ = own


def _located(value: Any, old: set[ast.AST]) -> Any:
    """Give new nodes the line number that `compile` insists on."""
    waiting = list(value) if isinstance(value, list) else [value]
    for node in waiting:
        if node not in old:
            if "lineno" in node._attributes and "lineno" not in vars(node):
                vars(node).update(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)
            waiting += ast.iter_child_nodes(node)
    return value


def _holds(found: np.ndarray, due: list[float]) -> bool:
    return all((abs(found - number) <= 1e-2 * (1 + abs(number))).any() for number in due)
