"""What the server and the client share: JSON-RPC in lines, and the names of MCP's two eras.

A legacy session opens with `initialize`. A modern one has no opening: each request carries its version in `_meta`.
"""

from __future__ import annotations

import json
import threading
from typing import IO, TYPE_CHECKING, Any, Iterator

from hivemind import __version__
from hivemind.errors import HivemindError

if TYPE_CHECKING:
    from hivemind.request import Json

LEGACY_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSION = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
IDENTITY = {"name": "hivemind", "version": __version__}

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
UNSUPPORTED_VERSION = -32022

MAX_LINE_BYTES = 16 * 2**20


class RpcError(HivemindError):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data

    def reply(self, id: object = None) -> Json:
        """An id that could not be read is left out, since MCP has no null id."""
        error = {"code": self.code, "message": str(self), **({} if self.data is None else {"data": self.data})}
        return message(error=error) if id is None else message(id=id, error=error)


class Channel:
    """One end of a connection. Any thread may send."""

    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._source, self._sink = source, sink
        self._sending = threading.Lock()

    def __iter__(self) -> Iterator[Any]:
        """The JSON of each line, or an `RpcError` in place of a line that cannot be read."""
        for line in iter(lambda: self._source.readline(MAX_LINE_BYTES + 1), b""):
            if len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                yield RpcError(INVALID_REQUEST, f"A message may be at most {MAX_LINE_BYTES >> 20} MiB long.")
                while line and not line.endswith(b"\n"):
                    line = self._source.readline(1 << 16)
            elif line.strip():
                yield _parsed(line)

    def send(self, value: Json | list[Json]) -> None:
        line = json.dumps(value, separators=(",", ":")).encode() + b"\n"
        with self._sending:
            self._sink.write(line)
            self._sink.flush()


def message(**fields: object) -> Json:
    return {"jsonrpc": "2.0", **fields}


def is_id(value: object) -> bool:
    """Of a request, or of its progress."""
    return type(value) in (str, int)


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line.decode().lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return RpcError(PARSE_ERROR, "The line is not JSON in UTF-8.")
