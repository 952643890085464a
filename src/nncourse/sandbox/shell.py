"""Inside a submission's process: run its cells as a kernel would, and answer the checks.

Nothing here is trusted by the judge, since the submission can change all of it.
"""

import _multiprocessing
import ast
import asyncio
import base64
import ctypes
import functools
import gc
import inspect
import io
import linecache
import mmap
import multiprocessing
import os
import pkgutil
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import format_display_data
from IPython.core.history import HistoryManager
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from nncourse.checks.namespace import Message
from nncourse.notebook import code
from nncourse.notebook.outputs import Outputs, error_output
from nncourse.sandbox.channel import Channel
from nncourse.sandbox.check_run import CheckRun
from nncourse.sandbox.endless import endless_line
from nncourse.sandbox.limits import Limits
from nncourse.sandbox.stalled import LoopWatch
from nncourse.sandbox.warm_up import warm_up

LOOK_FOR_A_LOOP = signal.SIGURG  # which does no harm to code that has removed its handler


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, shell: Shell, name: str) -> None:
        self._shell, self.name = shell, name

    def write(self, text: str) -> int:
        self._shell.outputs.print(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1 if self.name == "stdout" else 2


class _Publisher(DisplayPublisher):
    def publish(self, data: Any, *args: Any, **kwargs: Any) -> None:
        self.shell.outputs.add({"output_type": "display_data", "data": _as_text(data)})

    def clear_output(self, wait: bool = False) -> None:
        self.shell.outputs = Outputs()


def _as_text(data: dict[str, Any]) -> dict[str, Any]:
    return {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in data.items()}


class Shell(InteractiveShell):
    """IPython's magics and display, without a kernel's sockets, threads and start-up time."""

    outputs = Outputs()
    history_manager: HistoryManager

    @classmethod
    def prepared(cls, modules: Iterable[str]) -> Shell:
        """Do once what every submission would do: the imports, and their first use."""
        gc.disable()  # imports leave little garbage, and much to search
        config = Config({"HistoryManager": {"enabled": False}})
        with tempfile.TemporaryDirectory() as profile:
            shell = cls.instance(config=config, display_pub_class=_Publisher, ipython_dir=profile)
        warm_up([import_quietly(name) for name in modules])
        _use_nameless_semaphores()
        _start_processes_by_forking()
        shell.outputs, shell.execution_count = Outputs(), 0
        gc.freeze()  # or the collector would copy the libraries' pages into every fork
        gc.enable()
        return shell

    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib` asks for an event loop, which grading does not need."""

    def ask_exit(self) -> NoReturn:
        raise SystemExit("exit() ends this cell")

    def system(self, cmd: str) -> None:
        command = self.var_expand(cmd, depth=1)
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        print(done.stdout.decode(errors="replace"), end="")

    def serve(self, connection: socket.socket, limits: Limits) -> NoReturn:
        """Do as the judge asks until it hangs up."""
        sys.stdout, sys.stderr = _Stream(self, "stdout"), _Stream(self, "stderr")
        # A shell starts a background job, and so the grader, with interrupts ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Work that forgets its seed still gets the same mark every time.
        random.seed(0)
        np.random.seed(0)
        self._obey(connection, None, limits)

    def _obey(
        self, connection: socket.socket, namespace: CheckRun | None, limits: Limits
    ) -> NoReturn:
        """`namespace` serves the run of a check that is under way."""
        os.register_at_fork(after_in_child=connection.close)
        channel = Channel(connection, takes_sockets=True)
        loops = LoopWatch(limits.stalled_seconds, limits.cell_seconds)

        def receive() -> Message:
            while (message := channel.receive()) is None:
                pass
            return message

        def exchange(message: Message) -> Message:
            channel.send(message)
            return receive()

        def look_for_a_loop(_: int, frame: FrameType | None) -> None:
            with suppress(Exception):
                if frame and (line := endless_line(frame)):
                    channel.send({"loop": line, "endless": True})
                elif frame and (line := loops.stalled_line(frame)):
                    channel.send({"loop": line})

        signal.signal(LOOK_FOR_A_LOOP, look_for_a_loop)
        signal.siginterrupt(LOOK_FOR_A_LOOP, False)  # or calls that the supervisor holds would fail
        request = exchange({"ready": True})
        while True:
            if "fork" in request:
                fork = self._fork(channel.sockets.pop(), namespace, limits)
                channel.send({"forked": fork})
                request = exchange({"status": os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])})
                continue
            if "end" in request:
                if namespace:
                    namespace.tidy_up()
                namespace, request = None, receive()
                continue
            if "cell" in request:
                reply = self._run(request["cell"])
                errors = [output.get("ename") for output in reply["outputs"]]
            else:
                namespace = namespace or CheckRun(self.user_ns)
                reply = namespace.answer(request, exchange)
                errors = [reply.get("raised")]
            reply["memory_gone"] = "MemoryError" in errors and not _has_room(limits.memory_mb)
            reply["left_running"] = threading.active_count() > 1 or _has_children()
            request = exchange(reply)

    def _fork(self, connection: socket.socket, namespace: CheckRun | None, limits: Limits) -> int:
        """Start a copy of this process, which serves one run of a check."""
        state = random.getstate()
        with connection:
            if (pid := os.fork()) == 0:
                try:
                    gc.freeze()
                    random.setstate(state)  # Python reseeds it in a fork
                    self._obey(connection, namespace, limits)
                finally:
                    os._exit(1)
        return pid

    def _run(self, source: str) -> Message:
        """Not `run_cell`, whose hooks would let one cell rewrite or silence the next."""
        self.outputs = Outputs()
        self.execution_count += 1
        name, finished = f"<cell {self.execution_count}>", 0
        try:
            with self.builtin_trap:
                self.history_manager.store_inputs(self.execution_count, source)  # `In` and `_i`
                value = self._execute(source, name)
                if value is not None and not source.rstrip().endswith(";"):
                    self._remember(value)
                    data = _as_text(format_display_data(value)[0])
                    self.outputs.add({"output_type": "execute_result", "data": data})
        except BaseException as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = traceback.format_list([f for f in frames if f.filename.startswith("<cell")][-8:])
            text = "".join(own + traceback.format_exception_only(error))
            self.outputs.add(error_output(type(error).__name__, str(error), text))
            line = next((f.lineno or 0 for f in frames if f.filename == name), 0)
            body = code.parse(source).body if isinstance(error, KeyboardInterrupt) else []
            finished = sum((node.end_lineno or 0) < line for node in body)
        self.events.trigger("post_execute")
        return {"outputs": self.outputs.kept, "finished": finished}

    def _remember(self, value: object) -> None:
        """Keep `Out`, `_` and their kin as a kernel does."""
        shown: dict[Any, object] = self.history_manager.output_hist
        shown[self.execution_count] = self.user_ns[f"_{self.execution_count}"] = value
        self.user_ns.update(zip(("_", "__", "___"), reversed(shown.values()), strict=False))

    def _execute(self, source: str, name: str) -> object:
        try:
            tree = ast.parse(source, name)
        except SyntaxError:
            source = self.transform_cell(source)
            tree = ast.parse(source, name)
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        parts: list[tuple[Any, str]] = [(tree, "exec")]
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            tree.body.pop()
            parts.append((ast.Expression(last.value), "eval"))
        value = None
        for part, mode in parts:
            compiled = compile(part, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            value = eval(compiled, self.user_ns)
            if compiled.co_flags & inspect.CO_COROUTINE:
                value = asyncio.run(value)
        return value


def import_quietly(name: str) -> object:
    """The module, or the member of one. None if it cannot be imported."""
    with suppress(Exception):
        return pkgutil.resolve_name(name.removesuffix(".*"))
    return None


def _use_nameless_semaphores() -> None:
    """`multiprocessing` keeps its locks in /dev/shm, which is shared and so out of bounds."""
    named, regions = _multiprocessing.SemLock, []

    class Nameless(named):  # type: ignore[misc, valid-type]
        def __new__(cls, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
            regions.append(region := mmap.mmap(-1, mmap.PAGESIZE))
            address = ctypes.addressof(ctypes.c_char.from_buffer(region))
            ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
            return named._rebuild(address, kind, most, None)

    _multiprocessing.SemLock = Nameless


def _start_processes_by_forking() -> None:
    """The default way needs a socket, and cannot find a notebook's functions."""
    choose = functools.partial(multiprocessing.set_start_method, force=True)
    choose("fork")
    multiprocessing.set_start_method = choose  # a notebook may still make its own choice


def _has_room(megabytes: int) -> bool:
    try:
        mmap.mmap(-1, megabytes * 2**20, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
