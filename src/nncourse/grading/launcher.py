"""Start worker processes. Where it can, one process does the imports, and workers are its forks."""

import json
import os
import site
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import IO

import psutil

from nncourse.grading.job import Job
from nncourse.notebook import code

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
_SECONDS_TO_LEAVE = 5


@dataclass(frozen=True)
class Kind:
    """How a worker is set up. Jobs of one kind can share workers."""

    modules: tuple[str, ...]
    hidden: tuple[str, ...]
    shared: tuple[str, ...]
    confine: bool
    fork: bool

    @classmethod
    def of(cls, job: Job) -> Kind:
        """What a worker imports before it forks must tell a submission nothing of hidden tests."""
        notebooks, method = job.assignment.notebooks, job.method
        modules = {
            module
            for master in notebooks
            for cell in master.cells
            if cell.cell_type == "code"
            for module in code.imported_modules(cell.released)
            if module.partition(".")[0] in _SAFE_TO_FORK
        }
        # Unconfined, a notebook gets the kernel that it names, unless that is the usual one.
        needs_no_kernel = method.confine or {master.kernel for master in notebooks} == {"python3"}
        return cls(
            tuple(sorted(modules)),
            method.hidden,
            job.shared.with_submissions,
            method.confine,
            fork=sys.platform == "linux" and needs_no_kernel,
        )


@dataclass(frozen=True)
class Pipes:
    """To one worker."""

    orders: IO[bytes]
    results: IO[bytes]

    def hang_up(self) -> None:
        """The worker then leaves, whatever it is doing."""
        with suppress(OSError, ValueError):
            self.orders.close()

    def close(self) -> None:
        self.hang_up()
        self.results.close()


class Launcher:
    """For one kind of worker. The imports begin at once. One thread may use it at a time."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._processes: list[psutil.Popen] = []
        self._importer = self._start_importer() if kind.fork else None

    def launch(self) -> Pipes:
        """A new worker, which may not be listening yet. If it fails to start, its pipes break."""
        (its_input, orders), (results, its_output) = os.pipe(), os.pipe()
        pipes = Pipes(os.fdopen(orders, "wb"), os.fdopen(results, "rb"))
        try:
            if not self._importer:
                self._start(its_input, its_output)
                return pipes
            if self._processes[-1].poll() is not None:
                self._importer.close()
                self._importer = self._start_importer()
            with suppress(ConnectionError):
                socket.send_fds(self._importer, [b"."], [its_input, its_output])
            return pipes
        finally:
            os.close(its_input)
            os.close(its_output)

    def close(self) -> None:
        """Wait for the workers to leave, once they have been hung up on."""
        if self._importer:
            self._importer.close()
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                if psutil.wait_procs([process], _SECONDS_TO_LEAVE)[1]:
                    for stuck in [*process.children(), process]:
                        stuck.kill()
                    process.wait()

    def _start_importer(self) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._start(theirs.fileno(), subprocess.DEVNULL)
        return ours

    def _start(self, stdin: int, stdout: int) -> None:
        process = psutil.Popen(
            [sys.executable, "-P", "-m", "nncourse.grading.worker", json.dumps(asdict(self._kind))],
            stdin=stdin,
            stdout=stdout,
            env=_environment(self._kind.confine),
            start_new_session=True,  # Ctrl-C is for the coordinator, which then hangs up
        )
        self._processes.append(process)


def _environment(confine: bool) -> dict[str, str]:
    passed = {
        name: value
        for name, value in os.environ.items()
        if not confine or name in _PASSED_ON or name.startswith(_PASSED_ON_PREFIXES)
    }
    return passed | _SET | {"PYTHONUSERBASE": site.getuserbase()}
