"""A plain value as Python text that rebuilds it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nncourse.checks.plain import is_instance

_DIGITS = 12  # fewer than a float has, so that another processor writes the same text


def spell(value: Any, other: Callable[[Any], str], most: float = np.inf) -> str:
    """`other` spells `np`, `pd`, whatever is not plain, and arrays of more than `most` entries."""

    def each(items: Any) -> str:
        return ", ".join(spell(item, other, most) for item in items)

    match value:
        case object(size=int(size)) if size > most:
            return other(value)
        case np.generic():
            return spell(value.item(), other)
        case None | int() | str() | range() | slice():
            return repr(value)
        case float():
            rounded = float(f"{value:.{_DIGITS}g}")
            return repr(rounded) if np.isfinite(value) else f"float({str(value)!r})"
        case tuple():
            return f"({each(value)}{',' if len(value) == 1 else ''})"
        case list():
            return f"[{each(value)}]"
        case set():
            return (
                "{" + ", ".join(sorted(each([item]) for item in value)) + "}" if value else "set()"
            )
        case dict():
            return "{" + ", ".join(f"{each([k])}: {each([v])}" for k, v in value.items()) + "}"
        case np.ndarray():
            evident = value.size and (value.dtype.kind == "U" or value.dtype in (float, bool, int))
            typed = "" if evident else f", {value.dtype.name!r}"
            shaped = "" if value.size else f".reshape({value.shape})"
            return f"{other(np)}.array({each([value.tolist()])}{typed}){shaped}"
    if is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series"):
        import pandas as pd

        index = value.index.tolist()
        rest = "" if index == list(range(len(index))) else f", index={each([index])}"
        if isinstance(value, pd.Series):
            rest += "" if value.name is None else f", name={each([value.name])}"
            return f"{other(pd)}.Series({each([value.tolist()])}{rest})"
        return f"{other(pd)}.DataFrame({each([value.to_dict('list')])}{rest})"
    return other(value)
