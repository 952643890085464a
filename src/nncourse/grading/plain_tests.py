"""Mark a test that ran inside the submission, from its outputs."""

import builtins
import re
from contextlib import suppress
from fractions import Fraction

from nncourse.checks.failure import NOT_ATTEMPTED
from nncourse.course.assignment import MasterCell
from nncourse.gradebook.records import Mark
from nncourse.notebook.outputs import Output, first_error


def mark_test(test: MasterCell, outputs: list[Output], private: bool) -> Mark:
    """nbgrader's rule, except that stderr costs nothing.

    `private` says that the submission has seen a hidden test, so its own words are not repeated.
    """
    points = test.points or 0
    if error := first_error(outputs):
        kind, text = error["ename"], error["evalue"]
        if private:
            kind = kind if isinstance(vars(builtins).get(kind), type) else "An error was raised"
            text = text if _is_public(text, test) else ""
        name = NOT_ATTEMPTED if kind == "NotImplementedError" else "raised-error"
        return Mark(0, "", name, f"{kind}: {text}".removesuffix(": "))
    with suppress(ValueError):
        if 0 <= (credit := float(_last_value(outputs))) <= points:
            return Mark(credit, "")
    return Mark(points, "")


def _is_public(text: str, test: MasterCell) -> bool:
    undefined = re.fullmatch(r"name '(\w+)' is not defined", text)
    return (undefined[1] if undefined else text) in test.released


def _last_value(outputs: list[Output]) -> str:
    results = (o["data"]["text/plain"] for o in outputs if o["output_type"] == "execute_result")
    return next(results, "")


def credit_meant(outputs: list[Output], points: float) -> float | None:
    """A test's last value as a score, in spellings that nbgrader does not take for a number."""
    shown = _last_value(outputs)
    wrapped = re.fullmatch(r"(?:[\w.]+\()?[\['\s]*([^\]']*?)[\]'\s]*(?:, \w+=.*)?\)?", shown[:200])
    text = wrapped[1] if wrapped and not shown.startswith(("[", "'")) else ""
    if text in ("False", "np.False_", "nan"):
        return 0
    if text in ("True", "np.True_"):
        return points
    try:
        value = Fraction(text.replace(", ", "/")) if shown.startswith("Fraction") else float(text)
    except ValueError, ZeroDivisionError:
        return None
    return float(value) if 0 <= value <= points else None
