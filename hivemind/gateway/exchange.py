"""One client's connection: HTTP/1.1 requests in, whole or streamed responses out."""

from __future__ import annotations

import io
import json
import socket
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Mapping
from urllib.parse import unquote

from hivemind.gateway import intake
from hivemind.gateway.intake import Intake, announced_size, read_body
from hivemind.gateway.refusal import Refusal
from hivemind.request import Json

_IDLE_SECONDS = 120.0  # longer than clients keep a connection, so that none sends into one that is closing
_WRITE_SECONDS = 60.0
_LINGER_SECONDS = 2.0
_LONGEST_LINE = 8192

_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Exchange(BaseHTTPRequestHandler):
    """The library parses the head. A subclass says what to `respond`, and how to `refuse`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    is_streaming = False

    def respond(self) -> None:
        raise NotImplementedError

    def refuse(self, refusal: Refusal) -> None:
        raise NotImplementedError

    @property
    def place(self) -> str:
        """The path alone."""
        return unquote(self.path.partition("?")[0]).rstrip("/") or "/"

    def handle(self) -> None:
        self._intake = Intake(self.connection)
        self.rfile.close()
        self.rfile = self._stream = io.BufferedReader(self._intake)
        with suppress(OSError):  # the client has gone
            self._serve_one()
            while not self.close_connection and self._has_another():
                self._serve_one()
            if not self._is_read:
                self._linger()

    def _serve_one(self) -> None:
        self.path, self.command, self.request_version = "", "", self.protocol_version
        self.close_connection, self.is_streaming, self._is_read, self._head = True, False, False, b""
        self._intake.allow(intake.PATIENCE_SECONDS)
        try:
            self.raw_requestline = self._stream.readline(_LONGEST_LINE)
            if self.raw_requestline == b"\r\n":  # some clients send one after a body
                self.raw_requestline = self._stream.readline(_LONGEST_LINE)
            if self.raw_requestline and not self.raw_requestline.endswith(b"\n"):
                raise Refusal(414, "The request line is too long.")
            if self.parse_request():
                self.respond()
        except Refusal as refusal:
            self.refuse(refusal)

    def _has_another(self) -> bool:
        self._intake.allow(_IDLE_SECONDS)
        with suppress(Refusal):
            return bool(self._stream.peek(1))
        return False

    def _linger(self) -> None:
        """To close with data unread is to reset the connection, and the client might never see why it was refused."""
        self.connection.shutdown(socket.SHUT_WR)
        self._intake.allow(_LINGER_SECONDS)
        with suppress(Refusal):
            for _ in range(4 * intake.MAX_BODY_BYTES >> 16):
                if not self._stream.read(1 << 16):
                    return

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        raise Refusal(code, f"{HTTPStatus(code).phrase}: that is not a request in HTTP/1.1.")

    def handle_expect_100(self) -> bool:
        return True  # the go-ahead is for `body` to give, once the request has been admitted

    def body(self) -> bytes:
        size = announced_size(self.headers)
        if str(self.headers.get("Expect", "")).lower() == "100-continue":
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        data = read_body(self._stream, size)
        self._is_read = True
        return data

    def send_json(self, document: Json, status: int = 200, headers: Mapping[str, str] = {}) -> None:
        self.send(json.dumps(document).encode(), "application/json", status, headers)

    def send(self, data: bytes, content_type: str, status: int = 200, headers: Mapping[str, str] = {}) -> None:
        self._begin(status, {"Content-Type": content_type, "Content-Length": str(len(data)), **headers})
        self._write(b"" if self.command == "HEAD" else data)

    def begin_stream(self, content_type: str, headers: Mapping[str, str]) -> None:
        """HTTP/1.0, which nginx speaks to what it proxies, has no chunks: there, closing ends the stream."""
        self.is_streaming, self._is_chunked = True, self.request_version == "HTTP/1.1"
        self.close_connection |= not self._is_chunked
        framing = {"Transfer-Encoding": "chunked"} if self._is_chunked else {}
        self._begin(200, {"Content-Type": content_type, "X-Accel-Buffering": "no", **framing, **headers})

    def stream(self, text: str, is_last: bool = False) -> None:
        data = text.encode()
        if self._is_chunked:
            data = (b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + (b"0\r\n\r\n" if is_last else b"")
        self._write(data)

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        """The head goes out with the first of the body, in one packet."""
        self.close_connection |= not self._is_read
        headers = {**_ALWAYS, **headers, "Connection": "close" if self.close_connection else "keep-alive"}
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *map(": ".join, headers.items()), "", ""]
        self._head = "\r\n".join(lines).encode()
        self.connection.settimeout(_WRITE_SECONDS)

    def _write(self, data: bytes) -> None:
        data, self._head = self._head + data, b""
        try:
            self.connection.sendall(data)
        except OSError as error:  # one that has stopped reading is as good as gone
            raise ConnectionError from error
