"""What the notebooks draw with: a colour-blind-safe style, alt text and a network diagram."""

import base64
import html
import io
from collections.abc import Sequence
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PURPLE, SKY = "#D55E00", "#CC79A7", "#56B4E9"
GREY = "#666666"
# For an output from 0 (blue) to 1 (orange).
TWO_CLASSES = LinearSegmentedColormap.from_list("two classes", [SKY, "white", ORANGE])


def use_course_style() -> None:
    plt.rcParams.update(
        {
            "axes.prop_cycle": plt.cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "black"]),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "figure.facecolor": "white",  # keeps black text legible in a dark theme
            "figure.figsize": (6.4, 3.8),
            "image.cmap": "cividis",
        }
    )


def show(alt: str, figure: Figure | None = None) -> None:
    """Display a figure, by default the current one, with text for those who cannot see it."""
    figure = figure or plt.gcf()
    png = io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight")
    plt.close(figure)
    data = base64.b64encode(png.getvalue()).decode()
    image = f'<img alt="{html.escape(alt)}" src="data:image/png;base64,{data}">'
    display({"text/html": image, "text/plain": alt}, raw=True)


def draw_network(
    layer_sizes: Sequence[int],
    layer_names: Sequence[str] = (),
    unit_names: Sequence[Sequence[str]] = (),
    ax: Axes | None = None,
) -> Axes:
    """Draw a fully connected network from left to right."""
    if ax is None:
        _, ax = plt.subplots(figsize=(1.9 * len(layer_sizes), 0.9 + 0.65 * max(layer_sizes)))
    heights = [(size - 1) / 2 - np.arange(size) for size in layer_sizes]
    top = max(layer_sizes) / 2
    for layer, (sources, targets) in enumerate(pairwise(heights)):
        for source in sources:
            for target in targets:
                ax.plot([layer, layer + 1], [source, target], color=GREY, lw=0.8, zorder=1)
    for layer, units in enumerate(heights):
        colour = "white" if layer == 0 else ORANGE if layer == len(heights) - 1 else SKY
        ax.scatter(np.full(len(units), layer), units, 750, colour, edgecolors="black", zorder=2)
    for layer, names in enumerate(unit_names):
        for height, name in zip(heights[layer], names, strict=False):
            ax.text(layer, height, name, ha="center", va="center")
    for layer, name in enumerate(layer_names):
        ax.text(layer, -top, name, ha="center", va="top")
    ax.set(xlim=(-0.4, len(heights) - 0.6), ylim=(-top - 0.5, top))
    ax.axis("off")
    return ax
