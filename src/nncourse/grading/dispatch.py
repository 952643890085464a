"""Hand jobs to workers, on this machine or on a cluster, and gather what comes back."""

from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import TypeVar

from joblib import cpu_count

from nncourse import CourseError
from nncourse.grading.cluster import on_cluster
from nncourse.grading.job import Breakdown, Job, Results
from nncourse.grading.pool import on_this_machine
from nncourse.grading.settings import Grader

Key = TypeVar("Key")


def grade_each(
    jobs: Iterable[tuple[Key, Job]], settings: Grader
) -> Generator[tuple[Key, Job, Results | Breakdown], None, None]:
    """The first job's outcome comes first. Only a few jobs are in memory at once."""
    if settings.scheduler:
        place = on_cluster(settings.scheduler)
    else:
        place = on_this_machine(settings.workers or cpu_count())
    waiting = iter(jobs)
    running: dict[Future[Results], tuple[Key, Job]] = {}
    started = False
    with place as workers:
        while True:
            room = workers.width() * 5 // 4 + 1  # so that a free worker finds a job waiting
            for key, job in islice(waiting, max(0, room - len(running))):
                running[workers.submit(job)] = key, job
            if not running:
                return
            awaited = list(running) if started else list(running)[:1]
            started = True
            for future in wait(awaited, return_when=FIRST_COMPLETED).done:
                yield *running.pop(future), _outcome(future)


def _outcome(future: Future[Results]) -> Results | Breakdown:
    try:
        return future.result()
    except CourseError:
        raise
    except Breakdown as breakdown:
        return breakdown
    except Exception as error:  # Dask gives up on a job that has seen several workers die
        return Breakdown(f"{type(error).__name__}: {error}")
