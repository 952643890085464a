"""Tell a student how far they have come."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from nncourse.checks.failure import NOT_ATTEMPTED
from nncourse.checks.kernel import Kernel

_skipped_cells: list[BaseException] = []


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
    verdicts = Kernel.of(sys._getframe(1).f_globals).verdicts
    for title, verdict in verdicts.items():
        failure = verdict.failure
        state = "passed" if not failure else "to do" if failure.name == NOT_ATTEMPTED else "not yet"
        print(f"{'·' if failure else '✓'} {state:8} {title}")
    passed = sum(not verdict.failure for verdict in verdicts.values())
    print(f"\n{passed} of the {len(verdicts)} checks run so far pass.")
    print("Hidden tests follow after you hand in: they try the same exercises on other inputs.")
