"""Run a check, report its verdict, and keep the student's score card."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

from nncourse.checks.failure import CHECK_ERROR, NOT_ATTEMPTED, SYMPTOMS, CheckFailed, Verdict
from nncourse.checks.namespace import Link, Namespace, quiet
from nncourse.checks.work import Work


@dataclass
class Submission:
    """The work that a check looks at."""

    # Opens a link for one run of a check. The grader discards what the run did to the work.
    connect: Callable[[], AbstractContextManager[Link]]
    seed: int = 0  # of `work.rng`
    stopped: Collection[str] = ()  # its functions that had to be stopped so far
    verdicts: list[Verdict] = field(default_factory=list)  # each check adds its own


# Set by the grader. Otherwise a check reads the namespace of the notebook that it is in.
judged: ContextVar[Submission | None] = ContextVar("judged", default=None)

_score_card: dict[str, str] = {}
_skipped_cells: list[BaseException] = []


def check(title: str) -> Callable[[Callable[[Work], None]], None]:
    """Run the decorated function at once, as a test. Its names stay out of the notebook's."""

    def run(test: Callable[[Work], None]) -> None:
        remote = judged.get()
        submission = remote or Submission(lambda: nullcontext(Namespace(test.__globals__).answer))
        with submission.connect() as link:
            work = Work(link, lambda names: any(n in submission.stopped for n in names))
            failure = _attempt(test, work)
        if failure and work.offered and not work.stand_ins:
            with submission.connect() as link:
                work = Work(link, lambda names: True)
                failure = _attempt(test, work)
        verdict = Verdict(title, failure, tuple(work.stand_ins))
        submission.verdicts.append(verdict)

        if not remote:
            unfinished = failure and failure.name == NOT_ATTEMPTED
            _score_card[title] = "to do" if unfinished else "not yet" if failure else "passed"
        if failure:
            raise CheckFailed(failure.name, str(verdict)) from None
        print(verdict)

    return run


def _attempt(test: Callable[[Work], None], work: Work) -> CheckFailed | None:
    try:
        with quiet():
            test(work)
    except CheckFailed as failure:
        return work.first_failure or failure if failure.name in SYMPTOMS else failure
    except Exception as error:
        return work.first_failure or CheckFailed(
            CHECK_ERROR,
            f"The check could not make sense of this answer ({type(error).__name__}: "
            f"{str(error)[:200]}). Compare what you return with what the exercise asks for.",
        )
    return work.first_failure


@contextmanager
def awaiting_answers() -> Iterator[None]:
    """Let a supplied cell wait, without a traceback, for the answers that it uses."""
    try:
        yield
    except (NotImplementedError, NameError) as error:
        # A name may be missing because an earlier cell was waiting too.
        if isinstance(error, NameError) and not _skipped_cells:
            raise
        _skipped_cells.append(error)
        print("Waiting for an answer above. Run this cell again once you have written it.")


def summary() -> None:
    """List the checks that have run since the kernel started."""
    for title, state in _score_card.items():
        print(f"{'✓' if state == 'passed' else '·'} {state:8} {title}")
    passed = sum(state == "passed" for state in _score_card.values())
    print(f"\n{passed} of the {len(_score_card)} checks run so far pass.")
    print("Hidden tests follow after you hand in: they try the same exercises on other inputs.")
