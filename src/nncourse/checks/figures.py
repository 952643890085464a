"""Judge a plot from its data, labels and scales."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nncourse.checks.failure import CheckFailed, Mistake

# The heights due at the given x, or a function that gives them for any x.
Heights = ArrayLike | Callable[[np.ndarray], np.ndarray]
Box = tuple[float, float, float, float]

_LOG_OF_VALUES = Mistake(
    "plot-log-of-values", "Plot the values themselves. A logarithmic axis does the rest."
)
_CUT_SHORT = Mistake("curve-cut-short", "Draw each curve in full, though their lengths differ.")
_MOST_STEPS = 400  # along one straight piece of a line


@dataclass
class Curve:
    """A line, a set of markers (`joined` is False) or the tops of a set of bars."""

    x: np.ndarray
    y: np.ndarray
    label: str
    joined: bool
    looks: list[str]  # how its markers look, repeated along it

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
        self.xlabel, self.ylabel = drawn["xlabel"], drawn["ylabel"]
        self.xscale, self.yscale = drawn["xscale"], drawn["yscale"]
        self.legend: list[str] = drawn["legend"]
        self._overwritten = bool(drawn["overwritten"])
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
        named: str = "",
        mistakes: Mapping[Mistake, Heights] | None = None,
    ) -> Curve:
        """Find the curve that shows `what`. Without `x`, only the heights are compared.

        Its entry in the legend must hold the text `named`, in either case.
        """
        if curve := self.find_curve(y, x=x, atol=atol):
            if named.lower() not in (curve.label or " ".join(self.legend)).lower():
                advice = f"The legend of {self.where} should call {what} {named!r}."
                raise CheckFailed("plot-legend-wrong", advice)
            return curve
        missing = f"No curve in {self.where} shows {what}."
        for mistake, heights in (mistakes or {}).items():
            if self.find_curve(heights, x=x, atol=atol):
                raise mistake.failure(missing)
        if x is not None and not callable(y):
            if self.find_curve(x, x=y, atol=atol):
                raise CheckFailed("plot-axes-swapped", f"{missing} Its x and y are swapped.")
            if self.find_curve(y, atol=atol):
                message = f"{missing} The heights are right, but not the positions along x."
                raise CheckFailed("plot-wrong-x", message)
        raise CheckFailed("plot-curve-missing", f"{missing} Check what you pass as x and y.")

    def expect_epochs(self, what: str, values: ArrayLike, *, named: str = "") -> Curve:
        """A loss curve or the like: all the values, against epochs that count from 0 or 1."""
        values = np.asarray(values, float)
        mistakes: dict[Mistake, Heights] = {}
        for curve in self.curves:
            if np.array_equal(curve.y, values[: len(curve.y)]):
                mistakes[_CUT_SHORT] = curve.y
            elif any(curve.follows(None, log(values), 1e-6) for log in (np.log10, np.log)):
                mistakes[_LOG_OF_VALUES] = curve.y
        curve = self.expect_curve(what, values, named=named, mistakes=mistakes)
        if not any(np.allclose(curve.x, first + np.arange(len(values))) for first in (0, 1)):
            raise CheckFailed("plot-wrong-x", "Put the epoch along x: 1, 2, 3 and so on.")
        return curve

    def expect_points(self, what: str, points: ArrayLike, classes: ArrayLike | None = None) -> None:
        """Each row of `points` is marked. Rows of different `classes` look different."""
        points = np.asarray(points, float)
        looks = [self._looks_at(point) for point in points]
        if not all(looks):
            if all(self._looks_at(point[::-1]) for point in points):
                advice = f"The markers in {self.where} are mirrored: their x and y are swapped."
                raise CheckFailed("plot-axes-swapped", advice)
            raise CheckFailed("points-missing", f"The markers in {self.where} should be {what}.")
        class_of: dict[frozenset[str], Any] = {}
        for look, own in zip(looks, [] if classes is None else np.asarray(classes), strict=False):
            if class_of.setdefault(look, own) != own:
                advice = f"The classes look alike in {self.where}. Colour them differently."
                raise CheckFailed("classes-look-alike", advice)

    def _looks_at(self, point: np.ndarray) -> frozenset[str]:
        return frozenset(
            curve.looks[index % len(curve.looks)] if curve.looks else ""
            for curve in self.curves
            for index in np.flatnonzero(np.hypot(curve.x - point[0], curve.y - point[1]) < 1e-6)
        )

    def expect_contour(
        self, points: ArrayLike, *, within: float, level: float = 0.5, only_in: Box | None = None
    ) -> None:
        """One contour or line passes `within` this distance of each row of `points`.

        In the box `only_in`, (left, right, bottom, top), it goes nowhere else.
        """
        due = np.asarray(points, float)
        joined = [np.column_stack([c.x, c.y]) for c in self.curves if c.joined]
        drawn = [*(contour.paths for contour in self.contours), joined]
        lines = [line for paths in drawn if len(line := _traced(paths, within / 4))]
        if not lines:
            raise CheckFailed("boundary-missing", f"No boundary shows in {self.where}.")

        def follows(line: np.ndarray, course: np.ndarray) -> bool:
            return only_in is None or _near(_inside(line, only_in), course, within)

        if any(follows(line, due) and _near(due, line, within) for line in lines):
            return
        if only_in and any(follows(line, due) for line in lines):
            advice = f"Part of the boundary is missing from {self.where}. Is your grid too small?"
            raise CheckFailed("grid-too-small", advice)
        mirrored = due[:, ::-1]
        if any(follows(line, mirrored) and _near(mirrored, line, within) for line in lines):
            advice = f"The boundary in {self.where} is mirrored: its x and y are swapped."
            raise CheckFailed("plot-axes-swapped", advice)
        if self.contours and not any(np.isclose(each.level, level) for each in self.contours):
            advice = f"The boundary is the contour at {level:g}. Set `levels` to draw that line."
            raise CheckFailed("boundary-wrong-level", advice)
        raise CheckFailed(
            "boundary-misplaced",
            f"The boundary in {self.where} is not where the model changes its mind. Check which "
            "model gets the grid, in what form, and that the grid spans the points.",
        )

    def expect_labels(self, *, legend: int = 0) -> None:
        """Both axes are labelled, and a legend has at least `legend` different entries."""
        for axis, label in ("x", self.xlabel), ("y", self.ylabel):
            if not label.strip():
                message = f"The {axis} axis of {self.where} has no label. Say what it measures."
                if self._overwritten:
                    message += (
                        " A label function has been assigned to with `=`, which destroys it. "
                        "Call it instead, and restart the kernel."
                    )
                elif self.where.startswith("panel"):
                    message += f" `plt.{axis}label` labels only the axes that were made last."
                raise CheckFailed("plot-label-missing", message)
        if len(set(self.legend)) < legend:
            labelled = len({curve.label for curve in self.curves} - {""}) >= legend
            remedy = "Call" if labelled else "Give each its own `label=`, and call"
            raise CheckFailed(
                "plot-legend-missing",
                f"A reader cannot tell the curves in {self.where} apart. "
                f"{remedy} `legend()` after they are drawn.",
            )

    def expect_scales(self, *, x: str | None = None, y: str | None = None) -> None:
        for axis, due, used in ("x", x, self.xscale), ("y", y, self.yscale):
            if due not in (None, used):
                message = f"The {axis} axis of {self.where} needs a {due} scale, not {used}."
                raise CheckFailed("plot-wrong-scale", message)


def _traced(paths: list[np.ndarray], step: float) -> np.ndarray:
    """Points all along some paths, which list only the ends of their straight pieces."""
    paths = [path[np.isfinite(path).all(axis=1)] for path in paths]
    starts, ends = (
        np.vstack([np.empty((0, 2)), *(path[part] for path in paths)])
        for part in (slice(-1), slice(1, None))
    )
    gaps = 1 + np.minimum(np.hypot(*(ends - starts).T) / step, _MOST_STEPS).astype(int)
    piece = np.repeat(np.arange(len(gaps)), gaps + 1)
    along = (np.arange(len(piece)) - np.searchsorted(piece, piece)) / gaps[piece]
    return starts[piece] + along[:, None] * (ends - starts)[piece]


def _inside(line: np.ndarray, box: Box) -> np.ndarray:
    left, right, bottom, top = box
    return line[((line > (left, bottom)) & (line < (right, top))).all(axis=1)]


def _near(points: np.ndarray, others: np.ndarray, within: float) -> bool:
    from scipy.spatial import KDTree

    return len(points) > 0 and KDTree(others).query(points)[0].max() < within
