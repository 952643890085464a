"""One run of a check inside a submission, and what can be undone after it without a fork."""

import random
import sys
from typing import Any

import numpy as np

from nncourse.checks.namespace import Namespace


class CheckRun(Namespace):
    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(names)
        self._python_state, self._numpy_state = random.getstate(), np.random.get_state()

    def tidy_up(self) -> None:
        """What the answer drew, at random or in a figure, must have no bearing on later cells."""
        random.setstate(self._python_state)
        np.random.set_state(self._numpy_state)
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")
