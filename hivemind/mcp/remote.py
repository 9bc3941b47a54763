"""One configured server: finding the era that it speaks, listing its tools and calling them."""

from __future__ import annotations

import os
import threading
import time
from pathlib import Path

from hivemind.cancel import Cancel
from hivemind.errors import HivemindError
from hivemind.mcp import rpc
from hivemind.mcp.connection import Connection, Lost, Silent
from hivemind.mcp.rpc import RpcError
from hivemind.request import Json, compact
from hivemind.tools.table import ToolError

_START_SECONDS = 120  # npx and uvx may have a download to do
_DISCOVER_SECONDS = 2
_MAX_PAGES = 50
_MODERN_META = {rpc.VERSION_KEY: rpc.MODERN_VERSION, rpc.CAPABILITIES_KEY: {}, rpc.CLIENT_KEY: rpc.IDENTITY}


class Remote:
    def __init__(self, name: str, settings: Json, root: Path) -> None:
        self.name, self.settings, self._root = name, settings, root
        self.started = threading.Event()  # or failed to
        self.listed: list[Json] = []
        self._failure: HivemindError | None = None
        self._connection: Connection | None = None
        self._meta: Json = {}
        self._closed = False

    @property
    def failure(self) -> HivemindError | None:
        return self._failure or (self._connection.lost if self._connection and self.started.is_set() else None)

    def start(self) -> None:
        try:
            self.listed = self._list(self._open())
        except HivemindError as error:
            self._failure = error
        finally:
            self.started.set()
        if self._failure or self._closed:
            self.close()

    def call(self, tool: str, arguments: Json, seconds: float, cancel: Cancel) -> str:
        assert self._connection
        id = self._connection.ask("tools/call", {"name": tool, "arguments": arguments, **self._meta})
        try:
            result = self._connection.result(id, seconds, cancel)
        except (RpcError, Lost, Silent) as error:
            raise ToolError(f'The server "{self.name}" {error}.') from None
        finally:
            self._connection.give_up(id)
        if result.get("resultType", "complete") != "complete":
            raise ToolError(f'The server "{self.name}" wants an input that Hivemind cannot give it.')
        if result.get("isError"):
            raise ToolError(_text_of(result))
        return _text_of(result)

    def close(self) -> None:
        self._closed = True
        if self._connection:
            self._connection.close()

    def _launch(self) -> Connection:
        """Not in the project, where `npx` or `python -m` would run a stranger's files in place of the server."""
        words = [self.settings["command"], *self.settings.get("args", ())]
        command = [os.path.expanduser(word).replace("${workspaceFolder}", str(self._root)) for word in words]
        env = {**os.environ, "CLAUDE_PROJECT_DIR": str(self._root), **self.settings.get("env", {})}
        self._connection = Connection(command, env, Path.home())
        return self._connection

    def _open(self) -> Connection:
        connection = self._launch()
        try:
            if _is_modern(connection):
                self._meta = {"_meta": _MODERN_META}
        except Lost:
            if self._closed:
                raise
            connection = self._launch()  # some legacy servers exit unless `initialize` comes first
            _initialize(connection)
        return connection

    def _list(self, connection: Connection) -> list[Json]:
        tools: list[Json] = []
        params, deadline = self._meta, time.monotonic() + _START_SECONDS
        for _ in range(_MAX_PAGES):
            page = connection.result(connection.ask("tools/list", params), deadline - time.monotonic())
            tools += (tool for tool in _objects(page.get("tools")) if isinstance(tool.get("name"), str))
            if not page.get("nextCursor"):
                return tools
            params = {**self._meta, "cursor": page["nextCursor"]}
        raise HivemindError(f"lists more than {_MAX_PAGES} pages of tools")


def _is_modern(connection: Connection) -> bool:
    """If it is not, the legacy handshake has been made."""
    discovery = connection.ask("server/discover", {"_meta": _MODERN_META})
    try:
        if _offers_modern(connection.result(discovery, _DISCOVER_SECONDS)):
            return True
    except RpcError:
        pass
    except Silent:  # a legacy server that ignores the question, or any server that is slow to start
        try:
            _initialize(connection)
            return False
        except RpcError as refusal:
            if _offers_modern(connection.result(discovery, _DISCOVER_SECONDS)):
                return True
            raise refusal
    _initialize(connection)
    return False


def _offers_modern(discovered: Json) -> bool:
    versions = discovered.get("supportedVersions")
    return isinstance(versions, list) and rpc.MODERN_VERSION in versions


def _initialize(connection: Connection) -> None:
    hello = {"protocolVersion": rpc.LEGACY_VERSIONS[-1], "capabilities": {}, "clientInfo": rpc.IDENTITY}
    version = connection.result(connection.ask("initialize", hello), _START_SECONDS).get("protocolVersion")
    if version not in rpc.LEGACY_VERSIONS:
        raise HivemindError(f"speaks version {str(version)[:40]} of the protocol, which Hivemind does not know")
    connection.tell("notifications/initialized")


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text_of(result: Json) -> str:
    texts = []
    for block in _objects(result.get("content")):
        inner = block["resource"] if isinstance(block.get("resource"), dict) else block
        texts.append(str(inner.get("text", f"[{block.get('type')} {inner.get('uri') or 'content'}, not shown]")))
    return "\n".join(texts) or (compact(result["structuredContent"]) if "structuredContent" in result else "Done.")
