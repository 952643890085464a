"""A notebook whose checks and answers share one Python, as in JupyterLab or stock nbgrader."""

import builtins
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from nncourse.checks.asking import Call
from nncourse.checks.failure import NOT_ATTEMPTED, Verdict
from nncourse.checks.inspecting import cell_of, is_own_function, reached
from nncourse.checks.namespace import Exchange, Link, Message, Namespace
from nncourse.checks.running import Check, Submission, Test, reach_verdict, with_hints

_ABSENT = object()


@dataclass(frozen=True)
class _Run:
    verdict: Verdict
    asked: list[str]
    seen: dict[str, object]  # what those names, and the names that they use, stood for


class Kernel:
    """Keeps the checks' names apart from the student's, though both use the notebook's globals.

    One side's values are in the notebook while the other's are set aside, and they change places.
    """

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.checks: dict[str, Check] = {}  # by title
        self.pending: Test | None = None
        self.written: dict[str, float] = {}  # the points of the questions that a person marks
        self.last_failed: Call | None = None
        # For each name that a supplied cell sets: the names behind it, and why it has no value.
        self.made_from: dict[str, set[str]] = {}
        self.waiting: dict[str, str] = {}
        self._runs: dict[str, _Run] = {}  # the latest of each check
        self._aside: dict[str, Any] = {}

    @classmethod
    def of(cls, names: dict[str, Any]) -> "Kernel":
        if "__checks__" not in names:
            names["__checks__"] = cls(names)
        return names["__checks__"]

    def run(self, check: Check, explain: bool = True) -> Verdict:
        with self.checking() as submission:
            verdict, work = reach_verdict(check, submission)
        used = reached(work.asked, self.names)
        self._runs.pop(check.title, None)
        if explain and verdict.failure and verdict.failure.name != NOT_ATTEMPTED:
            if earlier := self.failing(set(used) - set(work.asked)):
                note = f"Mend {self.title_of(earlier)} first: this answer uses it, and it fails."
                verdict = replace(verdict, hints=(note,))
            else:
                with self.checking() as submission:
                    verdict = with_hints(verdict, check, submission, work)
                self.last_failed = work.suspect
        self.checks[check.title] = check
        self._runs[check.title] = _Run(verdict, work.asked, {n: self.names.get(n) for n in used})
        return verdict

    def current_verdict(self, check: Check) -> Verdict:
        run = self._runs.get(check.title)
        return run.verdict if run and self._is_current(run) else self.run(check, explain=False)

    def failing(self, names: Collection[str]) -> str:
        """The earliest of these answers that is known not to pass; empty if there is none."""
        runs = (self._runs.get(title) for title in self.checks)
        failed = (run for run in runs if run and run.verdict.failure and self._is_current(run))
        return next((name for run in failed for name in run.asked if name in names), "")

    def title_of(self, name: str) -> str:
        """Such as "your `sigmoid` (Exercise 2)", if a check has shown which exercise it is."""
        titles = [title for title, run in self._runs.items() if name in run.asked]
        return f"your `{name}`" + "".join(f" ({title.partition(' · ')[0]})" for title in titles[:1])

    def _is_current(self, run: _Run) -> bool:
        return all(self.names.get(name) is value for name, value in run.seen.items())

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
        submission = Submission(self._connect, self._seed(), connect_for_hints=self._connect)
        for title, run in self._runs.items():
            if not run.verdict.failure and self._is_current(run):
                submission.passed[self.checks[title]] = run.asked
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
            if is_own_function(value, self.names) and name.strip("_"):
                sources.append(cell_of(value))
        return zlib.crc32("".join(sources).encode(errors="replace"))
