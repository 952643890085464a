"""Shut a process in, without root: Landlock for files and signals, seccomp for the rest."""

import ctypes
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
lazy import resource

lazy from py_landlock import (
    AccessFs,
    PathBeneathAttr,
    RulesetAttr,
    RulesetError,
    Scope,
    add_rule,
    create_ruleset,
    restrict_self,
)

from nncourse import bundled
from nncourse.sandbox.supervisor import MOVES, SIGNALS, Supervisor
from nncourse.sandbox.system_calls import Filter
lazy from nncourse.sandbox.limits import Limits

_SYSTEM = """
    /usr /bin /lib /lib64 /etc/ld.so.cache /etc/localtime /etc/fonts /etc/alternatives
    /etc/mime.types /dev/urandom /dev/random /dev/zero /proc/cpuinfo /proc/meminfo
    /sys/devices/system/cpu
"""
_PREFIX_PARTS = ("lib", "lib64", "bin", "share")
_PR_SET_NO_NEW_PRIVS = 38


class Restrictions:
    """Prepared once, before forking; entered by each submission's process."""

    def __init__(self, hidden: Iterable[str], shared: Iterable[str]) -> None:
        """`shared` can be read even inside a `hidden` folder."""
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
        readable |= set(map(Path, filter(os.path.exists, shared)))

        # Ask for each later feature singly: some kernels lack one that their version promises.
        files = AccessFs(AccessFs.REFER - 1)  # all that the first Landlock knew
        for later in AccessFs.REFER, AccessFs.TRUNCATE:
            files |= later if _landlock_accepts(files | later, 0) else 0
        scope = Scope.SIGNAL if _landlock_accepts(files, Scope.SIGNAL) else 0
        self._guarded = RulesetAttr(files, 0, scope)

        read = AccessFs.READ_FILE | AccessFs.EXECUTE
        self._rules = {
            bytes(path): int(read | AccessFs.READ_DIR if path.is_dir() else read)
            for path in [*readable, Path("/proc/self")]
        }
        self._rules[b"/dev/null"] = int(files & (read | AccessFs.WRITE_FILE | AccessFs.TRUNCATE))
        self._in_scratch = int(files & ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK))

        unguarded = [*(() if scope else SIGNALS)]
        unguarded += () if AccessFs.TRUNCATE in files else ("truncate",)
        # The first Landlock refuses every move between folders, even inside the scratch folder.
        supervised = [*unguarded, *(() if AccessFs.REFER in files else MOVES)]
        self._alone = Filter(also_refused=unguarded)
        self._supervised = Filter(supervised=supervised) if supervised else None
        self._supervisor = Supervisor(supervised) if supervised else None
        self._libc = ctypes.CDLL(None, use_errno=True)

    def supervise(self) -> None:
        """Call in the process that made these, once it has forked. It may start a thread."""
        if self._supervisor:
            self._supervisor.start()

    def enter(self, scratch: Path, limits: Limits, address_space: int) -> None:
        """There is no way back. The process must have one thread, and lead its own group."""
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
        self.shut_in(scratch)

    def shut_in(self, scratch: Path) -> None:
        """As `enter`, without the limits."""
        ruleset = create_ruleset(self._guarded)
        for path, access in [*self._rules.items(), (bytes(scratch), self._in_scratch)]:
            descriptor = os.open(path, os.O_PATH)
            add_rule(ruleset, PathBeneathAttr(access, descriptor))
            os.close(descriptor)
        self._drop_privileges()
        restrict_self(ruleset, None)
        os.close(ruleset)

        listener = None
        if self._supervised and self._supervisor:
            # Linux allows one listener, and WSL's mirrored networking takes it.
            with suppress(OSError):
                listener = self._supervised.load(listen=True)
            self._supervisor.hand_over(listener, scratch)
        if listener is None:
            self._alone.load()

    def _drop_privileges(self) -> None:
        """Leave root no more power than any other user, and no program a way to gain any."""
        version_3_for_this_process = (ctypes.c_uint32 * 2)(0x20080522, 0)
        none = (ctypes.c_uint32 * 6)()
        one, zero = ctypes.c_ulong(1), ctypes.c_ulong(0)
        if self._libc.capset(version_3_for_this_process, none) or self._libc.prctl(
            _PR_SET_NO_NEW_PRIVS, one, zero, zero, zero
        ):
            raise OSError(ctypes.get_errno(), "cannot drop privileges")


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


def _landlock_accepts(files: int, scope: int) -> bool:
    try:
        os.close(create_ruleset(RulesetAttr(files, 0, scope)))
    except RulesetError:
        return False
    return True
