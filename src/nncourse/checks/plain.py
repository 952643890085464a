"""The student's objects as plain data.

Checks see only what survives `encode` and `decode`, in a kernel as under the grader. So no
answer brings its own `==`, and nothing that a submission wrote is ever unpickled.
"""

import math
import numbers
import sys
from collections.abc import Callable, KeysView, Mapping, ValuesView
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

_RAW_KINDS = "biufMm"


@dataclass(frozen=True)
class Opaque:
    """An object that has no plain form. It equals no expected answer."""

    kind: str

    def __repr__(self) -> str:
        return f"<{self.kind}>"


@dataclass(frozen=True, eq=False)
class Estimator:
    """A scikit-learn estimator that stays with the student; `handle` finds it there."""

    kind: str
    params: dict[str, Any]
    handle: int
    classifies: bool

    def __repr__(self) -> str:
        return f"<{self.kind}>"


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance`, without paying to import a library that the notebook does not use."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def numbers_in(value: Any) -> np.ndarray:
    """All the numbers that a value holds, in one flat array."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return np.concatenate([np.empty(0), *map(numbers_in, value[:1000])])
    if isinstance(value, numbers.Real | np.bool_ | np.ndarray) or hasattr(value, "to_numpy"):
        with suppress(TypeError, ValueError, OverflowError):
            return np.asarray(value, float).ravel()
    return np.empty(0)


def encode(value: Any, keep: Callable[[object], int]) -> Any:
    """Reduce a value to None, numbers, text, bytes and lists. `keep` gives out handles."""

    def each(items: Any) -> list[Any]:
        return [encode(item, keep) for item in items]

    if value is None:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.ndarray):
        array = np.asarray(value)
        if array.dtype.kind in _RAW_KINDS:
            return ["array", array.dtype.str, list(array.shape), array.tobytes()]
        return ["objects", list(array.shape), each(array.ravel().tolist())]
    if isinstance(value, tuple):
        return ["tuple", each(value)]
    # Asking an abstract class is slow, so the commonest kinds come before these.
    if isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
        return int(value)
    if isinstance(value, numbers.Real | Decimal):
        return ["nan"] if math.isnan(value) else float(value)
    if isinstance(value, list | range | KeysView | ValuesView):
        return ["list", each(value)]
    if isinstance(value, set | frozenset):
        return ["set", each(value)]
    if isinstance(value, Mapping):
        return ["dict", each(value.keys()), each(value.values())]
    if is_instance(value, "pandas", "DataFrame"):
        columns = [column.to_numpy() for _, column in value.items()]
        return ["frame", *each([list(value.columns), value.index, columns])]
    if is_instance(value, "pandas", "Series"):
        return ["series", *each([value.name, value.index, value.to_numpy()])]
    if is_instance(value, "pandas", "Index") or is_instance(
        value, "pandas.api.extensions", "ExtensionArray"
    ):
        return encode(value.to_numpy(), keep)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return encode(value.toarray(), keep)
    if is_instance(value, "sklearn.base", "BaseEstimator"):
        params = encode(value.get_params(deep=False), keep)
        classifies = is_instance(value, "sklearn.base", "ClassifierMixin")
        return ["estimator", type(value).__name__, params, keep(value), classifies]
    return ["opaque", type(value).__name__]


def decode(data: Any) -> Any:
    """Undo `encode`. The data is untrusted: anything malformed raises."""
    match data:
        case None | bool() | int() | float() | str():
            return data
        case ["nan"]:
            return math.nan
        case ["array", str(dtype), list(shape), bytes(raw)] if np.dtype(dtype).kind in _RAW_KINDS:
            return np.frombuffer(raw, dtype).reshape(shape).copy()
        case ["objects", list(shape), list(items)]:
            return np.fromiter(map(decode, items), object, len(items)).reshape(shape)
        case ["tuple", list(items)]:
            return tuple(map(decode, items))
        case ["list", list(items)]:
            return list(map(decode, items))
        case ["set", list(items)]:
            return set(map(decode, items))
        case ["dict", list(keys), list(values)]:
            return dict(zip(map(decode, keys), map(decode, values), strict=True))
        case ["frame", names, index, columns]:
            import pandas as pd

            frame = pd.DataFrame(dict(enumerate(decode(columns))), index=decode(index))
            return frame.set_axis(decode(names), axis="columns")
        case ["series", name, index, values]:
            import pandas as pd

            return pd.Series(decode(values), index=decode(index), name=decode(name))
        case ["estimator", str(kind), params, int(handle), bool(classifies)]:
            return Estimator(kind, dict(decode(params)), handle, classifies)
        case ["opaque", str(kind)]:
            return Opaque(kind)
    raise ValueError("not plain data")
