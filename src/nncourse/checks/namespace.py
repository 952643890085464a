"""The student's side of the narrow view: answer a check's requests from their namespace.

Requests come from the trusted test, so their arguments are pickled. Replies are plain data.
"""

import io
import pickle
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
    redirect_stderr,
    redirect_stdout,
)
from typing import Any

import numpy as np

from nncourse.checks.inspecting import describe_error, why_still_a_stub, why_undefined
from nncourse.checks.plain import decode, encode
from nncourse.checks.trials import Trials

Message = dict[str, Any]
Exchange = Callable[[Message], Message]
# Sends a request and returns its reply, serving calls to the test's own functions meanwhile.
Link = Callable[[Message, Exchange], Message]


MOST_PRINTED = 600  # characters


class _Beginning(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, MOST_PRINTED - self.tell())])
        return len(text)


@contextmanager
def quiet() -> Iterator[io.StringIO]:
    """Hold back prints and warnings: stock nbgrader fails a test that wrote to stderr."""
    printed = _Beginning()
    with redirect_stdout(printed), redirect_stderr(_Beginning()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield printed


def reference(kind: str, index: int) -> object:
    """In a pickle, it stands for a function of the test's or for a model of the student's."""
    raise NotImplementedError


class _Unpickler(pickle.Unpickler):
    resolve: Callable[[str, int], object]

    def find_class(self, module: str, name: str) -> Any:
        ours = (module, name) == (__name__, reference.__name__)
        return self.resolve if ours else super().find_class(module, name)


class Namespace:
    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names
        self._kept: list[object] = []
        self._trials: Trials | None = None

    def answer(self, request: Message, call_back: Exchange) -> Message:
        """Serve one request. This is a `Link`."""
        began = time.process_time()
        with quiet() as printed:
            try:
                stand_ins = self._unpack(request["stand_ins"], call_back)
                serve = self._serve_hint if "hint" in request else self._serve
                if request.get("hint") == "cells":
                    self._trials = Trials(
                        request["name"], self._names, request["spared"], request["slips"]
                    )
                with self._replaced(stand_ins):
                    reply = serve(request, call_back)
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                reply = describe_error(error, self._names)
                if isinstance(error, NotImplementedError):
                    reply |= why_still_a_stub(
                        reply["function"], reply.get("number", 0), self._names
                    )
        return reply | {"printed": printed.getvalue(), "seconds": time.process_time() - began}

    def _serve_hint(self, request: Message, call_back: Exchange) -> Message:
        assert self._trials
        if request["hint"] == "cells":
            return {"value": self._encode(self._trials.cells)}
        if request["hint"] == "bypasses":
            return {"value": self._trials.bypasses_code()}
        if request["hint"] == "edited":
            return self._serve(request, call_back, self._trials.edited)

        def call() -> object:
            args, kwargs = self._unpack(request["arguments"], call_back)
            return self._names[request["name"]](*args, **kwargs)

        return {"value": self._encode(self._trials.next_hopeful(call, request["due"]))}

    def _serve(
        self,
        request: Message,
        call_back: Exchange,
        around_the_call: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Message:
        name = request["name"]
        if "handle" in request:
            target = getattr(self._kept[request["handle"]], name)
        elif name in self._names:
            target = self._names[name]
        else:
            return {"missing": True} | why_undefined(name, self._names)
        if "arguments" not in request:
            return {"value": self._encode(target)}

        if not callable(target):
            return {"overwritten": True}

        args, kwargs = self._unpack(request["arguments"], call_back)
        inputs = [*args, *kwargs.values()]
        before = [self._encode(item) for item in inputs]
        if request.get("draw"):
            from nncourse.checks.drawing import describe_drawing

            value = describe_drawing(lambda: target(*args, **kwargs))
        else:
            with around_the_call():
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

        def resolve(kind: str, index: int) -> object:
            return proxy(index) if kind == "function" else self._kept[index]

        unpickler = _Unpickler(io.BytesIO(packed))
        unpickler.resolve = resolve
        return unpickler.load()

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
