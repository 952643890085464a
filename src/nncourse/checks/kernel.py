"""A notebook whose checks and answers share one Python, as in JupyterLab or stock nbgrader."""

import builtins
import inspect
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

from nncourse.checks.failure import Verdict
from nncourse.checks.namespace import Exchange, Link, Message, Namespace
from nncourse.checks.running import Submission, Test

_ABSENT = object()


class Kernel:
    """Keeps the checks' names apart from the student's, though both use the notebook's globals.

    One side's values are in the notebook while the other's are set aside, and they change places.
    """

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.stored: dict[str, Test] = {}
        self.pending: Test | None = None
        self.verdicts: dict[str, Verdict] = {}
        self._aside: dict[str, Any] = {}

    @classmethod
    def of(cls, names: dict[str, Any]) -> "Kernel":
        if "__checks__" not in names:
            names["__checks__"] = cls(names)
        return names["__checks__"]

    @contextmanager
    def private(self) -> Iterator[None]:
        with self._swapped():
            before = dict(self.names)
            try:
                yield
            finally:
                for name in self.names:
                    if not (name.startswith("__") or name in self._aside):
                        self._aside[name] = before.get(name, _ABSENT)

    @contextmanager
    def checking(self) -> Iterator[Submission]:
        for name in self.names.keys() & vars(builtins).keys():  # such as a student's `sum = 0`
            if not name.startswith("_"):
                self._aside.setdefault(name, _ABSENT)
        submission = Submission(self._connect, self._seed())
        with self._swapped():
            yield submission

    @contextmanager
    def _connect(self) -> Iterator[Link]:
        namespace = Namespace(self.names)

        def link(request: Message, call_back: Exchange) -> Message:
            with self._swapped():
                return namespace.answer(request, self._swapped()(call_back))

        yield link

    @contextmanager
    def _swapped(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for name, value in self._aside.items():
            self._aside[name] = self.names.pop(name, _ABSENT)
            if value is not _ABSENT:
                self.names[name] = value

    def _seed(self) -> int:
        """From the student's functions. The grader's own seed looks at much more."""
        sources = []
        for name, value in sorted(self.names.items()):
            own = isinstance(value, FunctionType) and value.__globals__ is self.names
            if own and name.strip("_"):
                with suppress(OSError):
                    sources.append(inspect.getsource(value))
        return zlib.crc32("".join(sources).encode(errors="replace"))
