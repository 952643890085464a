"""Write the student's copy of each check, by running its shown cases against a stand-in student.

The check is not copied but traced: each call that it makes on `work` becomes a line whose
arguments are plain values. So no oracle and no code of a mistake can reach the result.
"""

import functools
import json
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any, NoReturn, cast

import numpy as np

from nncourse import CourseError
from nncourse.authoring.script import CannotShow, Public, Script, Symbol
from nncourse.checks.cases import evaluated
from nncourse.checks.cells import Function, releasing
from nncourse.checks.kernel import Kernel
from nncourse.checks.namespace import quiet
from nncourse.checks.running import Check
from nncourse.checks.work import Work
from nncourse.course.assignment import Master
from nncourse.grading.outside import outside_tests

_RUN, _PRIVATE = ".run(", ".private("
# How many items a call gives, for those whose result is unpacked.
_LENGTHS: dict[str, Callable[..., int]] = {
    "parts": lambda *names: len(names),
    "each": int,
    "entries": len,
    "figure": lambda *args, panels=1, **kwargs: panels,
}


def visible_checks(master: Master) -> dict[str, str]:
    """The text to add to the notebook's set-up cell, by that cell's id; empty if none is needed."""
    outside = outside_tests(master)
    cells = [cell for cell in master.cells if cell.grade_id in outside]
    set_up = [cell for cell in cells if _PRIVATE in cell.source]
    traced = [cell for cell in cells if _RUN in cell.released]
    if not traced:
        return {}
    if not set_up:
        raise CourseError(
            f"`{traced[0].grade_id}` calls `checks.run`, so {master.name} needs a set-up cell "
            "with `checks.private()`, as in the warm-up."
        )
    tracer, names = _Tracer(), {"__name__": "__main__"}
    token = releasing.set(tracer)
    try:
        for cell in cells:
            try:
                with quiet():
                    for statement in outside[cell.grade_id].support:
                        with suppress(Exception):  # it needs an answer
                            exec(statement, names)
                    if cell in set_up or cell in traced:
                        tracer.cell = cell.source
                        exec(compile(cell.source, cell.grade_id, "exec"), names)
            except Exception as error:
                kind = "" if isinstance(error, CannotShow) else f"{type(error).__name__}: "
                raise CourseError(
                    f"The visible part of the test `{cell.grade_id}` cannot be written: "
                    f"{kind}{error}."
                ) from error
    finally:
        releasing.reset(token)
    reminders = "\n".join(
        f"checks.written({_quoted(cell.title or cell.grade_id)}, {cell.points:g})"
        for cell in master.cells
        if cell.manual
    )
    return {set_up[0].grade_id: "\n\n\n".join([*tracer.written.values(), reminders]).strip()}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class _Hidden(Exception):
    """The rest of the check is not for students."""


class _Tracer:
    def __init__(self) -> None:
        self.cell = ""
        self.written: dict[str, str] = {}
        self._made_by: dict[int, Callable[[Script], str]] = {}
        self._kept: list[object] = []  # so that their ids stay theirs
        self._script = Script(self._made_by)

    def write(self, check: Check) -> None:
        title, test = check.title, check.test
        if title in self.written:
            raise CannotShow(f"another check has the title {title!r}")
        self._script = Script(self._made_by)
        with Kernel.of(test.__globals__).checking(), suppress(_Hidden):
            test(cast(Work, _TracedWork("work", self._script)))
        if not any("work" in line for line in self._script.lines):
            raise CannotShow("it shows no case. Put one before `work.hide()`, or in `shown=`")
        body = textwrap.indent("\n".join(self._script.lines), "    ")
        head = f"@checks.stored({_quoted(title)}, {check.points:g})"
        self.written[title] = f"{head}\ndef _(work):\n{body}"

    def public(self, function: Function) -> Function:
        public = Public(cast(FunctionType, function), self.cell)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            def spell(script: Script) -> str:
                return f"{script.text(call)}({script.arguments(args, kwargs)})"

            if _has_symbol([args, kwargs, call], set()):
                return _Traced(self._script.variable(spell(self._script)), self._script)
            result = function(*args, **kwargs)
            self._remember(result, lambda script: script.variable(spell(script), shared=True))
            return result

        call.__dict__["__public__"] = public
        return cast(Function, call)

    def _remember(self, made: Any, spell: Callable[[Script], str]) -> None:
        """A fitted model has no text of its own, so the student's copy makes it the same way."""
        if isinstance(made, tuple | list):
            for index, item in enumerate(made):
                self._remember(item, functools.partial(_item, spell, index))
        elif hasattr(made, "fit") or callable(made):
            self._kept.append(made)
            self._made_by[id(made)] = spell


def _item(spell: Callable[[Script], str], index: int, script: Script) -> str:
    return f"{spell(script)}[{index}]"


def _has_symbol(value: Any, seen: set[Public]) -> bool:
    if isinstance(value, Symbol):
        return True
    if (public := getattr(value, "__public__", None)) and public not in seen:
        return _has_symbol(public.free_names(), seen | {public})
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list | tuple) and any(_has_symbol(i, seen) for i in items)


class _Traced(Symbol):
    """Whatever is done to it is written down, as long as that needs no value of the student's."""

    def __init__(self, text: str, script: Script) -> None:
        super().__init__(text)
        self._script = script

    def __getattr__(self, name: str) -> _Traced:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "expect_trained_like":
            raise CannotShow("`expect_trained_like` gives the answer away: `work.hide()` first")
        return _Traced(f"{self._text}.{name}", self._script)

    def __getitem__(self, key: Any) -> _Traced:
        return _Traced(f"{self._text}[{self._script.text(key)}]", self._script)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        method = self._text.rpartition(".")[2]
        if method == "reject" and args:
            args = (evaluated(args[0]), *args[1:])
        if kwargs.get("mistakes") and method != "expect_curve":  # there, a function gives heights
            kwargs["mistakes"] = evaluated(kwargs["mistakes"])
        text = f"{self._text}({self._script.arguments(args, kwargs)})"
        result = _Traced(self._script.variable(text), self._script)
        if method in _LENGTHS:
            return [result[index] for index in range(_LENGTHS[method](*args, **kwargs))]
        return result

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise CannotShow(
            "a shown case computes with the student's result. Move that code into a "
            "`@checks.public` function, or after `work.hide()`"
        )

    __bool__ = __iter__ = __len__ = __float__ = __index__ = __array__ = __contains__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __matmul__ = __str__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rmatmul__ = _refuse


class _TracedWork(_Traced):
    rng = property(lambda self: np.random.default_rng(0))  # for `hidden=`, which is never written

    def stand_in(self, *named: Any, **right: Any) -> None:
        """Stand-ins are oracles."""

    def hide(self) -> None:
        raise _Hidden

    def cases(self, *, shown: Iterable[Any], hidden: Iterable[Any]) -> Iterator[Any]:
        return Work.cases(cast(Work, self), shown=shown, hidden=hidden)

    def compare(self, name: str, oracle: Any, *, hidden: Any = (), **how: Any) -> None:
        if how.get("shown"):
            Work.compare(cast(Work, self), name, oracle, **how)
