"""The test's side of the narrow link: send a request, and turn a bad reply into a failure."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType
from typing import Any

import numpy as np

from nncourse.checks.cases import Compared, diagnose
from nncourse.checks.errors import explain_absence, explain_error
from nncourse.checks.failure import NOT_ATTEMPTED, STOPPED, WRONG_VALUE, CheckFailed
from nncourse.checks.namespace import MOST_PRINTED, Link, Message, reference
from nncourse.checks.plain import Estimator, decode

PROTOCOL = 4  # under 5, the default from Python 3.14, a copy of a read-only array is read-only
_REQUESTS_AFTER_A_FAILURE = 12
_pickled_once = lru_cache(pickle.dumps)  # to find a ufunc's module, pickle searches them all


@dataclass(frozen=True, eq=False)
class Remote:
    """An object that stays with the student. As an argument, it stands for that object."""

    estimator: Estimator


@dataclass
class Call:
    """One call to a function of the student's."""

    label: str
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    draws: bool
    printed: str = ""


class _Pickler(pickle.Pickler):
    functions: list[Callable[..., Any]]

    def reducer_override(self, item: object) -> Any:
        if isinstance(item, Remote):
            return reference, ("model", item.estimator.handle)
        if isinstance(item, FunctionType) and (
            "<" in item.__qualname__ or item.__module__ == "__main__"
        ):
            if item not in self.functions:
                self.functions.append(item)
            return reference, ("function", self.functions.index(item))
        if isinstance(item, np.ufunc):
            return pickle.loads, (_pickled_once(item),)
        return NotImplemented


