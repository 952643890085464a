"""Run one check on one submission, and reach a verdict."""

import textwrap
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from nncourse.checks.failure import (
    CHECK_ERROR,
    NOT_ATTEMPTED,
    STOPPED,
    SYMPTOMS,
    CheckFailed,
    Verdict,
)
from nncourse.checks.hints import call_to_paste, point_at_slip
from nncourse.checks.namespace import Link, quiet
from nncourse.checks.patterns import describe_pattern
from nncourse.checks.work import Work

Test = Callable[[Work], None]

_SHARE_WITH_A_BLEMISH = 0.8
_NEED_NO_HINT = (NOT_ATTEMPTED, "not-defined", "name-overwritten", "stub-left-in", CHECK_ERROR)


@dataclass
class Submission:
    """The work that a check looks at."""

    # Opens a link for one run of a check. The grader discards what the run did to the work.
    connect: Callable[[], AbstractContextManager[Link]]
    seed: int = 0  # of `work.rng`
    stopped: Collection[str] = ()  # its functions that had to be stopped so far
    verdicts: list[Verdict] = field(default_factory=list)  # each check adds its own
    # A link on which nothing counts towards the mark. Without one, no edits are tried.
    connect_for_hints: Callable[[], AbstractContextManager[Link]] | None = None
    passed: dict["Check", list[str]] = field(default_factory=dict)  # with the names that each asked
    searched_in_vain: set[tuple[str, str]] = field(default_factory=set)  # function and fault


# Set by the grader. Otherwise a check reads the namespace of the notebook that it is in.
judged: ContextVar[Submission | None] = ContextVar("judged", default=None)


@dataclass(frozen=True)
class Check:
    title: str
    test: Test
    marks_hidden: bool = False  # it says where its hidden cases begin, so the others are public
    points: float = 0  # if it knows them, it can give partial credit


def reach_verdict(check: Check, submission: Submission) -> tuple[Verdict, Work]:
    """Also returns the run that the verdict comes from."""
    work, own = _attempt(
        check, submission, lambda names: not set(names).isdisjoint(submission.stopped)
    )
    verdict = own
    if own.failure and work.offered and not work.stand_ins:
        helped_work, helped = _attempt(check, submission, lambda names: True)
        if helped.share > own.share or (helped.share == own.share and str(helped) != str(own)):
            work, verdict = helped_work, helped
    if not (failure := verdict.failure):
        submission.passed[check] = work.asked
        return verdict, work
    # An answer could otherwise write hidden inputs, or a stand-in's results, into its feedback.
    if work.stand_ins:
        failure = _without_evidence(failure, work.stand_ins)
    elif not _may_quote(check, work):
        failure = _without_error_texts(failure, work.error_texts)
    return replace(verdict, failure=failure), work


def with_hints(verdict: Verdict, check: Check, submission: Submission, work: Work) -> Verdict:
    failure = verdict.failure
    # A design that scores too low has no one line at fault.
    if not failure or verdict.share or verdict.standings or failure.name in _NEED_NO_HINT:
        return verdict
    quoted = (c for c in [work.suspect, *work.calls[::-1]] if c and c.label in failure.message)
    call = next(quoted, work.suspect or next(reversed(work.calls), None))
    work.suspect = work.suspect or call
    with quiet():
        hints = [describe_pattern(work.results) if failure.name in SYMPTOMS else ""]
    hints.append(_search(check, submission, work, failure.name))
    if call and call.printed.strip() and _may_quote(check, work) and not work.stand_ins:
        hints.append(f"`{call.name}` printed:\n{textwrap.indent(call.printed.rstrip(), '    ')}")
    if call and (text := call_to_paste(call, in_kernel=not judged.get())):
        hints.append(f"To try it yourself:\n    {text}")
    return replace(verdict, hints=tuple(filter(None, hints)))


def _may_quote(check: Check, work: Work) -> bool:
    return not judged.get() or (check.marks_hidden and not work.hidden)


def _search(check: Check, submission: Submission, failed: Work, fault: str) -> str:
    def passes(link: Link, cell: str) -> bool:
        """An edit to this cell that breaks what was right has mended nothing."""
        at_stake = [
            other
            for other, asked in submission.passed.items()
            if any(name in failed.asked or f"def {name}(" in cell for name in asked)
        ]
        works = (
            (each, Work(link, True, submission.seed, lambda _: bool(failed.stand_ins), hasty=True))
            for each in [check, *at_stake]
        )
        return not any(_failure_of(each.test, work) for each, work in works)

    if not (submission.connect_for_hints and failed.suspect):
        return ""
    if (search := (failed.suspect.name, fault)) in submission.searched_in_vain:
        return ""
    with submission.connect_for_hints() as link:
        hint = point_at_slip(failed, link, passes, fault)
    if not hint:
        submission.searched_in_vain.add(search)
    return hint


def _attempt(
    check: Check, submission: Submission, stands_in: Callable[[Collection[str]], bool]
) -> tuple[Work, Verdict]:
    with submission.connect() as link:
        work = Work(link, check.points > 0, submission.seed, stands_in)
        failure = _failure_of(check.test, work)
    earned, shortfall = work.shortfall or (1, None)
    fault = failure or shortfall or work.blemish
    hidden = bool(fault) and work.hidden and not work.failed_in_view
    share = 0 if failure else earned * (_SHARE_WITH_A_BLEMISH if work.blemish else 1)
    verdict = Verdict(check.title, fault, tuple(work.stand_ins), hidden, share)
    return work, replace(verdict, standings=tuple(work.standings))


def _failure_of(test: Test, work: Work) -> CheckFailed | None:
    """A mistake's name is preferred to a symptom, and the first symptom to later ones."""
    ending = None
    with quiet():
        try:
            test(work)
        except CheckFailed as failure:
            ending = failure
        except Exception as error:
            ending = CheckFailed(
                CHECK_ERROR,
                f"The check could not make sense of this answer ({type(error).__name__}: "
                f"{str(error)[:200]}). Compare what you return with what the exercise asks for.",
            )
        named = work.first_failure and work.diagnosis()
    if ending and ending.name not in SYMPTOMS:
        return named or ending
    return named or work.first_failure or ending


def _without_evidence(failure: CheckFailed, stand_ins: Collection[str]) -> CheckFailed:
    if failure.name in (NOT_ATTEMPTED, STOPPED, CHECK_ERROR):
        return failure
    if failure.name not in SYMPTOMS:
        return CheckFailed(failure.name, failure.advice)
    given = ", ".join(f"`{name}`" for name in stand_ins)
    return CheckFailed(
        failure.name,
        f"This answer fails even when it is given a right {given} from earlier.",
    )


def _without_error_texts(failure: CheckFailed, texts: list[str]) -> CheckFailed:
    advice, evidence = failure.advice, failure.evidence
    for text in texts:
        kind = text.partition(":")[0]
        advice, evidence = advice.replace(text, kind), evidence.replace(text, kind)
    return CheckFailed(failure.name, advice, evidence)
