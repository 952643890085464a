"""Worker processes, kept warm between submissions. Used alike by local threads and by Dask."""

import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass

from nncourse import CourseError
from nncourse.grading.job import Breakdown, Job, Results
from nncourse.grading.launcher import Kind, Launcher, Pipes
from nncourse.sandbox.probe import obstacle
from nncourse.versions import differences


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Job], Future[Results]]
    width: Callable[[], int]  # how many jobs run at once just now


@contextmanager
def on_this_machine(pool: Pool, count: int) -> Iterator[Workers]:
    with ThreadPoolExecutor(count) as threads, closing(pool):
        yield Workers(lambda job: threads.submit(pool.grade, job), lambda: count)


class Pool:
    def __init__(self) -> None:
        self._launchers: dict[Kind, Launcher] = {}
        self._idle: dict[Kind, list[Pipes]] = defaultdict(list)
        self._all: set[Pipes] = set()
        self._lock = threading.RLock()
        self._closed = False

    def prepare(self, kind: Kind) -> Launcher:
        """Begin the imports that workers of this kind need."""
        with self._lock:
            if kind not in self._launchers:
                self._launchers[kind] = Launcher(kind)
            return self._launchers[kind]

    def grade(self, job: Job) -> Results:
        """Raises `Breakdown` if two tries fail. Safe to call from threads."""
        kind = Kind.of(job)
        outcome: Results | Breakdown = Breakdown("the run was cancelled")
        for _ in range(2):
            if (worker := self._take(kind, job)) is None:
                break
            try:
                pickle.dump(job, worker.orders)
                worker.orders.flush()
                outcome, bloated = pickle.load(worker.results)
            except OSError, EOFError, ValueError, pickle.UnpicklingError:
                outcome = Breakdown("its worker process died")
            graded = not isinstance(outcome, Breakdown)
            if graded and not bloated:
                self._idle[kind].append(worker)
            else:
                self._all.discard(worker)
                worker.close()
            if graded:
                break
        if isinstance(outcome, Breakdown):
            raise outcome
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
        workers = list(self._all)
        for worker in workers:
            worker.hang_up()
        while self._launchers:
            self._launchers.popitem()[1].close()
        for worker in workers:  # only now, as a thread may have been reading
            worker.close()

    def _take(self, kind: Kind, job: Job) -> Pipes | None:
        with self._lock:
            if self._closed:
                return None
            if self._idle[kind]:
                return self._idle[kind].pop()
            refuse_if_unfit(job)
            self._all.add(worker := self.prepare(kind).launch())
            return worker


def refuse_if_unfit(job: Job) -> None:
    """Stop unless this machine would grade as the coordinator expects."""
    if unlike := differences(job.method.versions):
        raise CourseError(f"A worker refuses to grade, because on it {'; '.join(unlike)}.")
    if not job.method.confine:
        return
    if not all(master.in_python for master in job.assignment.notebooks):
        problem = "Only Python notebooks can be confined. To"
    elif reason := obstacle():
        problem = (
            f"This system cannot confine the submissions: {reason}.\n"
            "Grade in nncourse's container, under Docker Desktop or a Podman machine, which bring "
            "their own Linux: run `docker compose up --build` in nncourse's folder, as "
            "docs/install.md explains.\nOr, to"
        )
    else:
        return
    raise CourseError(
        f"{problem} accept the risk of running students' code with your own rights, put "
        "`c.Grader.confine = False` in nbgrader_config.py."
    )
