"""Inside an ordinary kernel: answer a check's requests, which come by way of `input()`."""

import base64
import builtins
from typing import Any
from unittest.mock import patch

import msgpack

from nncourse.checks.namespace import Message
from nncourse.sandbox.channel import packed
from nncourse.sandbox.check_run import CheckRun


def as_text(message: Message) -> str:
    return base64.b64encode(packed(message)).decode()


def from_text(text: str) -> Message:
    """Nonsense raises ValueError."""
    message = msgpack.unpackb(base64.b64decode(text, validate=True))
    if not isinstance(message, dict):
        raise ValueError("not a message")
    return message


def serve(names: dict[str, Any]) -> None:
    """Serve one run of a check, which ends with an empty request."""
    prompt, namespace = input, CheckRun(names)

    def exchange(message: Message) -> Message:
        return from_text(prompt(as_text(message)))

    with patch.object(builtins, "input", side_effect=EOFError):
        request = exchange({"ready": True})
        while request:
            request = exchange(namespace.answer(request, exchange))
    namespace.tidy_up()
