"""Keep a submission going: after a cell kills it, start again and replay the other cells."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nncourse.files import Files, write_files
from nncourse.notebook.outputs import Output
from nncourse.sandbox.limits import Limits
from nncourse.sandbox.sessions import OutOfTime, Stopped

Result = TypeVar("Result")


class NotebookOutOfTime(Exception):
    pass


@dataclass(eq=False)
class _Ran:
    source: str
    label: str
    left_running: bool = False


class Replaying:
    """A submission's state, which survives the death of its process."""

    def __init__(self, start: Callable[[Path], Any], files: Files, limits: Limits) -> None:
        self._start, self._files = start, files
        self._deadline = time.monotonic() + limits.notebook_seconds
        self._history: list[_Ran] = []
        self._session: Any = None
        self._cleanup = ExitStack()
        self.stops: list[str] = []

    def run(self, source: str, label: str) -> list[Output]:
        """Run a cell. Raises `Stopped`, after which later cells can still be run."""
        try:
            outputs = self.perform(lambda session: session.run(source), label)
        except Stopped as stop:
            if stop.outputs is not None:
                self._history.append(_Ran(source, label))
            raise
        first_to_leave = self._session.left_running and not self._suspect()
        self._history.append(_Ran(source, label, first_to_leave))
        return outputs

    def perform(self, step: Callable[[Any], Result], label: str) -> Result:
        try:
            return self._attempt(step)
        except Stopped as stop:
            # Threads or processes that an earlier cell left behind may be the real cause.
            if (suspect := self._suspect()) and not isinstance(stop, OutOfTime):
                history = list(self._history)
                self._history.remove(suspect)
                with suppress(Stopped):
                    result = self._attempt(step)
                    self._note(suspect.label, stop)
                    return result
                self._history = history
                self.close()
            self._note(label, stop)
            raise

    def close(self) -> None:
        self._session = None
        self._cleanup.close()

    def _suspect(self) -> _Ran | None:
        return next((ran for ran in self._history if ran.left_running), None)

    def _note(self, label: str, stop: Stopped) -> None:
        if (note := f"{label} was stopped: {stop}.") not in self.stops:
            self.stops.append(note)

    def _attempt(self, step: Callable[[Any], Result]) -> Result:
        self._check_time()
        while self._session is None:
            self._revive()
        try:
            return step(self._session)
        except Stopped as stop:
            if stop.outputs is None:
                self.close()
            raise

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise NotebookOutOfTime

    def _revive(self) -> None:
        scratch = Path(tempfile.mkdtemp())
        self._cleanup.callback(_remove_scratch, scratch)
        write_files(scratch, self._files)
        self._session = self._start(scratch)
        self._cleanup.callback(self._session.close)
        for ran in self._history:
            self._check_time()
            try:
                self._session.run(ran.source)
            except Stopped as stop:
                if stop.outputs is None:
                    culprit = self._suspect() or ran
                    self._history.remove(culprit)
                    self._note(culprit.label, stop)
                    return self.close()


def _remove_scratch(folder: Path) -> None:
    # Whatever resists (unreadable or nested too deep) goes when the worker's folder does.
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
