"""What checks know of scikit-learn: seeded fits, settings and scores."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nncourse.checks.comparing import brief, matches
from nncourse.checks.failure import CheckFailed
from nncourse.checks.plain import Estimator, is_instance

Rows = tuple[Any, Any]  # (X, y)

_WITHOUT_EFFECT = {"verbose", "n_jobs", "copy", "copy_X", "cache_size"}


def fitted(estimator: Any, X: Any, y: Any = None) -> Any:
    """A fitted copy of `estimator`, seeded with 0 where it has no seed."""
    from sklearn.base import clone

    model = clone(estimator)
    params = model.get_params()
    model.set_params(**{k: 0 for k in params if k.endswith("random_state") and params[k] is None})
    return model.fit(X, y)


def last_step(model: Any) -> Any:
    return model.steps[-1][1] if hasattr(model, "steps") else model


def telling_settings(model: Any) -> dict[str, Any]:
    """Those that decide what it learns."""
    settings = model.get_params(deep=False)
    return {k: v for k, v in settings.items() if k not in _WITHOUT_EFFECT and v is not None}


def joined(first: Rows, second: Rows) -> Rows:
    def join(a: Any, b: Any) -> Any:
        if is_instance(a, "pandas", "DataFrame"):
            import pandas as pd

            return pd.concat([a, b])
        return np.concatenate([a, b])

    return join(first[0], second[0]), join(first[1], second[1])


def measure_of(model: Estimator) -> Callable[[np.ndarray, np.ndarray], float]:
    """What the model's `score` computes, from the truth and the predictions."""
    from sklearn.metrics import accuracy_score, r2_score

    return accuracy_score if model.classifies else r2_score


def expect_settings(
    label: str, model: Estimator, kind: str | None, settings: Mapping[str, Any]
) -> None:
    if kind not in (None, model.kind):
        advice = f"The exercise asks for a `{kind}`."
        raise CheckFailed("wrong-model", advice, f"{label} is a `{model.kind[:40]}`.")
    for name, due in settings.items():
        used: Any = model.params.get(name)
        if name == "hidden_layer_sizes":  # scikit-learn takes 8, [8] and (8,) alike
            used, due = (tuple(np.ravel(sizes).tolist()) for sizes in (used, due))
        if not matches(used, due, rtol=1e-9, atol=0):
            raise CheckFailed(
                "seed-not-fixed" if name == "random_state" and used is None else "wrong-setting",
                f"The exercise asks for `{name}={brief(due)}`.",
                f"{label} has `{name}={brief(used)}`.",
            )
