"""The test's side of the narrow view: get a value, call a function, describe a figure."""

import io
import pickle
from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any

from nncourse.checks.answer import Answer
from nncourse.checks.failure import NOT_ATTEMPTED, WRONG_VALUE, CheckFailed, Mistake
from nncourse.checks.figures import Panel
from nncourse.checks.models import Model
from nncourse.checks.namespace import Link, Message
from nncourse.checks.plain import decode
from nncourse.checks.values import brief

_RUNS_AFTER_A_FAILURE = 12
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


class Work:
    """A student's work, as one run of one check sees it."""

    def __init__(self, link: Link, replace: Callable[[Collection[str]], bool]) -> None:
        self._link = link
        self._replace = replace
        self._functions: list[Callable[..., Any]] = []
        self._patience = _RUNS_AFTER_A_FAILURE
        self.offered: list[str] = []
        self.stand_ins: dict[str, Any] = {}
        self.first_failure: CheckFailed | None = None

    def value(self, name: str) -> Answer:
        """A variable of the student's."""
        return self.ask(f"`{name}`", name)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Answer:
        """Call a function of the student's on copies of the arguments, which it must not change."""
        return self.ask(_show_call(name, args, kwargs), name, (args, kwargs))

    def figure(self, name: str, /, *args: Any, panels: int = 1, **kwargs: Any) -> list[Panel]:
        """Call a function that must draw on this many axes, and describe each of them."""
        drawn = self.ask(f"`{name}(…)`", name, (args, kwargs), draw=True).value
        if len(drawn) != panels:
            message = f"`{name}` should draw on {panels} axes, but it drew on {len(drawn)}."
            raise CheckFailed("plot-panel-count", message)
        where = "your plot" if panels == 1 else "panel {} of your plot"
        return [Panel(where.format(number), axes) for number, axes in enumerate(drawn, 1)]

    def require(self, condition: object, otherwise: Mistake | str) -> None:
        """Fail unless a property holds."""
        if condition:
            return
        if isinstance(otherwise, Mistake):
            raise CheckFailed(otherwise.name, otherwise.advice)
        raise CheckFailed(WRONG_VALUE, otherwise)

    def stand_in(self, **right: Any) -> None:
        """Offer right versions of earlier answers, so that their bugs cost nothing here.

        If the check fails, it runs once more with these in place of the student's.
        """
        self.offered += right
        if self._replace(right):
            self.stand_ins.update(right)

    def fail_soon(self, failure: CheckFailed) -> None:
        """Fail, but let a few more cases run first: one of them may name the mistake."""
        if failure.name != WRONG_VALUE:
            raise failure
        self.first_failure = self.first_failure or failure

    def ask(self, label: str, name: str, arguments: Any = None, **how: Any) -> Answer:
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
            raise _explain_error(label, name, reply, about_model="handle" in how)
        if reply.get("changed") and "handle" not in how:
            raise CheckFailed(
                "changed-input",
                f"`{name}` changed argument {reply['changed'][0] + 1}, which the caller still "
                "needs. Work on a copy: `+=` and `x[i] = …` write into the original.",
            )
        return Answer(self, label, decode(reply["value"]))

    def _pack(self, value: Any) -> bytes:
        """Pickle for the student's side. The test's own functions stay here and are called back."""
        functions = self._functions

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: object) -> tuple[str, int] | None:
                if isinstance(item, Model):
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


def _show_call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    shown = [brief(arg, 40) for arg in args] + [f"{k}={brief(v, 40)}" for k, v in kwargs.items()]
    inside = ", ".join("…" if text.endswith("…") else text for text in shown)
    return f"`{name}({inside if len(inside) <= 90 else '…'})`"


def _explain_error(label: str, name: str, reply: Message, about_model: bool) -> CheckFailed:
    kind = reply["raised"]
    if kind == "NotImplementedError":
        return CheckFailed(
            NOT_ATTEMPTED,
            f"To do: write `{reply['function'] or name}`, in place of its "
            "`raise NotImplementedError()`.",
        )
    if about_model and (kind == "NotFittedError" or (kind, name[-1]) == ("AttributeError", "_")):
        return CheckFailed("model-not-fitted", f"{label} is not available. Has it been fitted?")
    line = f"\nIt happened at your line: {reply['line'][:200]}" if reply["line"] else ""
    hints = "".join(f"\n{hint}" for words, hint in _HINTS.items() if words in reply["message"])
    message = f"{label} raised {kind}: {reply['message'][:300]}{line}{hints}"
    return CheckFailed("raised-error", message)
