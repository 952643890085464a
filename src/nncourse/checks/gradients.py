"""Name the pattern by which a gradient is wrong. The slopes themselves come from the test."""

import numpy as np

from nncourse.checks.failure import Mistake


def lies_between(
    gradient: np.ndarray, left: np.ndarray, right: np.ndarray, rtol: float, atol: float
) -> bool:
    """At a kink the two one-sided slopes differ, and anything between them is right."""
    if gradient.shape != left.shape:
        return False
    low, high = np.minimum(left, right), np.maximum(left, right)
    slack = atol + rtol * np.maximum(np.abs(low), np.abs(high))
    return bool(np.all((low - slack <= gradient) & (gradient <= high + slack)))


def find_pattern(
    name: str,
    gradient: np.ndarray,
    slopes: tuple[np.ndarray, np.ndarray],
    penalty: np.ndarray | None,
    rows: int | None,
    rtol: float,
    atol: float,
) -> Mistake | None:
    """Try each way of mending `gradient`, and name the first that makes it right."""

    def mended_by(candidate: np.ndarray) -> bool:
        return lies_between(candidate, *slopes, rtol, atol)

    about = f"The gradient for `{name}`"
    if gradient.ndim == 2 and mended_by(gradient.T):
        advice = f"{about} is transposed. It needs the same layout as `{name}` itself."
        return Mistake("gradient-transposed", advice)
    if gradient.shape != slopes[0].shape:
        return None
    if penalty is not None and mended_by(gradient + penalty):
        advice = f"{about} leaves out the penalty. The penalty is part of the loss too."
        return Mistake("gradient-penalty-missing", advice)

    # The factor may be in the whole gradient, or only in the part that comes from the data.
    for rest in [0.0] if penalty is None else [0.0, penalty]:
        own, due = gradient - rest, (slopes[0] + slopes[1]) / 2 - rest
        smooth = np.isclose(*slopes, rtol=1e-2, atol=atol) & (np.abs(due) > 100 * atol)
        if not smooth.any():
            continue
        factor = float(np.median(own[smooth] / due[smooth]))
        if abs(factor) > 1e-9 and mended_by(own / factor + rest):
            return _name_factor(about, factor, rows, gradient.size)
    return None


def _name_factor(about: str, factor: float, rows: int | None, size: int) -> Mistake | None:
    known = [
        (-1, "sign", "has the wrong sign. Check the order of each subtraction."),
        (0.5, "factor-2", "is half the true slope. A factor 2 has been lost."),
        (2, "factor-2", "is twice the true slope. There is a factor 2 too many."),
    ]
    if rows:
        known += [
            (rows, "mean-lost", f"is {rows} times too large, with {rows} rows. A 1/n is missing."),
            (1 / rows, "mean-twice", f"is {rows} times too small. It is divided by n twice."),
        ]
    for value, name, advice in known:
        if np.isclose(factor, value, rtol=1e-3):
            return Mistake(f"gradient-{name}", f"{about} {advice}")
    if size == 1:  # one number is always some multiple of another
        return None
    advice = f"{about} is {factor:.3g} times the true slope throughout. Check its constants."
    return Mistake("gradient-constant-factor", advice)
