"""Stand in for what an older Landlock lacks. The kernel holds such a call until we answer it."""

import ctypes
import errno
import os
import select
import socket
import struct
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
lazy import fcntl

from nncourse.sandbox.system_calls import number

SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
MOVES = ("rename", "renameat", "renameat2", "link", "linkat")
_RECEIVE, _SEND = 0xC0502100, 0xC0182101  # SECCOMP_IOCTL_NOTIF_*
_REQUEST, _REPLY = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_AT_FDCWD, _PATH_MAX = -100, 4096
_NOREPLACE = 1


class Supervisor:
    """Made before forking. It runs in an ancestor of the submissions, who may read their memory."""

    def __init__(self, calls: Iterable[str]) -> None:
        self._names = {number(name): name for name in calls}
        self._ours, self._theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def start(self) -> None:
        threading.Thread(target=self._serve, daemon=True).start()

    def hand_over(self, listener: int | None, scratch: Path) -> None:
        """Called in the confined process, which must keep no way to answer for itself."""
        with self._ours, self._theirs:
            if listener is not None:
                socket.send_fds(self._theirs, [os.fsencode(f"{os.getpid()} {scratch}")], [listener])
                os.close(listener)

    def _serve(self) -> None:
        waiting = select.poll()
        waiting.register(self._ours, select.POLLIN)
        submissions: dict[int, _Submission] = {}
        while True:
            for ready, events in waiting.poll():
                if ready not in submissions:
                    message, (listener,), _, _ = socket.recv_fds(self._ours, 2 * _PATH_MAX, 1)
                    group, _, scratch = os.fsdecode(message).partition(" ")
                    submissions[listener] = _Submission(int(group), Path(scratch).resolve())
                    waiting.register(listener, select.POLLIN)
                elif events & select.POLLHUP:  # its last process has gone
                    del submissions[ready]
                    waiting.unregister(ready)
                    os.close(ready)
                else:
                    with suppress(OSError):  # the caller has been interrupted or killed
                        self._answer(ready, submissions[ready])

    def _answer(self, listener: int, submission: _Submission) -> None:
        request = bytearray(_REQUEST.size)
        fcntl.ioctl(listener, _RECEIVE, request)
        ticket, caller, _, call, _, _, *arguments = _REQUEST.unpack(request)
        name, error = self._names[call], 0
        try:
            if name in SIGNALS:
                submission.vet_signal(caller, _int(arguments[0]))
            else:
                submission.make_once(caller, _read_change(caller, name, arguments))
        except OSError as refusal:
            error = refusal.errno or errno.EPERM
        # A signal's target is a number, which cannot change now, so the kernel may go on with it.
        go_on = name in SIGNALS and not error
        fcntl.ioctl(listener, _SEND, _REPLY.pack(ticket, 0, -error, go_on))


@dataclass(frozen=True)
class _Change:
    call: str
    paths: tuple[bytes, ...]
    detail: int  # a length, or flags


@dataclass(frozen=True)
class _Submission:
    group: int
    scratch: Path
    latest: dict[int, _Change] = field(default_factory=dict)  # by the thread that asked for it

    def vet_signal(self, caller: int, target: int) -> None:
        """Its processes are those of its group, which none can leave or join."""
        group = -target if target < 0 else os.getpgid(target or caller)
        if target == -1 or group != self.group:
            raise OSError(errno.EPERM, "not its own process")

    def make_once(self, caller: int, change: _Change) -> None:
        """A signal can make a caller miss its answer and ask again, and Linux may not tell us."""
        repeated = self.latest.pop(caller, None) == change
        with suppress(*(FileNotFoundError, FileExistsError) if repeated else ()):
            self._make(change)
        self.latest[caller] = change

    def _make(self, change: _Change) -> None:
        """Do it for the caller, whose other threads could change a path once it was vetted."""
        with ExitStack() as held:

            def pinned(path: bytes) -> bytes:
                """A name that stays inside the scratch folder, whatever is renamed meanwhile."""
                descriptor = os.open(path, os.O_PATH)
                held.callback(os.close, descriptor)
                link = f"/proc/self/fd/{descriptor}"
                if not Path(os.readlink(link)).is_relative_to(self.scratch):
                    raise OSError(errno.EACCES, "not its own file")
                return link.encode()

            def entry(path: bytes) -> bytes:
                parent, last = os.path.split(path.rstrip(b"/"))
                return os.path.join(pinned(parent or b"/"), last) + b"/" * path.endswith(b"/")

            if change.call == "truncate":
                os.truncate(pinned(change.paths[0]), change.detail)
                return
            old, new = map(entry, change.paths)
            both = _AT_FDCWD, old, _AT_FDCWD, new
            libc = ctypes.CDLL(None, use_errno=True)
            if change.call.startswith("link"):
                failed = libc.linkat(*both, 0)  # follows no link
            else:
                failed = libc.syscall(number("renameat2"), *both, change.detail)
            if failed:
                raise OSError(ctypes.get_errno(), change.call)


def _read_change(caller: int, call: str, arguments: list[int]) -> _Change:
    if call == "truncate":
        path = _read_path(caller, _AT_FDCWD, arguments[0])
        return _Change(call, (path,), ctypes.c_int64(arguments[1]).value)
    if call in ("rename", "link"):
        arguments = [_AT_FDCWD, arguments[0], _AT_FDCWD, arguments[1]]
    paths = _read_path(caller, *arguments[:2]), _read_path(caller, *arguments[2:4])
    flags = _int(arguments[4]) if call == "renameat2" else 0
    if flags & ~_NOREPLACE:  # an exchange that is asked for again would be undone
        raise OSError(errno.EINVAL, "not on this file system")
    return _Change(call, paths, flags)


def _read_path(caller: int, folder: int, address: int) -> bytes:
    """A path in the caller's memory, as it is reached from outside the caller."""
    if address >= 2**63:
        raise OSError(errno.EFAULT, "no such address")
    with open(f"/proc/{caller}/mem", "rb", buffering=0) as memory:
        path, ended, _ = os.pread(memory.fileno(), _PATH_MAX, address).partition(b"\0")
    if not (path and ended):
        raise OSError(errno.ENOENT if ended else errno.ENAMETOOLONG, "no path")
    start = "cwd" if _int(folder) == _AT_FDCWD else f"fd/{_int(folder)}"
    return os.path.join(f"/proc/{caller}/{start}".encode(), path)


def _int(register: int) -> int:
    return ctypes.c_int(register).value
