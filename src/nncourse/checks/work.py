"""What a check can do with a student's work: get a value, call a function, look at a figure."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from nncourse.checks.answer import Answer, Model
from nncourse.checks.asking import Asker
from nncourse.checks.cases import Case, explain, failure_for, worked_out
from nncourse.checks.comparing import brief, compare, matches
from nncourse.checks.failure import WRONG_VALUE, CheckFailed, Mistake
from nncourse.checks.figures import Panel
from nncourse.checks.mistakes import EXAMPLE_NUMBERS_USED, ONE_MODEL_REUSED
from nncourse.checks.namespace import Link

Item = TypeVar("Item")


class Work(Asker):
    """A student's work, as one run of one check sees it."""

    def __init__(
        self,
        link: Link,
        lenient: bool,
        seed: int,
        replace: Callable[[Collection[str]], bool],
        hasty: bool = False,
    ) -> None:
        super().__init__(link, lenient, hasty)
        self._replace = replace
        self.offered: list[str] = []
        self.rng = np.random.default_rng(seed)
        self.standings: list[str] = []
        self.shortfall: tuple[float, CheckFailed] | None = None  # the share of the points, and why

    def value(self, name: str) -> Answer:
        """A variable of the student's."""
        return Answer(self, f"`{name}`", self.ask(f"`{name}`", name))

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Answer:
        """Call a function of the student's on copies of the arguments, which it must not change."""
        label = _show_call(name, args, kwargs)
        return Answer(self, label, self.ask(label, name, (args, kwargs)))

    def figure(self, name: str, /, *args: Any, panels: int = 1, **kwargs: Any) -> list[Panel]:
        """Call a function that must draw on this many axes, and describe each of them."""
        drawn = self.ask(f"`{name}(…)`", name, (args, kwargs), draw=True)
        if len(drawn) != panels:
            message = f"`{name}` should draw on {panels} axes, but it drew on {len(drawn)}."
            if 0 < len(drawn) < panels:
                message += " Note that `plt.plot` draws only on the axes that were made last."
            elif drawn:
                message += " Each `plt.figure` or `plt.subplots` starts anew, in a loop too."
            raise CheckFailed("plot-panel-count", message)
        where = "your plot" if panels == 1 else "panel {} of your plot"
        return [Panel(where.format(number), axes) for number, axes in enumerate(drawn, 1)]

    def require(self, condition: object, otherwise: Mistake | str) -> None:
        """Fail unless a property holds."""
        if condition:
            return
        if isinstance(otherwise, Mistake):
            raise otherwise.failure()
        raise CheckFailed(WRONG_VALUE, otherwise)

    def report(
        self, what: str, yours: float, baselines: Mapping[str, float], digits: int = 3
    ) -> None:
        """Show where a score stands among others, whether or not the check passes."""
        rows = sorted([*baselines.items(), ("← yours", yours)], key=lambda row: row[1])
        scores = [f"{score:,.{digits}f}" for _, score in rows]
        width = max(map(len, scores))
        lines = (f"    {s:>{width}}  {name}" for s, (name, _) in zip(scores, rows, strict=True))
        self.standings.append("\n".join([f"{what}:", *lines]))

    def award(self, share: float, why: Mistake) -> None:
        """The answer earns at most this share of the points. The check goes on."""
        if share < (self.shortfall[0] if self.shortfall else 1):
            if share <= 0 or not self.lenient:
                raise why.failure()
            self._note_first_fault()
            self.shortfall = share, why.failure()

    def expect_distinct(self, models: Iterable[Model]) -> None:
        """No two of the models are one object, or end in one."""
        handles = [model.final.estimator.handle for model in models]
        self.require(len(set(handles)) == len(handles), ONE_MODEL_REUSED)

    def stand_in(self, *named: Callable[..., Any], **right: Any) -> None:
        """Offer right versions of earlier answers, so that their bugs cost nothing here.

        If the check fails, it runs once more with these in place of the student's.
        """
        right |= {function.__name__: function for function in named}
        self.offered += right
        if self._replace(right):
            self.stand_ins.update(right)

    def hide(self) -> None:
        """The student's copy of the check ends here."""
        self.hidden = True

    def cases(self, *, shown: Iterable[Item], hidden: Iterable[Item]) -> Iterator[Item]:
        """The shown cases, then `hide()`, then the hidden ones."""
        yield from shown
        self.hide()
        yield from hidden

    def compare(
        self,
        name: str,
        oracle: Callable[..., Any],
        *,
        shown: Iterable[Any] = (),
        hidden: Iterable[Any] = (),
        mistakes: Mapping[Mistake, Any] | None = None,
        part: str | None = None,
        returns: tuple[str, ...] = (),
        **tolerances: float,
    ) -> None:
        """The student's function gives what `oracle` does, on every input.

        `part` picks a key of the result, or an item of a tuple whose items `returns` names.
        A mistake is a function of the same arguments that gives that part.
        """
        in_view, others = (
            worked_out(inputs, oracle, mistakes or {}, part, returns) for inputs in (shown, hidden)
        )
        self.expect_cases(name, in_view, others, part=part, returns=returns, **tolerances)

    def expect_cases(
        self,
        name: str,
        shown: list[Case],
        hidden: list[Case],
        *,
        part: str | None = None,
        returns: tuple[str, ...] = (),
        rtol: float = 1e-6,
        atol: float = 1e-9,
    ) -> None:
        """`compare`, once the results are worked out. It is what the student's copy calls."""
        tried: list[tuple[Case, Any]] = []
        failures: list[tuple[int, CheckFailed]] = []
        was_hidden = self.hidden
        for number, case in enumerate([*shown, *hidden]):
            self.hidden = was_hidden or number >= len(shown)
            try:
                answer = self.call(name, *case.args)
                if part is not None:
                    answer = (
                        answer.parts(*returns)[returns.index(part)] if returns else answer[part]
                    )
                answer = answer.unwrapped(case.due, rtol, atol)
                tried.append((case, answer.value))
                compare(answer.label, answer.value, case.due, rtol, atol)
            except CheckFailed as failure:
                if self.hasty:
                    raise
                self.blame(self.calls[-1].label, case.due, [])
                failures.append((number, failure))
                if len(tried) == number:  # it gave no value, and may have taken long not to
                    break
        self.hidden = was_hidden
        if not failures:
            return
        number, first = failures[0]
        self.hidden |= number >= len(shown)
        if number < len(tried):
            self.results = self.results or [(value, case.due) for case, value in tried]
            if mistake := explain(tried, rtol, atol):
                raise failure_for(mistake, [value for _, value in tried], first.message)
            if _ignores_inputs(tried, rtol, atol):
                raise EXAMPLE_NUMBERS_USED.failure(first.message)
        raise first


def _ignores_inputs(tried: list[tuple[Case, Any]], rtol: float, atol: float) -> bool:
    """Whether the first case's result came back for several cases with other results due."""
    first = tried[0][0].due
    unlike = [value for case, value in tried if not matches(case.due, first, rtol, atol)]
    telling = len(unlike) > 1 and not isinstance(first, bool | np.bool_ | str | None)
    return telling and all(matches(value, first, rtol, atol) for _, value in tried)


def _show_call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    shown = [brief(arg, 40) for arg in args] + [f"{k}={brief(v, 40)}" for k, v in kwargs.items()]
    inside = ", ".join("…" if text.endswith("…") else text for text in shown)
    return f"`{name}({inside if len(inside) <= 90 else '…'})`"
