"""Calls with their right results, and the known mistake that explains an answer to all of them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from nncourse.checks.comparing import looks_like, matches
from nncourse.checks.failure import CheckFailed, Mistake
from nncourse.checks.plain import numbers_in
from nncourse.checks.wrapping import rewrapped

# What each known mistake would have given: a value, or a function of no arguments that gives it.
Outcomes = Mapping[Mistake, Any]


@dataclass(frozen=True)
class Case:
    args: tuple[Any, ...]
    due: Any
    mistakes: Outcomes = field(default_factory=dict)


def worked_out(
    inputs: Iterable[Any],
    oracle: Callable[..., Any],
    mistakes: Mapping[Mistake, Any],
    part: str | None,
    returns: tuple[str, ...],
) -> list[Case]:
    """An input is a tuple of arguments, or else the only argument."""
    cases = []
    for given in inputs:
        args = given if isinstance(given, tuple) else (given,)
        due = _on_copies(oracle, args)
        if part is not None:
            due = due[returns.index(part) if returns else part]
        outcomes = {
            m: partial(_on_copies, f, args) if callable(f) else f for m, f in mistakes.items()
        }
        cases.append(Case(args, due, outcomes))
    return cases


def _on_copies(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return function(*deepcopy(args))


def evaluated(mistakes: Outcomes) -> dict[Mistake, Any]:
    """A mistake whose code cannot run on these inputs says nothing about them."""
    outcomes = {}
    for mistake, outcome in mistakes.items():
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            outcomes[mistake] = outcome() if callable(outcome) else outcome
    return outcomes


def says_little(value: Any) -> bool:
    """A few whole numbers, or a word: many different slips could give the same."""
    numbers = numbers_in(value)
    return numbers.size <= 2 and bool(np.all(numbers == numbers.round()))


def failure_for(mistake: Mistake, value: Any, evidence: str) -> CheckFailed:
    """The answer gave `value`, as the mistake does. Claim no more than that shows."""
    if says_little(value):
        mistake = mistake.saying(f"One slip that gives this result: {mistake.advice}")
    return mistake.failure(evidence)


def explain(tried: list[tuple[Case, Any]], rtol: float, atol: float) -> Mistake | None:
    """The first mistake that gives what the answer gave in every case, the wrong ones included.

    One case is not enough, since a different slip can give the same number by chance.
    """
    outcomes = [evaluated(case.mistakes) for case, _ in tried]
    for mistake in dict.fromkeys(m for each in outcomes for m in each):
        told = [
            (
                looks_like(rewrapped(value, each[mistake]), each[mistake], rtol, atol),
                matches(value, case.due, rtol, atol),
            )
            for (case, value), each in zip(tried, outcomes, strict=True)
            if mistake in each
        ]
        if all(alike for alike, _ in told) and not all(right for _, right in told):
            return mistake
    return None


@dataclass(frozen=True)
class Compared:
    """One `expect`, and what the answer gave."""

    case: Case
    value: Any
    rtol: float
    atol: float
    difference: str = ""  # empty if it was right


def diagnose(comparisons: list[Compared]) -> CheckFailed | None:
    """Name the mistake that fits all these results, which are of one part of one function."""
    wrong = [each for each in comparisons if each.difference]
    tried = [(each.case, each.value) for each in comparisons]
    if not wrong or not (mistake := explain(tried, wrong[0].rtol, wrong[0].atol)):
        return None
    shown = next((each for each in wrong if mistake in each.case.mistakes), wrong[0])
    return failure_for(mistake, [each.value for each in wrong], shown.difference)
