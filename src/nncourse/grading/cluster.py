"""Grade on a Dask cluster. Each job carries its files, so no file system is shared."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from nncourse import CourseError
from nncourse.grading.job import Job, Results
from nncourse.grading.pool import Pool, Workers

_SECONDS_FOR_A_WORKER = 60
_pools: dict[str, Pool] = {}  # on a Dask worker: one for each run that is using it


def _grade(run: str, job: Job) -> Results:
    return _pools.setdefault(run, Pool()).grade(job)


def _finish(run: str) -> None:
    if pool := _pools.pop(run, None):
        pool.close()


@contextmanager
def on_cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError:
        raise CourseError("Grading on Dask needs the extra: pip install '.[dask]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise CourseError(f"The Dask cluster at {address} cannot be used: {error}") from None

    with client:
        executor = client.get_executor(pure=False)

        def submit(job: Job) -> Future[Results]:
            return executor.submit(_grade, client.id, job)

        try:
            yield Workers(submit, width=lambda: max(1, sum(client.nthreads().values())))
        finally:
            executor.shutdown(wait=False)
            if client.status == "running":
                client.run(_finish, client.id, on_error="ignore")
