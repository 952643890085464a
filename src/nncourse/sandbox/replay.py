"""Keep a submission going: after a cell kills it, start again and replay the other cells."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from nncourse.checks.namespace import Message
from nncourse.files import Files
from nncourse.notebook.outputs import Output
from nncourse.sandbox.scratch import Layout, read_files
from nncourse.sandbox.sessions import OutOfTime, Question, Session, Stopped

Start = Callable[[Path, Path], Session]  # takes the scratch folder, and the working folder in it


class NotebookOutOfTime(Exception):
    pass


@dataclass(eq=False)
class _Ran:
    source: str
    label: str
    seconds: float
    left_running: bool = False


class Replaying:
    """A submission's state, which survives the death of its process."""

    def __init__(self, start: Start, layout: Layout, deadline: float) -> None:
        """`deadline` is by `time.monotonic`."""
        self._start, self._layout, self._deadline = start, layout, deadline
        self._working = Path()
        self._history: list[_Ran] = []
        self._session: Session | None = None
        self._cleanup = ExitStack()
        self.stops: list[str] = []

    def run(self, source: str, label: str, seconds: float) -> list[Output]:
        """Run a cell. Raises `Stopped`, after which later cells can still be run."""
        try:
            outputs = self._perform(lambda session: session.run(source, seconds), label, self.close)
        except Stopped as stop:
            if stop.finished:
                self._history.append(_Ran(stop.finished, label, seconds))
            raise
        first_to_leave = self._live().left_running and not self._suspect()
        self._history.append(_Ran(source, label, seconds, first_to_leave))
        return outputs

    def undo(self) -> None:
        """Go on as if the last cell had not run."""
        self._history.pop()
        self.close()

    def ask(self, question: Question, label: str) -> Message:
        """Serve a check. Its requests share one state, until `end_check` discards that."""
        return self._perform(lambda session: session.ask(question), label, self.end_check)

    def ask_in_passing(self, question: Question) -> Message:
        """As `ask`, but a stop is not noted."""
        return self._attempt(lambda session: session.ask(question), self.end_check)

    def end_check(self) -> None:
        if self._session and not self._session.end_check():
            self.close()

    def saved_files(self, room: int) -> Files:
        """End the session, and return its working folder as the cells left it."""
        try:
            self._live().close()
        except NotebookOutOfTime:
            return self._layout.files
        return read_files(self._working, room)

    def _perform[Result](
        self, step: Callable[[Session], Result], label: str, recover: Callable[[], None]
    ) -> Result:
        try:
            return self._attempt(step, recover)
        except Stopped as stop:
            # Threads or processes that an earlier cell left behind may be the real cause.
            if (suspect := self._suspect()) and not isinstance(stop, OutOfTime):
                history = list(self._history)
                self._history.remove(suspect)
                self.close()
                with suppress(Stopped):
                    result = self._attempt(step, recover)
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

    def _attempt[Result](
        self, step: Callable[[Session], Result], recover: Callable[[], None]
    ) -> Result:
        self._check_time()
        try:
            return step(self._live())
        except Stopped as stop:
            if stop.outputs is None:
                recover()
            raise

    def _live(self) -> Session:
        while self._session is None:
            self._revive()
        return self._session

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise NotebookOutOfTime

    def _revive(self) -> None:
        scratch = Path(tempfile.mkdtemp())
        self._cleanup.callback(_remove_scratch, scratch)
        self._working = self._layout.build(scratch)
        self._session = self._start(scratch, self._working)
        self._cleanup.callback(self._session.close)
        for ran in self._history:
            self._check_time()
            try:
                self._session.run(ran.source, 2 * ran.seconds)  # it may only just have fitted
            except Stopped as stop:
                culprit = self._suspect() or ran
                self._history.remove(culprit)
                self._note(culprit.label, stop)
                return self.close()


def _remove_scratch(folder: Path) -> None:
    # Whatever resists (unreadable or nested too deep) goes when the worker's folder does.
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
