"""What the student's code gave back, a value or a model, and what a test can expect of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from nncourse.checks import comparing, fitting
from nncourse.checks import mistakes as known
from nncourse.checks.asking import Asker, Remote
from nncourse.checks.cases import Case, Compared, Outcomes, evaluated, failure_for
from nncourse.checks.failure import WRONG_VALUE, CheckFailed, Mistake
from nncourse.checks.fitting import Rows
from nncourse.checks.gradients import find_pattern, lies_between
from nncourse.checks.plain import Estimator
from nncourse.checks.wrapping import WRONG_WRAPPING, alias_of, reshaped, rewrapped


@dataclass(frozen=True, eq=False)
class Answer:
    asker: Asker
    label: str
    value: Any

    def __getitem__(self, key: Any) -> "Answer":
        """An entry of a dict, or a column of a table."""
        own = alias_of(key, self.value) if isinstance(self.value, dict) else key
        if own is not key and self.asker.lenient:
            self.asker.excuse(WRONG_WRAPPING.failure(f"{self.label} has {own!r} for {key!r}."))
        found = comparing.entry(self.label, self.value, own if self.asker.lenient else key)
        return Answer(self.asker, comparing.inside(self.label, key), found)

    def called(self, label: str) -> "Answer":
        """The same answer, under a name that reads better in messages."""
        return Answer(self.asker, label, self.value)

    def parts(self, *names: str) -> list["Answer"]:
        """Unpack a tuple or list that must have one item for each name."""
        items = comparing.as_parts(self.label, self.value, len(names))
        return [
            Answer(self.asker, f"`{name}` from {self.label}", item)
            for name, item in zip(names, items, strict=True)
        ]

    def each(self, count: int) -> list["Answer"]:
        """The items of a list that must have this many."""
        items = comparing.as_parts(self.label, self.value, count)
        return [
            Answer(self.asker, comparing.inside(self.label, index), item)
            for index, item in enumerate(items)
        ]

    def entries(self, keys: Sequence[Any]) -> list["Answer"]:
        """The values of a dict that must have just these keys, in their order."""
        if isinstance(self.value, dict) and set(self.value) != set(keys):
            found, due = (comparing.brief(list(each)) for each in (self.value, keys))
            raise known.GRID_NOT_FOLLOWED.failure(f"{self.label} has the keys {found}, not {due}.")
        return [self[key] for key in keys]

    def number(self) -> float:
        return float(self.array(()))

    def array(self, shape: comparing.Shape | None = None) -> np.ndarray:
        try:
            return comparing.as_array(self.label, self.value, shape)
        except CheckFailed as failure:
            if shape is None or not self.asker.lenient:
                raise
            array = comparing.as_array(self.label, reshaped(self.value, shape), shape)
            self.asker.excuse(WRONG_WRAPPING.failure(failure.message))
            return array

    def unwrapped(self, due: Any, rtol: float, atol: float) -> "Answer":
        """The answer in the wrapping of `due`, where a fault of form is excused."""
        if not self.asker.lenient:
            return self
        try:
            comparing.compare(self.label, self.value, due, rtol, atol)
        except CheckFailed as failure:
            proper = Answer(self.asker, self.label, rewrapped(self.value, due))
            if proper.equals(due, rtol=rtol, atol=atol):
                self.asker.excuse(WRONG_WRAPPING.failure(failure.message))
                return proper
        return self

    def model(self, kind: str | None = None, **settings: Any) -> "Model":
        """A scikit-learn model of this class and these settings, alone or ending a Pipeline."""
        if not isinstance(self.value, Estimator):
            raise comparing.wrong_type(self.label, self.value, f"a fitted {kind or 'model'}")
        model = Model(self.value, self.asker, self.label)
        model.final.expect_settings(kind, **settings)
        return model

    def equals(self, due: Any, *, rtol: float = 1e-6, atol: float = 1e-9) -> bool:
        return comparing.matches(self.value, due, rtol, atol)

    def expect(
        self, due: Any, *, rtol: float = 1e-6, atol: float = 1e-9, mistakes: Outcomes | None = None
    ) -> None:
        """The answer is `due`: a number, array, text, or a tuple, dict or table of them."""
        value, mistakes = self.unwrapped(due, rtol, atol).value, mistakes or {}
        try:
            comparing.compare(self.label, value, due, rtol, atol)
        except CheckFailed as failure:
            self.asker.blame(self.label, due, [(value, due)])
            if failure.name != WRONG_VALUE:
                self.reject(mistakes, failure.message, rtol=rtol, atol=atol)
            self.asker.fail_soon(failure)
            case = Case((), due, evaluated(mistakes))
            self.asker.remember(self.label, Compared(case, value, rtol, atol, failure.message))
        else:  # a function is not kept, as a loop may change its variables before it is called
            case = Case((), due, {m: o for m, o in mistakes.items() if not callable(o)})
            self.asker.remember(self.label, Compared(case, value, rtol, atol))

    def expect_between(self, low: float, high: float, otherwise: Mistake) -> None:
        if not low <= self.number() <= high:
            raise otherwise.failure(f"{self.label} is {comparing.brief(self.number())}.")

    def expect_gradients(
        self,
        slopes: Mapping[str, Any],
        other_side: Mapping[str, Any] | None = None,
        *,
        penalty: Mapping[str, Any] | None = None,
        rows: int | None = None,
        rtol: float = 1e-4,
        atol: float = 1e-6,
        mistakes: Outcomes | None = None,
    ) -> None:
        """The answer is a dict of these slopes. The first wrong parameter is named.

        Give the slopes from one side and `other_side` to accept anything between the two at a
        kink. `penalty` (its share of each slope) and `rows` let more patterns be recognised.
        """
        for name in slopes:
            part = self[name]
            gradient = part.array()
            sides = np.asarray(slopes[name], float), np.asarray((other_side or slopes)[name], float)
            proper = reshaped(gradient, sides[0].shape) if self.asker.lenient else gradient
            if lies_between(proper, *sides, rtol, atol):
                part.array(sides[0].shape)
                continue
            smooth = sides[0][np.isclose(*sides, rtol=1e-2, atol=atol)]
            self.asker.blame(self.label, smooth, [])
            detail = f"`{name}` is the first parameter whose gradient is wrong."
            outcomes = {m: o[name] for m, o in evaluated(mistakes or {}).items() if name in o}
            part.reject(outcomes, detail, rtol=rtol, atol=atol)
            share = np.asarray(penalty[name]) if penalty and name in penalty else None
            if pattern := find_pattern(name, gradient, sides, share, rows, rtol, atol):
                raise pattern.failure()
            part.array(sides[0].shape)
            nearest = np.clip(gradient, np.minimum(*sides), np.maximum(*sides))
            try:
                comparing.compare(part.label, gradient, nearest, rtol, atol)
            except CheckFailed as failure:
                detail += f"\n{failure.message}"
            self.asker.fail_soon(CheckFailed(WRONG_VALUE, detail))
            return

    def reject(
        self, mistakes: Outcomes, evidence: str = "", *, rtol: float = 1e-6, atol: float = 1e-9
    ) -> None:
        """Fail if the answer is what one of these mistakes gives. NaN stands for any non-number."""
        for mistake, outcome in evaluated(mistakes).items():
            if comparing.looks_like(self.value, outcome, rtol, atol):
                raise failure_for(mistake, self.value, evidence) from None


@dataclass(frozen=True, eq=False)
class Model(Remote):
    """A scikit-learn model, judged on its method: its settings and the rows it was given."""

    asker: Asker
    label: str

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
        return [Model(step, self.asker, self.label) for step in inner] or [self]

    @property
    def final(self) -> "Model":
        return self.steps[-1]

    def attribute(self, name: str) -> Answer:
        """A fitted attribute, such as `loss_curve_`."""
        return self._ask(name, None)

    def call(self, method: str, *args: Any) -> Answer:
        """The result of a method, such as `predict`."""
        return self._ask(method, (args, {}))

    def _ask(self, name: str, arguments: Any) -> Answer:
        label = f"`{name}` of {self.label}"
        value = self.asker.ask(label, name, arguments, handle=self.estimator.handle)
        return Answer(self.asker, label, value)

    def expect_settings(self, kind: str | None = None, **settings: Any) -> None:
        fitting.expect_settings(self.label, self.estimator, kind, settings)

    def expect_own_score(
        self, score: Answer, *, train: Rows, test: Rows, on: str = "test", atol: float = 1e-3
    ) -> None:
        """`score` is this model's r² or accuracy on the rows that `on` names."""

        def predicted(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
            return np.asarray(rows[1]), self.call("predict", rows[0]).array((len(rows[1]),))

        own, other = (test, train) if on == "test" else (train, test)
        mixed_up = known.TRAIN_SCORE_AS_TEST if on == "test" else known.TEST_SCORE_AS_TRAIN
        truth, guesses = predicted(own)
        measure = fitting.measure_of(self.final.estimator)
        mistakes = {
            mixed_up: lambda: measure(*predicted(other)),
            known.R2_ARGUMENTS_SWAPPED: lambda: measure(guesses, truth),
        }
        score.expect(measure(truth, guesses), atol=atol, mistakes=mistakes)

    def expect_trained_like(
        self,
        twin: Any,
        X: Any,
        y: Any = None,
        *,
        test: Rows | None = None,
        tolerance: float = 1e-3,
        mistakes: Mapping[Mistake, Rows] | None = None,
    ) -> Any:
        """The model behaves as the unfitted `twin` does once fitted to (X, y) on this machine.

        `tolerance` is a share of the outputs' spread. `mistakes` give other rows that the student
        may have fitted to, and `test` adds the two usual ones. Returns the fitted twin.
        """
        methods = ("predict_proba", "decision_function", "predict", "transform")
        method = next(name for name in methods if hasattr(twin, name))
        outputs = self.call(method, X)

        def behaves_like(model: Any) -> bool:
            due = np.asarray(getattr(model, method)(X), float)
            if not outputs.equals(due, rtol=0, atol=tolerance * due.std() + 1e-9):
                return False
            # After few updates the weights hardly show which rows were used. The losses do.
            last = fitting.last_step(model)
            if not hasattr(last, "loss_curve_") or self.final.kind != type(last).__name__:
                return True
            return self.final.attribute("loss_curve_").equals(last.loss_curve_, rtol=tolerance)

        if behaves_like(right := fitting.fitted(twin, X, y)):
            return right
        last = fitting.last_step(twin)
        self.final.expect_settings(type(last).__name__, **fitting.telling_settings(last))
        other_rows = dict(mistakes or {})
        if test:
            other_rows[known.FITTED_ON_TEST_ROWS] = fitting.joined((X, y), test)
            other_rows[known.TRAIN_TEST_SWAPPED] = test
        for mistake, rows in other_rows.items():
            with suppress(ValueError):  # too few rows for this model
                if behaves_like(fitting.fitted(twin, *rows)):
                    raise mistake.failure()
        raise CheckFailed(
            "fitted-on-other-data",
            f"{self.label} has the right settings, but has not learned from the training rows "
            "that your function was given. Fit it once, on those arguments as they are.",
        )
