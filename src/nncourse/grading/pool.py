"""Worker processes, kept warm between submissions. Used alike by local threads and by Dask."""

import json
import os
import pickle
import site
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

import psutil

from nncourse import CourseError
from nncourse.grading.job import Breakdown, Job, Results
from nncourse.notebook import code
from nncourse.sandbox.probe import obstacle
from nncourse.versions import differences

# All that a confined submission learns of the instructor's environment.
_PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH")
_PASSED_ON_PREFIXES = ("OPENBLAS_", "MPLCONFIGDIR", "XDG_CACHE_HOME", "PYTHONDONTWRITEBYTECODE")
# Other libraries may start threads when imported, so each submission imports those itself.
_SAFE_TO_FORK = {
    "matplotlib",
    "nncourse",
    "numpy",
    "pandas",
    "scipy",
    "seaborn",
    "sklearn",
    "sympy",
}
_MOST_WORKER_BYTES = 450 * 2**20
# Keep freed buffers, and get new ones in huge pages. Otherwise each array faults in page by page.
_MALLOC = {"mmap_threshold": 2**24, "trim_threshold": 2**25, "top_pad": 2**22, "hugetlb": 1}
_SET = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "JOBLIB_MULTIPROCESSING": "0",  # `n_jobs=-1` gives the same result on the one core it has
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={n}" for name, n in _MALLOC.items()),
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Job], Future[Results]]
    width: Callable[[], int]  # how many jobs run at once just now


@contextmanager
def on_this_machine(count: int) -> Iterator[Workers]:
    with ThreadPoolExecutor(count) as threads, closing(Pool()) as pool:
        yield Workers(lambda job: threads.submit(pool.grade, job), lambda: count)


class Pool:
    def __init__(self) -> None:
        self._idle: dict[str, list[subprocess.Popen[bytes]]] = defaultdict(list)
        self._all: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._closed = False

    def grade(self, job: Job) -> Results:
        """Raises `Breakdown` if two tries fail. Safe to call from threads."""
        kind = _worker_settings(job)
        outcome: Results | Breakdown = Breakdown("the run was cancelled")
        for _ in range(2):
            if (worker := self._take(kind, job)) is None:
                break
            assert worker.stdin and worker.stdout
            try:
                pickle.dump(job, worker.stdin)
                worker.stdin.flush()
                outcome = pickle.load(worker.stdout)
            except OSError, EOFError, ValueError, pickle.UnpicklingError:
                outcome = Breakdown("its worker process died")
            graded = not isinstance(outcome, Breakdown)
            if graded and not _is_bloated(worker):
                self._idle[kind].append(worker)
            else:
                self._dismiss(worker)
            if graded:
                break
        if isinstance(outcome, Breakdown):
            raise outcome
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in list(self._all):
            self._dismiss(worker)

    def _take(self, kind: str, job: Job) -> subprocess.Popen[bytes] | None:
        with self._lock:
            if self._closed:
                return None
            if self._idle[kind]:
                return self._idle[kind].pop()
            refuse_if_unfit(job)
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "nncourse.grading.worker", kind],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_environment(job.method.confine),
                start_new_session=True,  # Ctrl-C is for the coordinator, which then hangs up
            )
            self._all.add(worker)
            return worker

    def _dismiss(self, worker: subprocess.Popen[bytes]) -> None:
        self._all.discard(worker)
        assert worker.stdin
        with suppress(OSError, ValueError):
            worker.stdin.close()
        try:
            worker.wait(5)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.wait()


def _is_bloated(worker: subprocess.Popen[bytes]) -> bool:
    """A huge submission can leave a worker's caches, and so its memory, large for good."""
    try:
        return psutil.Process(worker.pid).memory_info().rss > _MOST_WORKER_BYTES
    except psutil.Error:
        return True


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


def _worker_settings(job: Job) -> str:
    """What a worker imports before it forks must tell a submission nothing of hidden tests."""
    modules = {
        module
        for master in job.assignment.notebooks
        for cell in master.cells
        if cell.cell_type == "code"
        for module in code.imported_modules(cell.released)
        if module.partition(".")[0] in _SAFE_TO_FORK
    }
    method = job.method
    settings: dict[str, object] = {
        "modules": sorted(modules),
        "hidden": method.hidden,
        "confine": method.confine,
        "fork": method.confine or _can_fork(job),
    }
    settings["shared"] = job.shared.with_submissions
    return json.dumps(settings)


def _can_fork(job: Job) -> bool:
    """Unconfined, a notebook gets the kernel that it names, unless that is the usual one."""
    kernels = {master.kernel for master in job.assignment.notebooks}
    return sys.platform == "linux" and kernels == {"python3"}


def _environment(confine: bool) -> dict[str, str]:
    passed = {
        name: value
        for name, value in os.environ.items()
        if not confine or name in _PASSED_ON or name.startswith(_PASSED_ON_PREFIXES)
    }
    return passed | _SET | {"PYTHONUSERBASE": site.getuserbase()}
