"""Reading from a client that may be slow, silent or gone."""

from __future__ import annotations

import io
import re
import selectors
import socket
import threading
import time
from contextlib import contextmanager, suppress
from email.message import Message
from typing import Any, Iterator

from hivemind.cancel import Cancel
from hivemind.gateway.refusal import Refusal

MAX_BODY_BYTES = 32 << 20
PATIENCE_SECONDS = 10.0
_SLOWEST_BYTES_PER_SECOND = 10_000


class Intake(io.RawIOBase):
    """A socket with a deadline. Data buys time, but too little for a client that drips to hold on for long."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._deadline = 0.0

    def allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._deadline - time.monotonic()
        if left > 0:
            self._line.settimeout(left)
            with suppress(socket.timeout):
                size = self._line.recv_into(buffer)
                earned = self._deadline + size / _SLOWEST_BYTES_PER_SECOND
                self._deadline = min(earned, time.monotonic() + PATIENCE_SECONDS)
                return size
        raise Refusal(408, "The request did not arrive in time.")


def announced_size(headers: Message) -> int | None:
    """The size of the body, or None if it comes in chunks."""
    lengths, coding = headers.get_all("Content-Length") or [], headers.get("Transfer-Encoding")
    if str(headers.get("Content-Encoding", "identity")).lower() != "identity":
        raise Refusal(415, "Send the body without compression.")
    if coding is not None:
        if lengths or str(coding).lower() != "chunked":
            raise Refusal(400, "Send either a Content-Length or a chunked body.")
        return None
    length = ",".join({str(length).strip() for length in lengths or ["0"]})
    if not re.fullmatch(r"[0-9]{1,30}", length):
        raise Refusal(400, "Content-Length is not a number.")
    return _bounded(int(length))


def read_body(stream: io.BufferedIOBase, size: int | None) -> bytes:
    if size is not None:
        return _exactly(stream, size)
    body = bytearray()
    while True:
        head = re.fullmatch(rb"([0-9a-fA-F]{1,16})(;.*)?\r\n", stream.readline(200))
        if not head:
            raise Refusal(400, "The body's chunks are malformed.")
        size = int(head[1], 16)
        _bounded(len(body) + size)
        body += _exactly(stream, size + 2)[:size]
        if not size:
            return bytes(body)


def _exactly(stream: io.BufferedIOBase, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise Refusal(400, "The body is shorter than announced.")
    return data


def _bounded(size: int) -> int:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"The body is over the limit of {MAX_BODY_BYTES >> 20} MiB.")
    return size


class HangUps:
    """Notices clients that leave while nothing is being written to them, as during a load. One serves them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[socket.socket, Cancel] = {}

    @contextmanager
    def watching(self, line: socket.socket) -> Iterator[Cancel]:
        cancel = Cancel()
        with self._lock:
            self._waiting[line] = cancel
        try:
            yield cancel
        finally:
            with self._lock:
                del self._waiting[line]

    def check(self) -> None:
        """Under the lock, nobody else reads or closes these sockets."""
        with self._lock, _Selector() as selector:
            for line, cancel in self._waiting.items():
                selector.register(line, selectors.EVENT_READ, (line, cancel))
            for key, _ in selector.select(0) if self._waiting else ():
                line, cancel = key.data
                if _has_left(line):
                    cancel.set()


# Made anew for each check, so one that needs no descriptor and no system call for each socket.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def _has_left(line: socket.socket) -> bool:
    try:
        return not line.recv(1, socket.MSG_PEEK)
    except OSError:
        return True
