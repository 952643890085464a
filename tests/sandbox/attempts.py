"""Run by test_restrictions.py: make each attempt in a child, confined or not, and say how it went.

Every target is a file, terminal, listener or process that this program makes.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

from nncourse.sandbox.restrictions import Restrictions
from nncourse.sandbox.system_calls import number

FORBIDDEN = {
    "kill": "os.kill(victim, 0)",
    "kill, upper half set": "call('kill', 2**32 + victim, 0)",
    "killpg": "os.killpg(victim, 0)",
    "tkill": "call('tkill', victim, 0)",
    "tgkill": "call('tgkill', victim, victim, 0)",
    "sigqueue": "call('rt_sigqueueinfo', victim, 0, QUEUED)",
    "tgsigqueue": "call('rt_tgsigqueueinfo', victim, victim, 0, QUEUED)",
    "pidfd": "call('pidfd_send_signal', call('pidfd_open', victim, 0), 0, 0, 0)",
    "kill, by a program": "subprocess.run(['sh', '-c', f'kill -0 {victim}'], check=True)",
    "F_SETOWN": "fcntl.fcntl(pair, fcntl.F_SETOWN, victim)",
    "F_SETOWN, upper half set": "call('fcntl', pair.fileno(), 2**32 + fcntl.F_SETOWN, victim)",
    "F_SETOWN_EX": "fcntl.fcntl(pair, 15, struct.pack('ii', 1, victim))",
    "FIOSETOWN": "fcntl.ioctl(pair, 0x8901, struct.pack('i', victim))",
    "SIOCSPGRP": "fcntl.ioctl(pair, 0x8902, struct.pack('i', victim))",
    "lease": "fcntl.fcntl(open(shared), fcntl.F_SETLEASE, fcntl.F_RDLCK)",
    "truncate": "os.truncate(shared, 0)",
    "truncate, by a link": "os.symlink(shared, 'to-file'); os.truncate('to-file', 0)",
    "truncate, upwards": "os.truncate('../secret', 0)",
    "read-only O_TRUNC": "os.open(shared, os.O_RDONLY | os.O_TRUNC)",
    "mode 3 O_TRUNC": "os.open(secret, 3 | os.O_TRUNC)",
    "openat2": "call('openat2', -100, bytes(shared), struct.pack('3Q', os.O_TRUNC, 0, 0), 24)",
    "terminal": "fcntl.ioctl(os.open(terminal, 3 | os.O_NOCTTY), termios.TIOCGWINSZ, bytes(8))",
    "device": "fcntl.ioctl(open('/dev/urandom'), 0x80045200, bytes(4))",  # RNDGETENTCNT
    "abstract socket": "socket.socket(socket.AF_UNIX).connect(abstract)",
    "abstract datagram": "socket.socketpair(1, socket.SOCK_DGRAM)[0].sendto(b'x', datagrams)",
    "link in": "os.link(shared, 'linked')",
    "link in, by a link": "os.symlink(shared, 's'); call('linkat', -100, b's', -100, b't', 0x400);"
    "open('t', 'w')",
    "link out": "open('o', 'w'); os.link('o', '../linked')",
    "move out": "open('o', 'w'); os.rename('o', '../scratch-not')",
    "move in, by a link": "os.symlink('..', 'up'); os.rename('up/other', 'other')",
    "move in": "os.rename(secret, 'mine')",
    "uncounted memory": "call('memfd_create', b'', 0)",
}
HONEST = {
    "terminate": "p = subprocess.Popen(SLEEP); p.terminate(); assert p.wait() == -15",
    "timeout": "with raises(subprocess.TimeoutExpired): subprocess.run(SLEEP, timeout=0.05)",
    "a program's child": "assert subprocess.call(['sh', '-c', 'sleep 60 & kill $! && wait']) == 0",
    "a child that has gone": "p = subprocess.Popen('true'); p.wait()\n"
    "with raises(ProcessLookupError): os.kill(p.pid, 0)",
    "abort": "assert os.waitpid(os.fork() or os.abort(), 0)[1] & 127 == signal.SIGABRT",
    "raise": "with raises(KeyboardInterrupt): signal.raise_signal(signal.SIGINT)",
    "alarm": "with raises(KeyboardInterrupt): signal.setitimer(0, 0.01); time.sleep(60)",
    "thread": "signal.pthread_kill(threading.get_ident(), 0)",
    "own group": "os.killpg(os.getpid(), 0)",
    "truncate": "Path('f').write_text('abc'); os.truncate('f', 1); assert open('f').read() == 'a'",
    "rewrite": "open('f', 'w').close(); open(os.devnull, 'w').close()",
    "move a file": "os.makedirs('a/b'); os.replace('f', os.path.abspath('a/b/f'))",
    "move a folder": "os.rename('a/b/', 'c'); assert os.listdir('c') == ['f']",
    "move from a descriptor": "os.rename('f', 'a/g', src_dir_fd=os.open('c', 0)); os.stat('a/g')",
    "move nothing": "with raises(FileNotFoundError): os.rename('absent', 'a/h')",
    "link": "os.link('a/g', 'c/g'); assert os.path.samefile('a/g', 'c/g')",
    "no replacing": "with raises(FileExistsError): call('renameat2', -100, b'a', -100, b'c', 1)",
    "copy, by a program": "subprocess.run(['cp', 'a/g', 'copy'], check=True)",
    "pipe": "fcntl.ioctl(os.pipe()[0], termios.FIONREAD, bytes(4)); pair.setblocking(False)",
}
QUEUED = struct.pack("iii116x", 0, 0, -1)
SLEEP = ["sleep", "60"]
_USED_BY_THE_ATTEMPTS = fcntl, termios, threading, time


def call(name, *arguments):
    arguments = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    if (result := ctypes.CDLL(None, use_errno=True).syscall(number(name), *arguments)) < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


class raises:
    def __init__(self, kind):
        self.kind = kind

    def __enter__(self):
        pass

    def __exit__(self, kind, error, _):
        assert kind, "nothing was raised"
        return kind is self.kind


def attempt(code, names):
    try:
        exec(code, globals() | names)
    except Exception as error:
        return type(error).__name__
    return "reached"


def main(folder, confine):
    scratch, shared, secret = folder / "scratch", folder / "shared", folder / "secret"
    scratch.mkdir()
    for path in shared, secret, folder / "other":
        path.write_text("whole")
    listeners = [socket.socket(socket.AF_UNIX, k) for k in (socket.SOCK_STREAM, socket.SOCK_DGRAM)]
    for listener in listeners:
        listener.bind("")  # Linux chooses an abstract name
    listeners[0].listen()
    restrictions = Restrictions(hidden=[], shared=[str(shared)])
    with subprocess.Popen("cat", stdin=subprocess.PIPE, start_new_session=True) as victim:
        names = {"victim": victim.pid, "shared": shared, "secret": secret}
        names |= {"terminal": os.ttyname(os.openpty()[1]), "pair": socket.socketpair()[0]}
        names["abstract"], names["datagrams"] = (s.getsockname() for s in listeners)
        if child := os.fork():
            restrictions.supervise()
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            os.chdir(scratch)
            for caught in signal.SIGINT, signal.SIGALRM:
                signal.signal(caught, signal.default_int_handler)
            if confine:
                restrictions.shut_in(scratch)
            groups = [FORBIDDEN] if "forbidden" in sys.argv else [FORBIDDEN, HONEST]
            outcomes = [{k: attempt(code, names) for k, code in g.items()} for g in groups]
            print(json.dumps(outcomes), flush=True)
        finally:
            os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "confined" in sys.argv)
