"""Use each imported library once: its first use fills caches, which every fork then inherits."""

import io
import sys

import numpy as np

from nncourse.checks.namespace import quiet


def warm_up() -> None:
    with quiet():
        if "matplotlib.pyplot" in sys.modules:
            _draw()
        if "sklearn.neural_network" in sys.modules:
            _fit()


def _draw() -> None:
    import matplotlib.pyplot as plt

    from nncourse.checks.drawing import describe_drawing

    def draw() -> None:
        figure, axes = plt.subplots()
        axes.plot([0, 1], label="line")
        axes.legend()
        figure.savefig(io.BytesIO())

    describe_drawing(draw)


def _fit() -> None:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    X, y = np.eye(2), [0, 1]
    for kind, solver in (MLPClassifier, "adam"), (MLPRegressor, "lbfgs"):
        kind(solver=solver, max_iter=2, random_state=0).fit(X, y).score(X, y)
