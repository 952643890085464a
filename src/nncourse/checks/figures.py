"""Judge a plot from its data, labels and scales."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nncourse.checks.failure import CheckFailed, Mistake

# The heights due at the given x, or a function that gives them for any x.
Heights = ArrayLike | Callable[[np.ndarray], np.ndarray]


@dataclass
class Curve:
    """A line, a set of markers (`joined` is False) or the tops of a set of bars."""

    x: np.ndarray
    y: np.ndarray
    label: str
    joined: bool

    def follows(self, x: ArrayLike | None, y: Heights, atol: float) -> bool:
        if self.x.size < 2:
            return False
        if callable(y):
            return bool(np.allclose(self.y, y(self.x), rtol=1e-6, atol=atol))
        heights = np.asarray(y, float)
        if heights.shape != self.y.shape:
            return False
        if x is None:
            return bool(np.allclose(self.y, heights, rtol=1e-6, atol=atol))
        due, drawn = np.array([np.asarray(x, float), heights]), np.array([self.x, self.y])
        due, drawn = due[:, np.lexsort(due[::-1])], drawn[:, np.lexsort(drawn[::-1])]
        return bool(np.allclose(drawn[0], due[0]) and np.allclose(drawn[1], due[1], 1e-6, atol))


@dataclass
class Field:
    """The coloured cells of `pcolormesh` or `imshow`, flattened: centres and values."""

    x: np.ndarray
    y: np.ndarray
    value: np.ndarray


@dataclass
class Contour:
    """One level of `contour`, or the band from `level` upwards of `contourf`."""

    level: float
    filled: bool
    paths: list[np.ndarray]


class Panel:
    """One axes of the student's figure."""

    def __init__(self, where: str, drawn: dict[str, Any]) -> None:
        self.where = where
        self.title, self.xlabel, self.ylabel = drawn["title"], drawn["xlabel"], drawn["ylabel"]
        self.xscale, self.yscale = drawn["xscale"], drawn["yscale"]
        self.legend: list[str] = drawn["legend"]
        self.curves = [Curve(**curve) for curve in drawn["curves"]]
        self.fields = [Field(**field) for field in drawn["fields"]]
        self.contours = [Contour(**contour) for contour in drawn["contours"]]

    def find_curve(
        self, y: Heights, *, x: ArrayLike | None = None, atol: float = 1e-6
    ) -> Curve | None:
        return next((curve for curve in self.curves if curve.follows(x, y, atol)), None)

    def expect_curve(
        self,
        what: str,
        y: Heights,
        *,
        x: ArrayLike | None = None,
        atol: float = 1e-6,
        mistakes: Mapping[Mistake, Heights] | None = None,
    ) -> Curve:
        """Find the curve that shows `what`. Without `x`, only the heights are compared."""
        if curve := self.find_curve(y, x=x, atol=atol):
            return curve
        missing = f"No curve in {self.where} shows {what}."
        for mistake, heights in (mistakes or {}).items():
            if self.find_curve(heights, x=x, atol=atol):
                raise CheckFailed(mistake.name, f"{mistake.advice}\n{missing}")
        if x is not None and not callable(y):
            if self.find_curve(x, x=y, atol=atol):
                raise CheckFailed("plot-axes-swapped", f"{missing} Its x and y are swapped.")
            if self.find_curve(y, atol=atol):
                message = f"{missing} The heights are right, but not the positions along x."
                raise CheckFailed("plot-wrong-x", message)
        raise CheckFailed("plot-curve-missing", f"{missing} Check what you pass as x and y.")

    def expect_labels(self, *, legend: int = 0) -> None:
        """Both axes are labelled, and a legend has at least `legend` different entries."""
        for axis, label in ("x", self.xlabel), ("y", self.ylabel):
            if not label.strip():
                message = f"The {axis} axis of {self.where} has no label. Say what it measures."
                raise CheckFailed("plot-label-missing", message)
        if len(set(self.legend)) < legend:
            raise CheckFailed(
                "plot-legend-missing",
                f"A reader cannot tell the curves in {self.where} apart. "
                "Give each its own `label=` and call `legend()`.",
            )

    def expect_scales(self, *, x: str | None = None, y: str | None = None) -> None:
        for axis, due, used in ("x", x, self.xscale), ("y", y, self.yscale):
            if due not in (None, used):
                message = f"The {axis} axis of {self.where} needs a {due} scale, not {used}."
                raise CheckFailed("plot-wrong-scale", message)
