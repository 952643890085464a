"""The seccomp filter: refuse what Landlock does not guard, or guards only on newer kernels."""

import ctypes
import errno
import os
import socket
import struct
import tempfile
from collections.abc import Iterable

lazy import pyseccomp as seccomp

# Networks, ways out of the process group, objects that outlive it, and uncounted memory.
_REFUSED = """
    socket connect bind io_uring_setup setsid setpgid unshare setns mount bpf perf_event_open
    userfaultfd ptrace process_vm_readv process_vm_writev pidfd_getfd keyctl add_key request_key
    shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl mq_open mq_unlink
    memfd_create memfd_secret inotify_add_watch fanotify_init setpriority ioprio_set syslog seccomp
"""
_ON_ITSELF_ONLY = "prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr"
# Landlock does not guard a file's attributes. These do nothing, so that `shutil.copy` still works.
_IGNORED = """
    chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
# A filter cannot see what these are aimed at. Told that they are absent, programs use older calls.
_ABSENT = "openat2 pidfd_send_signal"
# libseccomp may be older than the kernel. Recent calls have one number on every processor.
_RECENT = {
    "pidfd_send_signal": 424,
    "io_uring_setup": 425,
    "openat2": 437,
    "pidfd_getfd": 438,
    "memfd_secret": 447,
}
_NEWEST = range(452, 512)  # fchmodat2 and every later call
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE = 8, 15, 1024
_TERMINAL_REQUESTS, _TIOCSTI, _TIOCLINUX = 0x5400, 0x5412, 0x541C
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_INT = 2**32 - 1  # the kernel ignores the upper half of such an argument


def number(name: str) -> int:
    """Negative for a call that this processor does not have."""
    found = _RECENT.get(name) or seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)
    if found == -1:
        raise RuntimeError(f"libseccomp is too old to know the call {name}")
    return found


class Filter:
    """Compiled once, since that takes far longer than loading it."""

    def __init__(self, also_refused: Iterable[str] = (), supervised: Iterable[str] = ()) -> None:
        calls = seccomp.SyscallFilter(seccomp.ALLOW)

        def fail(error: int, name: str, argument: int, mask: int, value: int) -> None:
            condition = seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value)
            calls.add_rule(seccomp.ERRNO(error), number(name), condition)

        for action, names in (
            (seccomp.ERRNO(errno.EPERM), [*_REFUSED.split(), *also_refused]),
            (seccomp.ERRNO(0), _IGNORED.split()),
            (seccomp.ERRNO(errno.ENOSYS), _ABSENT.split()),
            (seccomp.ERRNO(errno.EOPNOTSUPP), ["fallocate"]),
            (seccomp.NOTIFY, supervised),
        ):
            for name in names:
                calls.add_rule(action, number(name))
        for call in _NEWEST:
            calls.add_rule(seccomp.ERRNO(errno.ENOSYS), call)
        for name in _ON_ITSELF_ONLY.split():
            calls.add_rule(seccomp.ERRNO(errno.EPERM), number(name), seccomp.Arg(0, seccomp.NE, 0))
        # A datagram socket can write to any named socket, even when made as one of a pair.
        for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:
            fail(errno.EPERM, "socketpair", 1, 0xF, kind)
        # A file's "owner" is sent signals, and a lease holds up others who open the file.
        for command in _F_SETOWN, _F_SETOWN_EX, _F_SETLEASE:
            fail(errno.EPERM, "fcntl", 1, _INT, command)
        # Landlock takes neither for writing: emptying a file as it is opened to read, or mode 3.
        for name, flags in ("open", 1), ("openat", 2):
            fail(errno.EACCES, name, flags, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY | os.O_TRUNC)
            fail(errno.EACCES, name, flags, os.O_ACCMODE, os.O_ACCMODE)
        # Of ioctl, only the family that serves pipes and terminals is left, less its ways to type.
        # Other families set a socket's owner, or change a file that is open only for reading.
        for bit in (1 << place for place in range(8, 16)):
            fail(errno.ENOTTY, "ioctl", 1, bit, bit & ~_TERMINAL_REQUESTS)
        for request in _TIOCSTI, _TIOCLINUX:
            fail(errno.EPERM, "ioctl", 1, _INT, request)

        with tempfile.TemporaryFile() as file:
            calls.export_bpf(file)
            file.seek(0)
            code = file.read()
        self._code = ctypes.create_string_buffer(code, len(code))
        self._program = struct.pack("HP", len(code) // 8, ctypes.addressof(self._code))
        self._syscall, self._seccomp = ctypes.CDLL(None, use_errno=True).syscall, number("seccomp")

    def load(self, listen: bool = False) -> int:
        """With `listen`, returns the descriptor on which the supervised calls arrive."""
        flags = _NEW_LISTENER if listen else 0
        if (result := self._syscall(self._seccomp, _SET_MODE_FILTER, flags, self._program)) < 0:
            raise OSError(ctypes.get_errno(), "cannot load a seccomp filter")
        return result
