"""HTTP to one machine. `http.client` reads no proxy variable and follows no redirect, so a prompt goes nowhere else."""

from __future__ import annotations

import http.client
import json
import os
import socket
import ssl
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, Iterator

from hivemind.address import Address
from hivemind.backends.faults import from_error_body, from_socket_error, not_a_model_server
from hivemind.cancel import Cancel
from hivemind.config import Machine
from hivemind.errors import Crashed, MachineError
from hivemind.request import Json

CONNECT_SECONDS = 3.0
MAX_BODY_BYTES = 64 << 20  # of a whole JSON reply, or of one line of a stream
_MOST_BLANK_LINES = 10_000  # in a row

# Marks requests that Hivemind sends, so that its gateway can refuse to be one of its own machines.
USER_AGENT = "hivemind"


class Server:
    """Each call has a connection of its own, so threads can share one of these."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def json(
        self, path: str, body: Json | None = None, timeout: float | None = None, cancel: Cancel | None = None
    ) -> Json:
        """GET, or POST if there is a body."""
        with self._response(path, body, timeout, cancel or Cancel()) as response:
            data = bytearray()
            # In blocks: before Python 3.10, one read up to the limit would allocate all of it first.
            for block in iter(lambda: response.read(1 << 16), b""):
                data += block
                _check_size(data)
            return parse_object(data)

    def lines(self, path: str, body: Json, cancel: Cancel | None = None) -> Iterator[bytes]:
        """POST, and yield each line that is not blank. No time limit: a machine that is loading is silent too."""
        cancel = cancel or Cancel()
        with self._response(path, body, None, cancel) as response:
            blanks = 0
            for line in iter(lambda: response.readline(MAX_BODY_BYTES + 1), b""):
                _check_size(line)
                if not line.endswith(b"\n") and _is_cut(line):
                    raise Crashed("the answer broke off")
                blanks = 0 if line.strip() else blanks + 1
                if blanks > _MOST_BLANK_LINES:
                    raise not_a_model_server("it sends nothing but blank lines")
                if not blanks:
                    yield line
        cancel.check()

    @contextmanager
    def _response(
        self, path: str, body: Json | None, timeout: float | None, cancel: Cancel
    ) -> Iterator[http.client.HTTPResponse]:
        address = self.machine.address
        connection = _connection_to(address)
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        connected = False
        try:
            connection.connect()
            connected, line = True, connection.sock
            line.settimeout(timeout)
            with cancel.waking(lambda: _hang_up(line)):
                connection.request("GET" if data is None else "POST", address.path + path, data, self._headers())
                with connection.getresponse() as response:
                    if response.status != 200:
                        raise from_error_body(response.status, response.read(1 << 18))
                    yield response
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            cancel.check()
            raise from_socket_error(error, address, connected) from None
        finally:
            connection.close()

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "User-Agent": USER_AGENT}
        variable = self.machine.api_key_env
        if variable:
            key = os.environ.get(variable, "").strip()
            if not key or not (key.isascii() and key.isprintable()):
                raise MachineError(f"${variable} should hold its API key")
            headers["Authorization"] = f"Bearer {key}"
        return headers


def _connection_to(address: Address) -> http.client.HTTPConnection:
    if address.tls:
        return http.client.HTTPSConnection(address.host, address.port, timeout=CONNECT_SECONDS, context=_tls_context())
    return _PlainConnection(address.host, address.port)


class _PlainConnection(http.client.HTTPConnection):
    def connect(self) -> None:
        # Given as text, even 127.0.0.1 would load the tables for international names, at every launch.
        host: Any = self.host.encode() if self.host.isascii() else self.host
        self.sock = socket.create_connection((host, self.port), CONNECT_SECONDS)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


# Making one reads every root certificate, which takes longer than a probe.
_tls_context = lru_cache(maxsize=None)(ssl.create_default_context)


def parse_object(data: bytes | bytearray) -> Json:
    try:
        value = json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise not_a_model_server("its reply is not a JSON object")
    return value


def field(source: Any, key: str, default: Any) -> Any:
    """A value from a server's JSON, or the default if it is absent or has another type than the default."""
    value = source.get(key) if isinstance(source, dict) else None
    return value if type(value) is type(default) else default


def _check_size(data: bytes | bytearray) -> None:
    if len(data) > MAX_BODY_BYTES:
        raise MachineError(f"its reply is over the limit of {MAX_BODY_BYTES >> 20} MiB")


def _is_cut(last_line: bytes) -> bool:
    return b"{" in last_line[:10] and not last_line.rstrip().endswith(b"}")


def _hang_up(line: socket.socket) -> None:
    """Closing alone would not wake the thread that is reading."""
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
