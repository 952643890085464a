"""The judge's end of the link to a submission: where each request runs, and for how long."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from nncourse.checks.asking import PROTOCOL
from nncourse.checks.failure import STOPPED, CheckFailed
from nncourse.checks.namespace import Exchange, Link, Message
from nncourse.checks.running import Check, Submission
from nncourse.grading.dataflow import Statement
from nncourse.grading.patience import Patience
from nncourse.grading.purity import only_computes
from nncourse.sandbox.replay import NotebookOutOfTime, Replaying
from nncourse.sandbox.sessions import Question, Stopped

_NO_STAND_INS = pickle.dumps({}, PROTOCOL)
_ABOUT_THE_CODE = ("cells", "bypasses")  # requests of a search for a hint, which read no value


class Links:
    """One notebook's. `program` grows as its cells run."""

    def __init__(self, process: Replaying, patience: Patience, program: list[Statement]) -> None:
        self._process, self._patience, self._program = process, patience, program
        self._only_computes = cache(partial(only_computes, program=program))
        self._passed: dict[Check, list[str]] = {}
        self._searched_in_vain: set[tuple[str, str]] = set()
        self._drawn: dict[object, Message] = {}
        self._looked_at_a_value = False
        self.always_fork = False
        self.stopped: dict[str, Stopped] = {}  # by the name of the function
        # What befell the latest test.
        self.in_doubt = self.out_of_time = False
        self.raised: list[tuple[str, str]] = []  # each error's kind and text

    def submission(self, test: str, seed: int, hints: bool) -> Submission:
        """The work, as this test sees it."""
        self.in_doubt, self.raised = False, []
        return Submission(
            partial(self._connect, partial(self._ask, test)),
            seed,
            self.stopped,
            connect_for_hints=partial(self._connect, self._ask_for_a_hint) if hints else None,
            passed=self._passed,
            searched_in_vain=self._searched_in_vain,
        )

    @contextmanager
    def _connect(self, link: Link) -> Iterator[Link]:
        self._looked_at_a_value = False
        self._only_computes.cache_clear()
        try:
            yield link
        finally:
            self._process.end_check()

    def _may_leave_a_trace(self, request: Message) -> bool:
        if self.always_fork:
            return True
        if "handle" in request:  # a model, which came from a call or a value in this same run
            return self._looked_at_a_value
        if "arguments" not in request and request.get("hint") not in _ABOUT_THE_CODE:
            # Reading a value can run its methods, which could call a stand-in.
            self._looked_at_a_value = True
            return request["stand_ins"] != _NO_STAND_INS
        # A value that the check was given could come back as an argument, and be changed.
        return self._looked_at_a_value or not self._only_computes(request["name"])

    def _ask(self, test: str, request: Message, call_back: Exchange) -> Message:
        name, patience = request["name"], self._patience
        seconds = patience.cut_if_overdue(patience.for_call(test, name), [name], self._program)
        called_back = False

        def noted(message: Message) -> Message:
            nonlocal called_back
            called_back = True
            return call_back(message)

        question = Question(request, noted, seconds, self._may_leave_a_trace(request))
        # Drawing is slow, and the checks of one plot often begin with the same case.
        drawing = None
        if "draw" in request and not question.in_a_fork:
            drawing = name, request["stand_ins"], request["arguments"], len(self._program)
        try:
            reply = self._drawn.get(drawing) or self._process.ask(question, f"`{name}`")
            if drawing and not called_back:  # a request does not show which functions it passes
                self._drawn[drawing] = reply
            patience.note(test, name, reply["seconds"])
            if "missing" in reply and name in self.stopped:  # its cell never got to define it
                raise self.stopped[name]
            if "raised" in reply:
                self.raised.append((str(reply["raised"])[:100], str(reply.get("message"))[:1000]))
            return reply
        except NotebookOutOfTime:
            self.out_of_time = True
            raise
        except Stopped as stop:
            self.stopped[name] = stop
            self.in_doubt |= patience.leaves_doubt(stop)
            patience.note_stop([name], stop)
            raise CheckFailed(STOPPED, f"`{name}` was stopped: {stop}.") from None

    def _ask_for_a_hint(self, request: Message, call_back: Exchange) -> Message:
        """The code that runs is an edited copy, so what befalls it is not held against anyone.

        No edit gives a function a place to keep things, so it needs a fork only if it did before.
        """
        seconds, in_a_fork = self._patience.for_hint(), self._may_leave_a_trace(request)
        try:
            return self._process.ask_in_passing(Question(request, call_back, seconds, in_a_fork))
        except Stopped, NotebookOutOfTime:
            raise CheckFailed(STOPPED, "The search for a hint was stopped.") from None