class Asker:
    """The state of one run of one check."""

    def __init__(self, link: Link, lenient: bool, hasty: bool = False) -> None:
        """`lenient`: a fault of form, with the right numbers, need not end the check.
        `hasty`: only passing matters, so no time goes into naming a failure.
        """
        self._link, self.lenient, self.hasty = link, lenient, hasty
        self._functions: list[Callable[..., Any]] = []
        self._patience = _REQUESTS_AFTER_A_FAILURE
        self.stand_ins: dict[str, Any] = {}
        self.hidden = False  # the case being tried is one that the student's copy lacks

        self.blemish: CheckFailed | None = None  # the first fault of form
        self.first_failure: CheckFailed | None = None
        self.failed_in_view = False  # the first of those was on a case that is not hidden

        # What explanations are made from.
        self.asked: list[str] = []  # the student's names
        self.calls: list[Call] = []
        self.saw_a_model = False
        self.error_texts: list[str] = []  # as the answer worded them
        self.suspect: Call | None = None  # the first call whose result was wrong
        self.due: Any = None  # from that call
        self.results: list[tuple[Any, Any]] = []  # (the answer's, the right one)
        self._compared: dict[str, list[Compared]] = {}  # by the function and its part

    def ask(self, label: str, name: str, arguments: Any = None, **how: Any) -> Any:
        """The plain value of `name`, or of a call to it with `arguments`."""
        if self.first_failure:
            self._patience -= 1
            if self._patience < 0:
                raise self.first_failure
        request = {"name": name, "stand_ins": self._pack(self.stand_ins), **how}
        call = None
        if "handle" in how:
            self.saw_a_model = True
        else:
            self.asked.append(name)
            if arguments is not None:
                args, kwargs = arguments
                self.calls.append(call := Call(label, name, args, kwargs, "draw" in how))
        if arguments is not None:
            request["arguments"] = self._pack(arguments)
        reply = self._link(request, self._call_back)
        if call:
            call.printed = str(reply.get("printed", ""))[:MOST_PRINTED]
        if "missing" in reply:
            raise CheckFailed("not-defined", explain_absence(name, reply))
        if "overwritten" in reply:
            raise CheckFailed(
                "name-overwritten",
                f"`{name}` is no longer a function: a later line assigns to that name. Give that "
                "variable another name, and run your cell again.",
            )
        if "raised" in reply:
            raise self._explain_error(label, name, reply, about_model="handle" in how)
        if reply.get("changed") and "handle" not in how:
            advice = (
                f"`{name}` changed argument {int(reply['changed'][0]) + 1}, which the caller still "
                "needs. Work on a copy: `+=` and `x[i] = …` write into the original."
            )
            self.excuse(CheckFailed("changed-input", advice))
        return decode(reply["value"])

    def afresh(self, link: Link) -> "Asker":
        """Another, with the same stand-ins."""
        other = Asker(link, self.lenient)
        other.stand_ins = self.stand_ins
        return other

    def blame(self, label: str, due: Any, results: list[tuple[Any, Any]]) -> None:
        """Note the first wrong result. `label` tells which call it came from."""
        if not self.suspect:
            self.suspect = self._call_behind(label)
            self.due, self.results = due, results

    def remember(self, label: str, compared: Compared) -> None:
        call = self._call_behind(label)
        part = label.replace(call.label, call.name) if call else label
        self._compared.setdefault(part, []).append(compared)

    def diagnosis(self) -> CheckFailed | None:
        """The known mistake, if any, that fits every case which has been compared."""
        return next(filter(None, map(diagnose, self._compared.values())), None)

    def _call_behind(self, label: str) -> Call | None:
        return next((call for call in reversed(self.calls) if call.label in label), None)

    def excuse(self, blemish: CheckFailed) -> None:
        """Go on despite a fault of form, if that is allowed."""
        if not self.lenient:
            raise blemish
        self._note_first_fault()
        self.blemish = self.blemish or blemish

    def fail_soon(self, failure: CheckFailed) -> None:
        """Fail, but let a few more cases run first: one of them may name the mistake."""
        if failure.name != WRONG_VALUE or self.hasty:
            raise failure
        self._note_first_fault()
        self.first_failure = self.first_failure or failure

    def _note_first_fault(self) -> None:
        if not (self.first_failure or self.blemish):
            self.failed_in_view = not self.hidden

    def _pack(self, value: Any) -> bytes:
        """Pickle for the student's side. The test's own functions stay here and are called back."""
        packed = io.BytesIO()
        pickler = _Pickler(packed, PROTOCOL)
        pickler.functions = self._functions
        pickler.dump(value)
        return packed.getvalue()

    def _call_back(self, message: Message) -> Message:
        try:
            args, kwargs = decode(message["arguments"])
            return {"result": self._pack(self._functions[message["callback"]](*args, **kwargs))}
        except Exception as error:
            kind = type(error).__name__
            return {"error": f"the function cannot work with what you passed to it ({kind})"}

    def _explain_error(
        self, label: str, name: str, reply: Message, about_model: bool
    ) -> CheckFailed:
        kind = reply["raised"][:40]
        if kind == "NotImplementedError":
            if "syntax" in reply:  # the stub is still in force
                return CheckFailed("not-defined", explain_absence(name, reply))
            function = reply["function"][:60] or name
            if reply.get("after_own_code"):
                advice = f"Delete the line `raise NotImplementedError()` from `{function}`."
                return CheckFailed("stub-left-in", advice)
            advice = f"To do: write `{function}`, in place of its `raise NotImplementedError()`."
            return CheckFailed(NOT_ATTEMPTED, advice)
        if kind == "KeyboardInterrupt":
            advice = f"You interrupted {label}. Look for a loop that cannot end."
            return CheckFailed(STOPPED, advice, explain_error(reply))
        if about_model and (
            kind == "NotFittedError" or (kind, name[-1]) == ("AttributeError", "_")
        ):
            return CheckFailed("model-not-fitted", f"{label} is not available. Has it been fitted?")
        text = f": {reply['message'][:300]}" if reply["message"] else ""
        self.error_texts.append(f" raised {kind}{text}")
        return CheckFailed(
            "raised-error", f"{label} raised {kind}{text}\n{explain_error(reply)}".strip()
        )
