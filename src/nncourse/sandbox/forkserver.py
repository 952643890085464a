"""A process that has done the imports, and forks itself once for each submission.

It is split from the worker before the first job arrives, so it never holds a hidden test or
anyone's work. While a submission runs, it is that submission's monitor.
"""

import ctypes
import gc
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from nncourse.sandbox.channel import Channel
from nncourse.sandbox.limits import Limits, Monitor
from nncourse.sandbox.restrictions import Restrictions
from nncourse.sandbox.shell import Shell, import_quietly
from nncourse.sandbox.warm_up import warm_up

SECONDS_BETWEEN_LOOKS = 0.1
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _SIGKILL = 1, 36, 9


class ForkServer:
    def __init__(
        self,
        home: Path,
        shell: Shell,
        restrictions: Restrictions | None,
        private: Iterable[int],
    ) -> None:
        """`private` are the worker's file descriptors, which no submission may inherit."""
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._control.close()
                for descriptor in private:
                    os.close(descriptor)
                _serve(theirs, shell, restrictions)
            finally:
                # Also reached when the worker is killed, which is why the tidying is done here.
                remove_tree(home)
                os._exit(0)
        theirs.close()
        if restrictions:
            restrictions.supervise()

    def start(self, scratch: Path, working: Path, limits: Limits) -> tuple[int, Channel]:
        ours, theirs = socket.socketpair()
        with theirs:
            order = {"scratch": str(scratch), "working": str(working), "limits": asdict(limits)}
            pid = self._ask(order, theirs.fileno())
        return pid, Channel(ours)

    def preload(self, module: str) -> None:
        """Import it for the submissions to come. None may be running."""
        self._ask({"module": module})

    def inspect(self) -> str:
        return self._ask("inspect")

    def end_forks(self) -> int:
        return self._ask("end forks")

    def end(self) -> str:
        return self._ask("end")

    def close(self) -> None:
        """Hang up, and wait until any submission has been ended and its files removed."""
        self._control.shutdown(socket.SHUT_RDWR)
        os.waitpid(self._pid, 0)

    def _ask(self, order: object, *descriptors: int) -> Any:
        socket.send_fds(self._control, [json.dumps(order).encode()], descriptors)
        return json.loads(self._control.recv(4096))


def remove_tree(folder: Path) -> None:
    """Unlike `shutil.rmtree`, this copes with folders nested thousands deep."""
    script = 'chmod -R u+rwx -- "$0"; rm -rf -- "$0"'
    subprocess.run(["sh", "-c", script, folder], stderr=subprocess.DEVNULL)


def _serve(control: socket.socket, shell: Shell, restrictions: Restrictions | None) -> None:
    os.setsid()  # survive a signal to the worker's group, for long enough to end the submission
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    memory = psutil.Process().memory_info()
    monitor: Monitor | None = None
    try:
        while True:
            patience = SECONDS_BETWEEN_LOOKS if monitor else None
            if not select.select([control], [], [], patience)[0] and monitor:
                monitor.inspect()
                continue
            message, descriptors, _, _ = socket.recv_fds(control, 8192, 1)
            if not message:
                return
            order, reply = json.loads(message), object()
            if monitor is None and "module" in order:
                warm_up([import_quietly(order["module"])])
                reply = None
                gc.freeze()
                memory = psutil.Process().memory_info()
            elif monitor is None:
                scratch, limits = Path(order["scratch"]), Limits(**order["limits"])
                if (reply := os.fork()) == 0:
                    try:
                        control.close()
                        os.setsid()
                        prctl(_PR_SET_PDEATHSIG, _SIGKILL)
                        _move_into(Path(order["working"]))
                        if restrictions:
                            os.environ["HOME"] = order["working"]
                            restrictions.enter(scratch, limits, memory.vms)
                        _detach_from_terminal()
                        shell.serve(socket.socket(fileno=descriptors[0]), limits)
                    except Exception as error:  # seen only if it could not be confined
                        os.write(2, f"nncourse: {error!r}\n".encode())
                    finally:
                        os._exit(1)
                os.close(descriptors[0])
                monitor = Monitor(reply, scratch, limits, memory.rss)
            elif order == "inspect":
                reply = monitor.inspect()
            elif order == "end forks":
                reply = monitor.end_forks()
            else:
                reply, monitor = monitor.end(), None
            control.send(json.dumps(reply).encode())
    finally:
        if monitor:
            monitor.end()


def _move_into(working: Path) -> None:
    os.chdir(working)
    sys.path.insert(0, str(working))
    sys.dont_write_bytecode = True  # a check that leaves files behind costs a replay
    os.environ.update(TMPDIR=str(working), NBGRADER_EXECUTION="autograde")
    tempfile.tempdir = None


def _detach_from_terminal() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in 0, 1, 2:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
