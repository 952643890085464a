"""Messages of plain data between a submission and its judge."""

import socket
from typing import Any

import msgpack

_MOST_BYTES = 48 * 2**20


class TooLarge(ValueError):
    pass


def packed(message: dict[str, Any]) -> bytes:
    return msgpack.packb(message, unicode_errors="replace")


class Channel:
    def __init__(self, connection: socket.socket, takes_sockets: bool = False) -> None:
        self._room_for_sockets = int(takes_sockets)
        self.sockets: list[socket.socket] = []  # those that came with the messages
        self.connection = connection
        self._incoming = msgpack.Unpacker(max_buffer_size=2 * _MOST_BYTES, max_array_len=2**21)
        self._received = 0

    def send(self, message: dict[str, Any], timeout: float | None = None) -> None:
        self.connection.settimeout(timeout)
        self.connection.sendall(packed(message))

    def send_socket(self, message: dict[str, Any], enclosed: socket.socket) -> None:
        socket.send_fds(self.connection, [packed(message)], [enclosed.fileno()])

    def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """The next message, or None if it is not whole yet. Nonsense raises ValueError."""
        if (message := self._next()) is None:
            self.connection.settimeout(timeout)
            try:
                chunk, enclosed, _, _ = socket.recv_fds(
                    self.connection, 2**18, self._room_for_sockets
                )
            except TimeoutError:
                return None
            self.sockets += [socket.socket(fileno=descriptor) for descriptor in enclosed]
            if not chunk:
                raise EOFError
            self._received += len(chunk)
            if self._received > _MOST_BYTES:
                raise TooLarge(f"it returned more than {_MOST_BYTES // 2**20} MB")
            self._incoming.feed(chunk)
            message = self._next()
        return message

    def _next(self) -> dict[str, Any] | None:
        for message in self._incoming:
            if not isinstance(message, dict):
                raise ValueError("not a message")
            self._received = 0
            return message
        return None
