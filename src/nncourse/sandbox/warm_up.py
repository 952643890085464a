"""Use each imported library once: its first use fills caches, which every fork then inherits."""

import inspect
import io
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import cycle, islice
from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt

from nncourse.checks.namespace import quiet
from nncourse.checks.plain import encode
lazy from nncourse.checks.drawing import describe_drawing

_SETTINGS = {"max_iter": 2, "n_estimators": 1, "transformers": [("all", "passthrough", [0])]}
_TIMES = 8  # Python adapts a function's code to its use after this many calls


def warm_up(imported: Iterable[object]) -> None:
    """`imported` are the modules, functions and classes that the notebook asks for."""
    X, y = np.eye(2), np.arange(2)
    tables = [X, pandas.DataFrame(X)] if (pandas := sys.modules.get("pandas")) else [X]
    results: list[object] = [*tables, X.sum(), y.sum(), (1, 1.0), {"": abs}]
    with quiet():
        if "matplotlib.pyplot" in sys.modules:
            _draw()
        for kind in imported:
            if isinstance(kind, type) and hasattr(kind, "fit"):
                with suppress(Exception):  # it needs other data, or settings
                    results.append(_fitted(kind, tables, y))
    encode(results * _TIMES, id)


@cache  # once is enough, however many libraries are imported later
def _draw() -> None:
    def draw() -> None:
        figure, axes = plt.subplots()
        axes.plot([0, 1], label="line")
        axes.contour(np.eye(2))
        axes.legend()
        figure.savefig(io.BytesIO())

    describe_drawing(draw)
    plt.uninstall_repl_displayhook()  # it draws each figure once more, for a window


def _fitted(kind: Any, tables: list[Any], y: np.ndarray) -> object:
    accepted = inspect.signature(kind).parameters
    model = kind(**{name: value for name, value in _SETTINGS.items() if name in accepted})
    for X in islice(cycle(tables), _TIMES):
        model.fit(X, y)
        if hasattr(model, "score"):
            model.score(X, y)
    return model
