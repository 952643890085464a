"""Python text that rebuilds a check's values, and holds no code but what its author made public."""

import ast
import dis
import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

lazy from sklearn.utils._pprint import _changed_params

from nncourse.checks import Case, Mistake
from nncourse.checks.cases import evaluated
from nncourse.checks.plain import is_instance
from nncourse.checks.spelling import spell

_SHORT_NAMES = {"numpy": "np", "pandas": "pd"}


class CannotShow(Exception):
    """A shown case needs something that students must not, or cannot, be given."""


class Symbol:
    """Stands for something that exists only once the student's copy runs."""

    def __init__(self, text: str) -> None:
        self._text = text


@dataclass(eq=False)
class Public:
    """A function marked `@checks.public`."""

    function: FunctionType
    cell: str  # the source in which it is defined

    def source(self) -> str:
        first = self.function.__code__.co_firstlineno
        for node in ast.walk(ast.parse(self.cell)):
            if isinstance(node, ast.FunctionDef) and first in _first_lines(node):
                lines = self.cell.splitlines()[node.lineno - 1 : node.end_lineno]
                return textwrap.dedent("\n".join(lines))
        raise CannotShow("only a function written with `def` in a test cell can be public")

    def free_names(self) -> dict[str, Any]:
        """What it reads from around it, as things stand now."""
        code, around = self.function.__code__, self.function.__globals__
        names = {name: around[name] for name in _globals_read(code) if name in around}
        cells = [cell.cell_contents for cell in self.function.__closure__ or ()]
        return names | dict(zip(code.co_freevars, cells, strict=True))


def _first_lines(node: ast.FunctionDef) -> list[int]:
    return [node.lineno, *(decorator.lineno for decorator in node.decorator_list)]


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant)


class Script:
    """The body of one visible check."""

    def __init__(self, made_by: dict[int, Callable[[Script], str]]) -> None:
        """`made_by` gives the text for objects, by their id, that a public function returned."""
        self.lines: list[str] = []
        self._made_by = made_by
        self._bound: dict[str, str] = {}
        self._variables: dict[str, str] = {}
        self._binding: set[Public] = set()

    def variable(self, text: str, shared: bool = False) -> str:
        """Add a line that keeps the value of `text`. A shared one is worked out only once."""
        if shared and text in self._variables:
            return self._variables[text]
        name = self._variables[text] = f"_{len(self.lines) + 1}"
        self.lines.append(f"{name} = {text}")
        return name

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        named = (f"{name}={self.text(value)}" for name, value in kwargs.items())
        return ", ".join([*map(self.text, args), *named])

    def text(self, value: Any) -> str:
        return spell(value, self._object)

    def _object(self, value: Any) -> str:
        match value:
            case Symbol():
                return value._text
            case ModuleType():
                self.bind(
                    name := _SHORT_NAMES.get(value.__name__, value.__name__.rpartition(".")[2]),
                    value,
                )
                return name
            case Mistake():
                return self.variable(self._construct(Mistake, value.name, value.advice), True)
            case Case():
                return self._construct(Case, value.args, value.due, evaluated(value.mistakes))
        if id(value) in self._made_by:
            return self._made_by[id(value)](self)
        if public := getattr(value, "__public__", None):
            self._define(public)
            return public.function.__name__
        if is_instance(value, "sklearn.base", "BaseEstimator"):
            return self._estimator(value)
        return self._imported(value)

    def _estimator(self, model: Any) -> str:
        if any(name.endswith("_") for name in vars(model)):
            raise CannotShow("a fitted model must be made by a `@checks.public` function")
        return self._construct(type(model), **_changed_params(model))

    def _construct(self, kind: type, *args: Any, **kwargs: Any) -> str:
        return f"{self._imported(kind)}({self.arguments(args, kwargs)})"

    def _imported(self, value: Any) -> str:
        name = getattr(value, "__name__", "")
        self.bind(name, value)
        return name

    def bind(self, name: str, value: Any) -> None:
        """Make `name` mean `value` from here on."""
        if isinstance(value, ModuleType):
            line = f"import {value.__name__} as {name}".removesuffix(f" as {value.__name__}")
        elif home := _home_of(value):
            line = f"from {home} import {value.__name__} as {name}"
            line = line.removesuffix(f" as {value.__name__}")
        elif (
            not name
            or name == getattr(value, "__name__", None)
            and not hasattr(value, "__public__")
        ):
            raise CannotShow(
                f"`{name or type(value).__name__}` is hidden code, so a shown case cannot use it. "
                "Use its result, or mark it `@checks.public`"
            )
        elif (text := self.text(value)) == name:
            return
        else:
            line = f"{name} = {text}"
        self._add(name, line)

    def _define(self, public: Public) -> None:
        if public in self._binding:  # it calls itself
            return
        self._binding.add(public)
        if public.function.__defaults__ or public.function.__kwdefaults__:
            for name in _names_in_defaults(public.source()):
                if name in public.function.__globals__:
                    self.bind(name, public.function.__globals__[name])
        for name, value in public.free_names().items():
            self.bind(name, value)
        self._add(public.function.__name__, public.source())
        self._binding.remove(public)

    def _add(self, name: str, text: str) -> None:
        if self._bound.get(name) != text:
            self._bound[name] = text
            self.lines.append(text)


def _names_in_defaults(source: str) -> list[str]:
    (function,) = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    return [node.id for node in ast.walk(function.args) if isinstance(node, ast.Name)]


def _home_of(value: Any) -> str:
    """The shortest public module from which a library's function or class can be imported."""
    name = getattr(value, "__name__", None)
    if not callable(value) or not isinstance(name, str):
        return ""
    parts = (getattr(value, "__module__", None) or "").split(".")
    homes = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
    homes += ["numpy", "scipy.special"]  # a ufunc may not know its own
    found = (home for home in homes if getattr(sys.modules.get(home), name, None) is value)
    return next((home for home in found if home != "__main__"), "")
