"""Judge a fitted scikit-learn model on its method: its settings and the rows it was given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nncourse.checks.failure import CheckFailed, Mistake
from nncourse.checks.plain import Estimator
from nncourse.checks.values import brief, matches

if TYPE_CHECKING:
    from nncourse.checks.answer import Answer
    from nncourse.checks.work import Work

_WITHOUT_EFFECT = {"verbose", "n_jobs", "copy", "copy_X", "cache_size"}
_MOST_FITS = 256

# The tests' own fits, which are the same for a whole class. Under the grader they live in the
# judge's process: a submission can neither reach nor add to them.
known_fits: dict[str, Any] = {}


def fitted(estimator: Any, X: Any, y: Any = None) -> Any:
    """A fitted copy of `estimator`, seeded with 0 where it has no seed. Do not change it."""
    import joblib
    from sklearn.base import clone

    model = clone(estimator)
    params = model.get_params()
    model.set_params(**{k: 0 for k in params if k.endswith("random_state") and params[k] is None})
    key = joblib.hash((model, X, y))
    if key not in known_fits:
        if len(known_fits) >= _MOST_FITS:
            del known_fits[next(iter(known_fits))]
        known_fits[key] = model.fit(X, y)
    return known_fits[key]


@dataclass(frozen=True, eq=False)
class Model:
    work: "Work"
    label: str
    estimator: Estimator

    def __repr__(self) -> str:
        return repr(self.estimator)

    @property
    def kind(self) -> str:
        return self.estimator.kind

    @property
    def params(self) -> dict[str, Any]:
        return self.estimator.params

    @property
    def steps(self) -> list["Model"]:
        """The steps of a Pipeline, or else the model alone."""
        if self.kind != "Pipeline":
            return [self]
        inner = [step for _, step in self.params["steps"] if isinstance(step, Estimator)]
        return [Model(self.work, self.label, step) for step in inner] or [self]

    @property
    def final(self) -> "Model":
        return self.steps[-1]

    def attribute(self, name: str) -> "Answer":
        """A fitted attribute, such as `loss_curve_`."""
        return self.work.ask(f"`{name}` of {self.label}", name, handle=self.estimator.handle)

    def call(self, method: str, *args: Any) -> "Answer":
        """The result of a method, such as `predict`."""
        label = f"`{method}` of {self.label}"
        return self.work.ask(label, method, (args, {}), handle=self.estimator.handle)

    def expect_settings(self, kind: str | None = None, **settings: Any) -> None:
        if kind not in (None, self.kind):
            message = f"{self.label} is a `{self.kind}`, but the exercise asks for `{kind}`."
            raise CheckFailed("wrong-model", message)
        for name, due in settings.items():
            used: Any = self.params.get(name)
            if name == "hidden_layer_sizes":  # scikit-learn takes 8, [8] and (8,) alike
                used, due = (tuple(np.ravel(sizes).tolist()) for sizes in (used, due))
            if not matches(used, due, rtol=1e-9, atol=0):
                raise CheckFailed(
                    "seed-not-fixed"
                    if name == "random_state" and used is None
                    else "wrong-setting",
                    f"{self.label} has `{name}={brief(used)}`, "
                    f"but the exercise asks for `{name}={brief(due)}`.",
                )

    def expect_trained_like(
        self,
        twin: Any,
        X: Any,
        y: Any = None,
        *,
        tolerance: float = 1e-3,
        mistakes: Mapping[Mistake, tuple[Any, Any]] | None = None,
    ) -> Any:
        """The model behaves as the unfitted `twin` does once fitted to (X, y) on this machine.

        `tolerance` is a share of the outputs' spread. `mistakes` give other (X, y) that the
        student may have fitted to. Returns the fitted twin.
        """
        methods = ("predict_proba", "decision_function", "predict", "transform")
        method = next(name for name in methods if hasattr(twin, name))
        outputs = self.call(method, X)

        def behaves_like(model: Any) -> bool:
            due = np.asarray(getattr(model, method)(X), float)
            return outputs.equals(due, rtol=0, atol=tolerance * due.std() + 1e-9)

        if behaves_like(right := fitted(twin, X, y)):
            return right
        last = twin.steps[-1][1] if hasattr(twin, "steps") else twin
        settings = last.get_params(deep=False)
        self.final.expect_settings(
            type(last).__name__,
            **{k: v for k, v in settings.items() if k not in _WITHOUT_EFFECT and v is not None},
        )
        for mistake, rows in (mistakes or {}).items():
            if behaves_like(fitted(twin, *rows)):
                raise CheckFailed(mistake.name, mistake.advice)
        raise CheckFailed(
            "fitted-on-other-data",
            f"{self.label} has the right settings, but has not learned from the training rows "
            "that your function was given. Fit it once, on those arguments as they are.",
        )
