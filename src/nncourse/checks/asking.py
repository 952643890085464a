"""The test's side of the narrow link: send a request, and turn a bad reply into a failure."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from nncourse.checks.failure import NOT_ATTEMPTED, WRONG_VALUE, CheckFailed
from nncourse.checks.namespace import Link, Message
from nncourse.checks.plain import Estimator, decode

_REQUESTS_AFTER_A_FAILURE = 12
_SHAPES = "Two shapes do not fit. Print `.shape` of each array: the slip may be on an earlier line."
_WHOLE_ARRAY = "Python's `if`, `max` and `math` take one number. Use NumPy's own for a whole array."
# For errors whose own wording does not help a beginner.
_HINTS = {
    "mismatch in its core dimension": _SHAPES,
    "not aligned": _SHAPES,
    "could not be broadcast": _SHAPES,
    "truth value of an array": _WHOLE_ARRAY,
    "converted to Python scalars": _WHOLE_ARRAY,
}


@dataclass(frozen=True, eq=False)
class Remote:
    """An object that stays with the student. As an argument, it stands for that object."""

    estimator: Estimator


class Asker:
    """The state of one run of one check."""

    def __init__(self, link: Link, lenient: bool) -> None:
        """`lenient`: a fault of form, with the right numbers, need not end the check."""
        self._link, self.lenient = link, lenient
        self.blemish: CheckFailed | None = None  # the first such fault
        self._functions: list[Callable[..., Any]] = []
        self._patience = _REQUESTS_AFTER_A_FAILURE
        self.stand_ins: dict[str, Any] = {}
        self.hidden = False  # the case being tried is one that the student's copy lacks
        self.first_failure: CheckFailed | None = None
        self.failed_in_view = False  # the first failure was on a case that is not hidden
        self.error_texts: list[str] = []  # as the answer worded them

    def ask(self, label: str, name: str, arguments: Any = None, **how: Any) -> Any:
        """The plain value of `name`, or of a call to it with `arguments`."""
        if self.first_failure:
            self._patience -= 1
            if self._patience < 0:
                raise self.first_failure
        request = {"name": name, "stand_ins": self._pack(self.stand_ins), **how}
        if arguments is not None:
            request["arguments"] = self._pack(arguments)
        reply = self._link(request, self._call_back)
        if "missing" in reply:
            raise CheckFailed(
                "not-defined",
                f"`{name}` is not defined. Run the cell that holds your answer, mend any error "
                "it shows, and check the spelling.",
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

    def excuse(self, blemish: CheckFailed) -> None:
        """Go on despite a fault of form, if that is allowed."""
        if not self.lenient:
            raise blemish
        self._note_first_fault()
        self.blemish = self.blemish or blemish

    def fail_soon(self, failure: CheckFailed) -> None:
        """Fail, but let a few more cases run first: one of them may name the mistake."""
        if failure.name != WRONG_VALUE:
            raise failure
        self._note_first_fault()
        self.first_failure = self.first_failure or failure

    def _note_first_fault(self) -> None:
        if not (self.first_failure or self.blemish):
            self.failed_in_view = not self.hidden

    def _pack(self, value: Any) -> bytes:
        """Pickle for the student's side. The test's own functions stay here and are called back."""
        functions = self._functions

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: object) -> tuple[str, int] | None:
                if isinstance(item, Remote):
                    return "model", item.estimator.handle
                if isinstance(item, FunctionType) and (
                    "<" in item.__qualname__ or item.__module__ == "__main__"
                ):
                    if item not in functions:
                        functions.append(item)
                    return "function", functions.index(item)
                return None

        packed = io.BytesIO()
        Pickler(packed).dump(value)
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
            return CheckFailed(
                NOT_ATTEMPTED,
                f"To do: write `{reply['function'][:60] or name}`, in place of its "
                "`raise NotImplementedError()`.",
            )
        if about_model and (
            kind == "NotFittedError" or (kind, name[-1]) == ("AttributeError", "_")
        ):
            return CheckFailed("model-not-fitted", f"{label} is not available. Has it been fitted?")
        text = f": {reply['message'][:300]}" if reply["message"] else ""
        self.error_texts.append(f" raised {kind}{text}")
        line = f"\nIt happened at your line: {reply['line'][:120]}" if reply["line"] else ""
        hints = "".join(f"\n{hint}" for words, hint in _HINTS.items() if words in reply["message"])
        return CheckFailed("raised-error", f"{label} raised {kind}{text}{line}{hints}")
