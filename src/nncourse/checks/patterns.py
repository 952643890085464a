"""How wrong numbers relate to the right ones. Each finding is an observation, never a guess."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nncourse.checks.comparing import as_floats, brief, matches
from nncourse.checks.failure import CheckFailed

_FEWEST_NUMBERS = 3  # one or two are always related somehow


def describe_pattern(results: list[tuple[Any, Any]]) -> str:
    """`results` are (the answer's, the right one) for several inputs. Empty if nothing shows."""
    pairs = [pair for value, due in results for pair in _arrays(value, due)]
    wrong = [(own, due) for own, due in pairs if not _same(own, due)]
    if not wrong:
        return _rearranged(results)
    if all(own.ndim == 2 and _same(own.T, due) for own, due in wrong):
        return "Your result is the right one transposed: its rows and columns have changed places."
    if all(_same(np.sort(own, None), np.sort(due, None)) for own, due in wrong):
        return "Your result holds the right numbers, but in another order or shape."
    if any(own.shape != due.shape for own, due in pairs):
        return ""
    # A tuple or dict may be right in one part and follow a pattern in another.
    return _rearranged(results) or _related(pairs) or _related(wrong, "Where it is wrong, your")


def _arrays(value: Any, due: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if isinstance(due, Mapping) and isinstance(value, dict):
        for key in due.keys() & value.keys():
            yield from _arrays(value[key], due[key])
    elif isinstance(due, tuple) and isinstance(value, tuple | list):
        for parts in zip(value, due, strict=False):
            yield from _arrays(*parts)
    else:
        try:
            yield as_floats("", value, ""), as_floats("", due, "")
        except CheckFailed:
            return


def _same(own: np.ndarray, due: np.ndarray) -> bool:
    return own.shape == due.shape and bool(np.allclose(own, due, rtol=1e-5, atol=1e-8))


def _rearranged(results: list[tuple[Any, Any]]) -> str:
    swapped = all(
        isinstance(due, tuple)
        and isinstance(value, tuple | list)
        and matches(value[::-1], due, 1e-5, 1e-8)
        for value, due in results
    )
    return "Your results are right, but in the opposite order." if results and swapped else ""


def _related(pairs: list[tuple[np.ndarray, np.ndarray]], your: str = "Your") -> str:
    own, due = (
        np.concatenate([array.ravel() for array in side]) for side in zip(*pairs, strict=True)
    )
    if len(np.unique(due.round(9))) < _FEWEST_NUMBERS or not np.isfinite(own).all():
        return ""
    if np.ptp(own) == 0:
        return f"{your} numbers are all {brief(own[0])}."
    if _same(own, 0 * own):  # any rounding of small right numbers would match
        return f"{your} numbers are all next to 0."
    largest = np.abs(due).argmax()
    factor, offset = own[largest] / due[largest], own[0] - due[0]
    findings = {
        "is the right one with the opposite sign": -due,
        "is 1 minus the right one": 1 - due,
        "is the right one with its fractions cut off, as in an array of integers": np.trunc(due),
        "is the right one without its sign": np.abs(due),
        "is the square of the right one": due**2,
        f"is always {factor:.4g} times the right one": factor * due,
        f"is always {abs(offset):.4g} too {'high' if offset > 0 else 'low'}": due + offset,
    }
    findings |= {f"is rounded to {digits} decimals": due.round(digits) for digits in range(5)}
    return next(
        (f"{your} result {text}." for text, made in findings.items() if _same(own, made)), ""
    )
