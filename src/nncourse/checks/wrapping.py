"""Right numbers in another wrapping: an axis of length 1, or a key such as `dW1` for `W1`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nncourse.checks.comparing import Shape, as_floats
from nncourse.checks.failure import CheckFailed, Mistake

WRONG_WRAPPING = Mistake(
    "wrong-wrapping", "Your numbers are not in the form that the exercise asks for."
)
_DECORATION = re.compile(r"^(d(l|loss)[_/]?d|grad(ient)?_?|d_?)|_?grad(ient)?$")


def alias_of(key: Any, keys: Iterable[Any]) -> Any:
    """The one key that is `key` with a prefix for a derivative or in another case, else `key`."""
    keys = list(keys)
    if key in keys or not isinstance(key, str):
        return key
    alike = [
        other
        for other in keys
        if isinstance(other, str)
        and key.lower() in (other.lower(), _DECORATION.sub("", other.lower(), count=1))
    ]
    return alike[0] if len(alike) == 1 else key


def reshaped(value: Any, shape: Shape) -> Any:
    """The value in this shape, if the two differ only by axes of length 1."""
    try:
        array = as_floats("", value, "")
    except CheckFailed:
        return value
    if array.squeeze().shape != tuple(size for size in shape if size != 1):
        return value
    return array.reshape([size or 0 for size in shape])


def rewrapped(value: Any, due: Any) -> Any:
    """The value in the wrapping of `due`, as far as that changes no number."""
    if isinstance(due, Mapping) and isinstance(value, dict):
        proper = {alias_of(key, value): key for key in due}
        return {
            proper.get(key, key): rewrapped(item, due[proper[key]]) if key in proper else item
            for key, item in value.items()
        }
    if isinstance(due, tuple) and isinstance(value, tuple | list) and len(value) == len(due):
        return tuple(map(rewrapped, value, due))
    try:
        return (
            value
            if isinstance(due, bool | np.bool_)
            else reshaped(value, as_floats("", due, "").shape)
        )
    except CheckFailed:
        return value
