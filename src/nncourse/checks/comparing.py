"""Compare a plain value with the one that was due, and say where and by how much it differs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nncourse.checks.failure import WRONG_VALUE, CheckFailed
from nncourse.checks.plain import is_instance

Shape = tuple[int | None, ...]

_NOTHING_RETURNED = " Did you forget `return`? A method that works in place gives None too."


def brief(value: Any, room: int = 70) -> str:
    """Show a value on part of one line."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return f"{value + 0.0:.7g}"  # never -0
    if is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series"):
        return f"<table of shape {value.shape}>"
    if isinstance(value, np.ndarray):
        text = brief(value.tolist(), room * 9) if value.size <= 8 else ""
        return text if 0 < len(text) <= room else f"<array of shape {value.shape}>"
    if isinstance(value, list | tuple):
        items = ", ".join(brief(item, room) for item in value[:12])
        lone = "," if len(value) == 1 else ""
        text = f"[{items}]" if isinstance(value, list) else f"({items}{lone})"
    elif isinstance(value, dict):
        pairs = (f"{brief(key)}: {brief(value[key], room)}" for key in list(value)[:12])
        text = "{" + ", ".join(pairs) + "}"
    elif is_instance(value, "sklearn.base", "BaseEstimator"):
        text = f"<{type(value).__name__}>"
    elif callable(value):
        text = getattr(value, "__name__", "f").replace("<lambda>", "f")
    else:
        text = " ".join(repr(value).split())
    return text if len(text) <= room else text[: room - 1] + "…"


def inside(label: str, key: Any) -> str:
    """The label of one entry of what `label` names."""
    if label.startswith("Entry ["):
        return label.replace("] of ", f"][{brief(key)}] of ", 1)
    return f"Entry [{brief(key)}] of {label}"


def wrong_type(label: str, value: Any, due: str) -> CheckFailed:
    hint = _NOTHING_RETURNED if value is None else ""
    return CheckFailed("wrong-type", f"{label} should be {due}, but it is {brief(value)}.{hint}")


def as_array(label: str, value: Any, shape: Shape | None = None) -> np.ndarray:
    """The value as finite floats of exactly this shape. None in a shape allows any length."""
    array = as_floats(label, value, "a number" if shape == () else "an array of numbers")
    if shape is not None and (
        array.ndim != len(shape)
        or any(due not in (None, size) for due, size in zip(shape, array.shape, strict=True))
    ):
        due = f"an array of shape {shape}".replace("None", "any") if shape else "one number"
        found = f"has shape {array.shape}" if array.ndim else "is one number"
        raise CheckFailed("wrong-shape", f"{label} should be {due}, but it {found}.")
    if array.size == 0 and (shape is None or 0 not in shape):
        raise CheckFailed("wrong-shape", f"{label} is empty.")
    if not np.isfinite(array).all():
        raise CheckFailed(
            "not-finite",
            f"{label} holds NaN or infinity. Look for missing values, an overflow, "
            "a division by zero or the logarithm of zero.",
        )
    return array


def as_floats(label: str, value: Any, due: str) -> np.ndarray:
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = np.array(array.tolist())
    except ValueError:
        raise wrong_type(label, value, f"{due} with rows of one length") from None
    if array.dtype.kind not in "biuf":
        raise wrong_type(label, value, due)
    return array.astype(float)


def as_parts(label: str, value: Any, count: int) -> list[Any]:
    if is_instance(value, "pandas", "Series"):
        value = value.tolist()
    if not isinstance(value, list | tuple | np.ndarray) or getattr(value, "ndim", 1) == 0:
        raise wrong_type(label, value, f"a sequence of {count} items")
    if len(value) != count:
        raise CheckFailed("wrong-shape", f"{label} should have {count} items, not {len(value)}.")
    return list(value)


def entry(label: str, value: Any, key: Any) -> Any:
    """Look up a key of a dict or Series, or a column of a DataFrame."""
    if not hasattr(value, "keys"):
        raise wrong_type(label, value, f"a dict or table with the key {key!r}")
    keys = list(value.keys())
    if key not in keys:
        raise CheckFailed("wrong-shape", f"{label} has no {key!r}. It has {brief(keys)}.")
    return value[key]


def compare(label: str, value: Any, due: Any, rtol: float, atol: float) -> None:
    """Raise at the first difference. Nothing broadcasts, and NaN equals nothing."""
    if isinstance(due, Mapping) or is_instance(due, "pandas", "DataFrame"):
        for key in due:
            compare(inside(label, key), entry(label, value, key), due[key], rtol, atol)
        if extra := [key for key in list(value.keys()) if key not in due]:
            raise CheckFailed("wrong-shape", f"{label} should not have {brief(extra)}.")
    elif due is None or isinstance(due, str | set | bool | np.bool_):
        _compare_exactly(label, value, due)
    elif isinstance(due, tuple) or (isinstance(due, list) and not _all_numbers(due)):
        for index, part in enumerate(as_parts(label, value, len(due))):
            compare(inside(label, index), part, due[index], rtol, atol)
    else:
        _compare_numbers(label, value, np.asarray(due, float), rtol, atol)


def matches(value: Any, due: Any, rtol: float, atol: float) -> bool:
    try:
        compare("", value, due, rtol, atol)
    except CheckFailed:
        return False
    return True


def looks_like(value: Any, outcome: Any, rtol: float, atol: float) -> bool:
    """As `matches`, for what a mistake gives: NaN or infinity in both counts as alike."""
    return matches(value, outcome, rtol, atol) or (_not_finite(outcome) and _not_finite(value))


def _not_finite(value: Any) -> bool:
    try:
        return not np.isfinite(as_floats("", value, "")).all()
    except CheckFailed:
        return False


def _all_numbers(items: list[Any]) -> bool:
    """Whether this is a list of numbers, or of equally long lists of them."""
    if items and all(isinstance(row, list) and len(row) == len(items[0]) for row in items):
        items = [item for row in items for item in row]
    return all(isinstance(item, int | float | np.number) for item in items)


def _compare_exactly(label: str, value: Any, due: Any) -> None:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(due, bool | np.bool_) and not isinstance(value, int):
        raise wrong_type(label, value, "True or False")
    if isinstance(due, str | set) and not isinstance(value, str | set):
        raise wrong_type(label, value, "a set" if isinstance(due, set) else "a string")
    if isinstance(due, set) and isinstance(value, set) and value != due:
        odd = {"lacks": due - value, "should not hold": value - due}
        faults = [f"{how} {brief(sorted(items, key=repr))}" for how, items in odd.items() if items]
        raise CheckFailed(WRONG_VALUE, f"{label} {', and '.join(faults)}.")
    if value is not None if due is None else value != due:
        raise CheckFailed(WRONG_VALUE, f"{label} is {brief(value)}, but {brief(due)} was due.")


def _compare_numbers(label: str, value: Any, due: np.ndarray, rtol: float, atol: float) -> None:
    array = as_array(label, value, due.shape)
    wrong = ~(abs(array - due) <= atol + rtol * abs(due)) | np.isinf(due)  # `isclose` is slower
    if wrong.any():
        first = tuple(int(i) for i in np.argwhere(wrong)[0])
        where = f" at {list(first)}" if first else ""
        count = f" {wrong.sum()} of {wrong.size} entries differ." if wrong.size > 1 else ""
        got, wanted = brief(array[first]), brief(due[first])
        if got == wanted:
            got, wanted = repr(float(array[first])), repr(float(due[first]))
        raise CheckFailed(WRONG_VALUE, f"{label} is {got}{where}, but {wanted} was due.{count}")
