"""The process that grades submissions, one after another. `pool` sends it the jobs."""

import gc
import json
import os
import pickle
import queue
import re
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
lazy import resource

import psutil

from nncourse.course.assignment import Master
from nncourse.grading.grade import grade_submission
from nncourse.grading.job import Breakdown, Job, Results
from nncourse.grading.patience import with_stalled_limit
from nncourse.sandbox.kernel import KernelSession
from nncourse.sandbox.restrictions import Restrictions
from nncourse.sandbox.sessions import Session
lazy from nncourse.sandbox.confined import ConfinedSession
lazy from nncourse.sandbox.forkserver import ForkServer
lazy from nncourse.sandbox.shell import Shell

# Students reach for these unasked, and each would cost them up to a second. They are imported
# only once seen, since each makes every fork slower.
_OFTEN_IMPORTED = re.compile(
    rb" (?:(?<=import )|(?<=from ))(pandas|scipy\.(?:linalg|optimize|spatial|special|stats)"
    rb"|sklearn\.(?:linear_model|metrics|model_selection|neural_network|pipeline|preprocessing))\b"
)
# A huge submission can leave a worker's caches, and so its memory, large for good.
_MOST_BYTES = 450 * 2**20


def main(
    modules: list[str], hidden: list[str], shared: list[str], confine: bool, fork: bool
) -> None:
    """Takes the fields of `launcher.Kind`."""
    shell = None
    if fork:
        shell = Shell.prepared(modules)
        _fork_on_request()
    orders, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a stray print must not get among the results
    home = tempfile.TemporaryDirectory(prefix="nncourse-", ignore_cleanup_errors=True)
    tempfile.tempdir = os.environ["IPYTHONDIR"] = home.name
    fork_server = None
    if shell:
        private = orders.fileno(), results.fileno()
        restrictions = Restrictions(hidden, shared) if confine else None
        fork_server = ForkServer(Path(home.name), shell, restrictions, private)
        _limit_own_memory()
    gc.set_threshold(20_000)  # its caches hold many syntax trees. Submissions keep Python's own.

    def leave() -> None:
        try:
            if fork_server:
                fork_server.close()
            else:
                for kernel in psutil.Process().children(recursive=True):
                    kernel.kill()
                home.cleanup()
        finally:
            os._exit(0)

    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders, jobs, leave), daemon=True).start()
    preloaded: set[bytes] = set()
    while True:
        job = jobs.get()
        wanted = {name for text in job.files.values() for name in _OFTEN_IMPORTED.findall(text)}
        for name in sorted(wanted - preloaded):
            if fork_server:
                fork_server.preload(name.decode())
        preloaded |= wanted

        def start(master: Master, scratch: Path, working: Path, job: Job = job) -> Session:
            if fork_server:
                limits = with_stalled_limit(job.method.limits, job.timings.get(master.name, {}))
                return ConfinedSession(fork_server, scratch, working, limits)
            return KernelSession(master.kernel, working, master.in_python)

        try:
            outcome: Results | Breakdown = grade_submission(job, start)
        except Exception as error:
            outcome = Breakdown(f"{type(error).__name__}: {error}")
        try:
            pickle.dump((outcome, psutil.Process().memory_info().rss > _MOST_BYTES), results)
            results.flush()
        except BrokenPipeError:
            leave()


def _fork_on_request() -> None:
    """Returns only in a fork, whose input and output are the pipes that came with the request."""
    requests = socket.socket(fileno=0)
    usual = signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Linux then clears ended workers away
    while pipes := socket.recv_fds(requests, 1, 2)[1]:
        if is_worker := os.fork() == 0:
            signal.signal(signal.SIGCHLD, usual)
            os.dup2(pipes[0], requests.detach())
            os.dup2(pipes[1], 1)
        for pipe in pipes:
            os.close(pipe)
        if is_worker:
            return
    with suppress(ChildProcessError):
        os.wait()  # for all of them
    os._exit(0)


def _listen(orders: BinaryIO, jobs: queue.SimpleQueue[Job], leave: Callable[[], None]) -> None:
    """The pipe closes however the coordinator ends, and then so does everything here."""
    try:
        while True:
            jobs.put(pickle.load(orders))
    finally:
        leave()


def _limit_own_memory() -> None:
    """A hostile reply should raise MemoryError in a check, not exhaust the machine."""
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**32, hard))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
