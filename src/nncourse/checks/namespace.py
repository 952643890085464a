"""The student's side of the narrow view: answer a check's requests from their namespace.

Requests come from the trusted test, so their arguments are pickled. Replies are plain data.
"""

import io
import linecache
import pickle
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

from nncourse.checks.plain import decode, encode

Message = dict[str, Any]
Exchange = Callable[[Message], Message]
# Sends a request and returns its reply, serving calls to the test's own functions meanwhile.
Link = Callable[[Message, Exchange], Message]


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide prints and warnings: stock nbgrader gives nothing for a test that wrote to stderr."""
    with redirect_stdout(_Discard()), redirect_stderr(_Discard()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class Namespace:
    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names
        self._kept: list[object] = []

    def answer(self, request: Message, call_back: Exchange) -> Message:
        """Serve one request. This is a `Link`."""
        try:
            with quiet(), self._replaced(self._unpack(request["stand_ins"], call_back)):
                return self._serve(request, call_back)
        except (Exception, SystemExit) as error:
            return self._describe(error)

    def _serve(self, request: Message, call_back: Exchange) -> Message:
        name = request["name"]
        if "handle" in request:
            target = getattr(self._kept[request["handle"]], name)
        elif name in self._names:
            target = self._names[name]
        else:
            return {"missing": True}
        if "arguments" not in request:
            return {"value": self._encode(target)}

        args, kwargs = self._unpack(request["arguments"], call_back)
        inputs = [*args, *kwargs.values()]
        before = [self._encode(item) for item in inputs]
        if request.get("draw"):
            from nncourse.checks.drawing import describe_drawing

            value = describe_drawing(lambda: target(*args, **kwargs))
        else:
            value = target(*args, **kwargs)
        changed = [i for i, item in enumerate(inputs) if self._changed(before[i], item)]
        return {"value": self._encode(value), "changed": changed}

    def _encode(self, value: object) -> Any:
        return encode(value, self._keep)

    def _keep(self, value: object) -> int:
        for handle, kept in enumerate(self._kept):
            if kept is value:
                return handle
        self._kept.append(value)
        return len(self._kept) - 1

    def _changed(self, before: Any, item: object) -> bool:
        if self._encode(item) == before:
            return False
        if isinstance(item, np.ndarray) and item.dtype.kind == "f":
            # Adding a step and taking it off again leaves rounding error, which is no change.
            old = decode(before)
            return old.shape != item.shape or not np.allclose(old, item, 1e-13, 1e-14, True)
        return True

    def _unpack(self, packed: bytes, call_back: Exchange) -> Any:
        def proxy(index: int) -> Callable[..., Any]:
            def supplied_function(*args: Any, **kwargs: Any) -> Any:
                reply = call_back({"callback": index, "arguments": self._encode((args, kwargs))})
                if "error" in reply:
                    raise ValueError(reply["error"])
                return self._unpack(reply["result"], call_back)

            return supplied_function

        kept = self._kept

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, reference: tuple[str, int]) -> object:
                kind, index = reference
                return proxy(index) if kind == "function" else kept[index]

        return Unpickler(io.BytesIO(packed)).load()

    @contextmanager
    def _replaced(self, stand_ins: dict[str, Any]) -> Iterator[None]:
        own = {name: self._names[name] for name in stand_ins if name in self._names}
        self._names.update(stand_ins)
        try:
            yield
        finally:
            for name in stand_ins:
                self._names.pop(name, None)
            self._names.update(own)

    def _describe(self, error: BaseException) -> Message:
        """Say what was raised, and at which of the student's own lines."""
        function = line = ""
        for frame, number in traceback.walk_tb(error.__traceback__):
            if frame.f_globals is self._names:
                function = frame.f_code.co_name
                line = linecache.getline(frame.f_code.co_filename, number).strip()
        kind = type(error).__name__
        return {"raised": kind, "message": str(error)[:1000], "function": function, "line": line}
