"""Something that the student's code gave back, and what a test can expect of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nncourse.checks import values
from nncourse.checks.failure import WRONG_VALUE, CheckFailed, Mistake
from nncourse.checks.gradients import find_pattern, lies_between
from nncourse.checks.models import Model
from nncourse.checks.plain import Estimator

if TYPE_CHECKING:
    from nncourse.checks.work import Work

# What each known mistake would have given: a value, or a function of no arguments that gives it.
Mistakes = Mapping[Mistake, Any]


@dataclass(frozen=True, eq=False)
class Answer:
    work: "Work"
    label: str
    value: Any

    def __getitem__(self, key: Any) -> "Answer":
        """An entry of a dict, or a column of a table."""
        found = values.entry(self.label, self.value, key)
        return Answer(self.work, values.inside(self.label, key), found)

    def called(self, label: str) -> "Answer":
        """The same answer, under a name that reads better in messages."""
        return Answer(self.work, label, self.value)

    def parts(self, *names: str) -> list["Answer"]:
        """Unpack a tuple or list that must have one item for each name."""
        items = values.as_parts(self.label, self.value, len(names))
        return [
            Answer(self.work, f"`{name}` from {self.label}", item)
            for name, item in zip(names, items, strict=True)
        ]

    def number(self) -> float:
        return float(self.array(()))

    def array(self, shape: values.Shape | None = None) -> np.ndarray:
        return values.as_array(self.label, self.value, shape)

    def model(self, kind: str | None = None, **settings: Any) -> Model:
        """A scikit-learn model of this class and these settings, alone or ending a Pipeline."""
        if not isinstance(self.value, Estimator):
            raise values.wrong_type(self.label, self.value, f"a fitted {kind or 'model'}")
        model = Model(self.work, self.label, self.value)
        model.final.expect_settings(kind, **settings)
        return model

    def equals(self, due: Any, *, rtol: float = 1e-6, atol: float = 1e-9) -> bool:
        return values.matches(self.value, due, rtol, atol)

    def expect(
        self, due: Any, *, rtol: float = 1e-6, atol: float = 1e-9, mistakes: Mistakes | None = None
    ) -> None:
        """The answer is `due`: a number, array, text, or a tuple, dict or table of them."""
        try:
            values.compare(self.label, self.value, due, rtol, atol)
        except CheckFailed as failure:
            self._diagnose(failure.message, mistakes, rtol, atol)
            self.work.fail_soon(failure)

    def expect_gradients(
        self,
        slopes: Mapping[str, Any],
        other_side: Mapping[str, Any] | None = None,
        *,
        penalty: Mapping[str, Any] | None = None,
        rows: int | None = None,
        rtol: float = 1e-4,
        atol: float = 1e-6,
        mistakes: Mistakes | None = None,
    ) -> None:
        """The answer is a dict of these slopes. The first wrong parameter is named.

        Give the slopes from one side and `other_side` to accept anything between the two at a
        kink. `penalty` (its share of each slope) and `rows` let more patterns be recognised.
        """
        for name in slopes:
            part = self[name]
            gradient = part.array()
            sides = np.asarray(slopes[name], float), np.asarray((other_side or slopes)[name], float)
            if lies_between(gradient, *sides, rtol, atol):
                continue
            detail = f"`{name}` is the first parameter whose gradient is wrong."
            self._diagnose(detail, mistakes, rtol, atol)
            share = np.asarray(penalty[name]) if penalty and name in penalty else None
            if pattern := find_pattern(name, gradient, sides, share, rows, rtol, atol):
                raise CheckFailed(pattern.name, pattern.advice)
            part.array(sides[0].shape)
            nearest = np.clip(gradient, np.minimum(*sides), np.maximum(*sides))
            try:
                values.compare(part.label, gradient, nearest, rtol, atol)
            except CheckFailed as failure:
                detail += f"\n{failure.message}"
            self.work.fail_soon(CheckFailed(WRONG_VALUE, detail))
            return

    def _diagnose(self, detail: str, mistakes: Mistakes | None, rtol: float, atol: float) -> None:
        for mistake, outcome in (mistakes or {}).items():
            if self.equals(outcome() if callable(outcome) else outcome, rtol=rtol, atol=atol):
                raise CheckFailed(mistake.name, f"{mistake.advice}\n{detail}") from None
