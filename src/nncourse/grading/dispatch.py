"""Hand jobs to workers, on this machine or on a cluster, and gather what comes back."""

from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from itertools import chain, islice

from joblib import cpu_count

from nncourse import CourseError
from nncourse.files import Files
from nncourse.grading.cluster import on_cluster
from nncourse.grading.job import Breakdown, Job, Results
from nncourse.grading.outside import outside_tests
from nncourse.grading.pool import Pool, on_this_machine
from nncourse.grading.settings import Grader
from nncourse.grading.solution import solution_job


def grade_each[Key](
    blank: Job, submissions: Iterable[tuple[Key, Files]], settings: Grader, pool: Pool
) -> Generator[tuple[Key, Results | Breakdown, Results]]:
    """Each outcome, with that of the instructor's solution. Few jobs are in memory at once.

    `pool` is used, and closed, unless the settings name a cluster.
    """
    if settings.scheduler:
        place = on_cluster(settings.scheduler)
    else:
        place = on_this_machine(pool, settings.workers or cpu_count())
    waiting = iter(submissions)
    running: dict[Future[Results], Key] = {}
    with place as workers:
        first = list(islice(waiting, workers.width()))
        waiting = chain(first, waiting)
        solving = workers.submit(solution_job(blank))
        if any(map(outside_tests, blank.assignment.notebooks)):  # their time limits depend on it
            for _ in first[1:]:
                workers.submit(solution_job(blank))  # the other workers warm up meanwhile
            timings = {name: graded.timings for name, graded in _solution(solving).items()}
            blank = replace(blank, timings=timings)
        while True:
            room = workers.width() * 5 // 4 + 1  # so that a free worker finds a job waiting
            for key, files in islice(waiting, max(0, room - len(running))):
                running[workers.submit(replace(blank, files=files))] = key
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), _outcome(future), _solution(solving)


def _solution(future: Future[Results]) -> Results:
    if isinstance(outcome := _outcome(future), Breakdown):
        raise CourseError(f"The grader broke down on your own solution ({outcome}).")
    return outcome


def _outcome(future: Future[Results]) -> Results | Breakdown:
    try:
        return future.result()
    except CourseError:
        raise
    except Breakdown as breakdown:
        return breakdown
    except Exception as error:  # Dask gives up on a job that has seen several workers die
        return Breakdown(f"{type(error).__name__}: {error}")
