"""The student's side of a plot check: run their function and list what it drew."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from numbers import Real
from typing import Any
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryLocator
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.container import BarContainer
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.lines import AxLine
from matplotlib.text import Annotation
from matplotlib.ticker import FixedLocator

_MOST_LOOKS = 500


def describe_drawing(draw: Callable[[], object]) -> list[dict[str, Any]]:
    """Describe every axes that `draw` made or returned. Nothing is rendered."""
    with _figures_of(draw) as figures:
        return [
            _describe(axes)
            for figure in figures
            for axes in figure.axes
            if axes.get_visible() and axes.get_label() != "<colorbar>" and axes.has_data()
        ]


def show_drawing(draw: Callable[[], object]) -> None:
    """Let a student see the plot that a check has faulted."""
    from nncourse import plots

    with suppress(Exception), warnings.catch_warnings(), _figures_of(draw) as figures:
        warnings.simplefilter("ignore")
        for figure in figures[:2]:
            plots.show("What your function drew for the check.", figure)


@contextmanager
def _figures_of(draw: Callable[[], object]) -> Iterator[list[Figure]]:
    earlier = set(plt.get_fignums())

    def skip(*args: object, **kwargs: object) -> None:
        """Showing or closing would discard the figure; layout only costs time."""

    try:
        with (
            patch.multiple(plt, show=skip, close=skip),
            patch.multiple(Figure, show=skip, tight_layout=skip),
        ):
            returned = draw()
        figures = [plt.figure(number) for number in plt.get_fignums() if number not in earlier]
        if isinstance(returned, Figure) and returned not in figures:
            figures.append(returned)
        yield figures
    finally:
        for number in set(plt.get_fignums()) - earlier:
            plt.close(number)


def _describe(axes: Axes) -> dict[str, Any]:
    figure = axes.figure.figure  # the whole one, if the axes are in a subfigure
    curves, fields, contours = [], [], []

    def add_curve(points: Any, label: object, joined: bool, looks: Sequence[object] = ()) -> None:
        x, y = np.asarray(points, float).reshape(-1, 2).T
        drawn = len(np.trim_zeros(~np.isnan(y), "b"))  # pandas pads shorter columns with NaN
        curves.append(
            {
                "x": _as_labelled(axes, x[:drawn]),
                "y": y[:drawn],
                "label": "" if str(label).startswith("_") else str(label),
                "joined": joined,
                "looks": [str(look) for look in looks[:_MOST_LOOKS]],
            }
        )

    legends = [legend for legend in [axes.get_legend(), *figure.legends] if legend]
    legend = [text.get_text() for each in legends for text in each.get_texts()]
    lines = [line for line in axes.lines if line.get_visible()]
    # `legend(["a", "b"])` names the lines in order without labelling them.
    by_order = all(str(line.get_label()).startswith("_") for line in lines)
    for index, line in enumerate(lines):
        label = legend[index] if by_order and index < len(legend) else line.get_label()
        points = line.get_xydata()
        if isinstance(line, AxLine):  # it holds its ends in coordinates of its own
            points = (line.get_transform() - axes.transData).transform(points)
        look = line.get_markerfacecolor(), line.get_marker(), line.get_markersize()
        add_curve(points, label, line.get_linestyle() != "None", [look])
    for text in axes.texts:  # a point may be marked with its class's name
        place = text.xy if isinstance(text, Annotation) else text.get_position()
        if all(isinstance(coordinate, Real) for coordinate in place):
            add_curve(place, "", False, [text.get_text()])
    for bars in axes.containers:
        if isinstance(bars, BarContainer):
            tops = [(bar.get_center()[0], bar.get_height()) for bar in bars]
            add_curve(tops, bars.get_label(), False)
    for item in axes.collections:
        if isinstance(item, PathCollection):
            add_curve(item.get_offsets(), item.get_label(), False, _looks(item))
        elif isinstance(item, ContourSet):
            for level, path in zip(item.levels, item.get_paths(), strict=False):
                path.should_simplify = False  # it would merge points as if they were pixels
                rings = path.to_polygons(closed_only=False) if len(path) else []
                contours.append({"level": level, "filled": item.filled, "paths": rings})
        elif isinstance(item, QuadMesh):
            corners = np.asarray(item.get_coordinates())
            centres = (corners[1:, 1:] + corners[:-1, :-1]) / 2
            fields.append(_field(centres[..., 0], centres[..., 1], item.get_array()))
        elif isinstance(item, LineCollection):
            for segment in item.get_segments():
                add_curve(segment, item.get_label(), True)
    for image in axes.images:
        values = np.asarray(image.get_array())
        left, right, bottom, top = image.get_extent()
        first, last = (bottom, top) if image.origin == "lower" else (top, bottom)
        across = np.linspace(left, right, 2 * values.shape[1] + 1)[1::2]
        down = np.linspace(first, last, 2 * values.shape[0] + 1)[1::2]
        x, y = np.meshgrid(across, down)
        fields.append(_field(x, y, values))

    label_setters: list[object] = [plt.xlabel, plt.ylabel, axes.set_xlabel, axes.set_ylabel]
    shared_x = [other.get_xlabel() for other in axes.get_shared_x_axes().get_siblings(axes)]
    shared_y = [other.get_ylabel() for other in axes.get_shared_y_axes().get_siblings(axes)]
    return {
        "xlabel": axes.get_xlabel() or max(shared_x) or figure.get_supxlabel(),
        "ylabel": axes.get_ylabel() or max(shared_y) or figure.get_supylabel(),
        "xscale": axes.get_xscale(),
        "yscale": axes.get_yscale(),
        "legend": legend,
        "overwritten": not all(callable(setter) for setter in label_setters),
        "curves": curves,
        "fields": [field for field in fields if field["x"].size == field["value"].size],
        "contours": contours,
    }


def _as_labelled(axes: Axes, x: np.ndarray) -> np.ndarray:
    """Evenly spaced places that are labelled with numbers stand for those numbers."""
    if not isinstance(axes.xaxis.get_major_locator(), FixedLocator | StrCategoryLocator):
        return x
    try:
        labels = [float(label.get_text()) for label in axes.get_xticklabels()]
        return np.array([labels[list(axes.get_xticks()).index(place)] for place in x])
    except ValueError:
        return x


def _looks(markers: PathCollection) -> list[object]:
    """For each marker, or for all of them alike: its colours, size and shape."""
    markers.update_scalarmappable()
    shapes = [hash(np.asarray(path.vertices).tobytes()) for path in markers.get_paths()]
    traits: list[Any] = [
        markers.get_facecolor(),
        markers.get_edgecolor(),
        markers.get_sizes(),
        shapes,
    ]
    traits = [np.asarray(trait).tolist() for trait in traits if len(trait)]
    count = min(max(map(len, traits), default=0), _MOST_LOOKS)
    return [[trait[index % len(trait)] for trait in traits] for index in range(count)]


def _field(x: Any, y: Any, values: Any) -> dict[str, Any]:
    return {"x": np.ravel(x), "y": np.ravel(y), "value": np.asarray(values, float).ravel()}
