"""Shut a process in, without root: Landlock for files and signals, seccomp for the rest."""

import ctypes
import errno
import os
import socket
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from nncourse import bundled
from nncourse.sandbox.limits import Limits

_LANDLOCK_WITH_SIGNALS = 6  # Linux 6.12
_SYSTEM = """
    /usr /bin /lib /lib64 /etc/ld.so.cache /etc/localtime /etc/fonts /etc/alternatives
    /etc/mime.types /dev/urandom /dev/random /dev/zero /proc/cpuinfo /proc/meminfo
    /sys/devices/system/cpu
"""
_PREFIX_PARTS = ("lib", "lib64", "bin", "share")
# Networks, ways out of the process group, objects that outlive it, and uncounted memory.
_REFUSED = """
    socket connect bind io_uring_setup setsid setpgid unshare setns mount bpf perf_event_open
    userfaultfd ptrace process_vm_readv process_vm_writev keyctl add_key request_key
    shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl mq_open mq_unlink
    memfd_create memfd_secret inotify_add_watch fanotify_init setpriority ioprio_set syslog
"""
_ON_ITSELF_ONLY = "prlimit64 sched_setaffinity sched_setscheduler sched_setparam sched_setattr"
# Landlock does not guard a file's attributes. These do nothing, so that `shutil.copy` still works.
_IGNORED = """
    chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat futimesat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
# fchmodat2 and every later call, by number: libseccomp may be older than the kernel.
_NEWEST_CALLS = range(452, 512)
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR


def obstacle() -> str:
    """Why this system cannot confine a submission; empty if it can."""
    if sys.platform != "linux":
        return "it is not Linux"
    import py_landlock

    try:
        version = py_landlock.get_abi_version()
        import pyseccomp  # noqa: F401
    except (py_landlock.LandlockError, OSError, RuntimeError) as error:
        return f"it lacks Landlock or libseccomp ({error})"
    return "its Linux kernel is older than 6.12" if version < _LANDLOCK_WITH_SIGNALS else ""


class Restrictions:
    """Prepared once, before forking; entered by each submission's process."""

    def __init__(self, hidden: Iterable[str], shared: Iterable[str]) -> None:
        """`shared` can be read even inside a `hidden` folder."""
        import pyseccomp as seccomp

        libraries: list[str | Path] = [
            Path(sys.prefix, "pyvenv.cfg"),
            sysconfig.get_path("scripts"),
            *sys.path,
        ]
        libraries += [
            Path(p, part) for p in (sys.prefix, sys.base_prefix) for part in _PREFIX_PARTS
        ]
        wanted: list[str | Path] = [
            *_SYSTEM.split(),
            *libraries,
            Path(__file__).parents[1],
            bundled("data"),
        ]
        secret = [Path(folder).resolve() for folder in hidden]
        readable = {p for path in wanted for p in around(Path(path), secret)}
        self._readable = sorted(readable | set(map(Path, filter(os.path.exists, shared))))

        self._calls = calls = seccomp.SyscallFilter(seccomp.ALLOW)
        refuse = seccomp.ERRNO(errno.EPERM)
        for name in _REFUSED.split():
            calls.add_rule(refuse, name)
        for name in _ON_ITSELF_ONLY.split():
            calls.add_rule(refuse, name, seccomp.Arg(0, seccomp.NE, 0))
        for name in _IGNORED.split():
            calls.add_rule(seccomp.ERRNO(0), name)
        for number in _NEWEST_CALLS:
            calls.add_rule(seccomp.ERRNO(errno.ENOSYS), number)
        for request in _SET_FILE_FLAGS:
            calls.add_rule(refuse, "ioctl", seccomp.Arg(1, seccomp.MASKED_EQ, 2**32 - 1, request))
        # A datagram socket can write to any named socket, even when made as one of a pair.
        for kind in socket.SOCK_DGRAM, socket.SOCK_RAW:
            calls.add_rule(refuse, "socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, 0xF, kind))
        calls.add_rule(seccomp.ERRNO(errno.EOPNOTSUPP), "fallocate")

    def enter(self, scratch: Path, limits: Limits, address_space: int) -> None:
        """There is no way back. The process must have one thread."""
        import resource

        from py_landlock import AccessFs, Landlock

        # The monitor enforces the limits. These are backstops for what happens between its looks.
        for limit, most in (
            (resource.RLIMIT_AS, address_space + 2 * limits.memory_mb * 2**20),
            (resource.RLIMIT_FSIZE, 2 * limits.disk_mb * 2**20),
            (resource.RLIMIT_NOFILE, 1024),
            (resource.RLIMIT_CORE, 0),
        ):
            hard = resource.getrlimit(limit)[1]
            most = most if hard == resource.RLIM_INFINITY else min(most, hard)
            resource.setrlimit(limit, (most, most))

        read = AccessFs.READ_FILE | AccessFs.EXECUTE
        devices = AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV
        rules = Landlock()
        for path in [*self._readable, Path("/proc/self")]:
            rules.add_path_rule(path, access=read | AccessFs.READ_DIR if path.is_dir() else read)
        rules.add_path_rule(os.devnull, access=read | AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
        rules.add_path_rule(scratch, access=~devices)
        rules.apply()
        _drop_capabilities()
        self._calls.load()


def around(path: Path, secret: list[Path]) -> Iterator[Path]:
    """`path`, or as much of it as leaves out the secret folders. Landlock can only allow."""
    path = path.resolve()
    if path in secret or not os.path.exists(path):
        return
    if not any(folder.is_relative_to(path) for folder in secret):
        yield path
        return
    for child in path.iterdir():
        if not child.is_symlink():
            yield from around(child, secret)


def _drop_capabilities() -> None:
    """Leave root no more power than any other user."""
    version_3_for_this_process = (ctypes.c_uint32 * 2)(0x20080522, 0)
    none = (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(version_3_for_this_process, none):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")
