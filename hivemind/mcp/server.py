"""The server's side of the protocol. The reading loop runs no tool, so it always hears a ping or a cancellation."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Callable, Sequence

from hivemind.mcp import rpc
from hivemind.mcp.rpc import Channel, RpcError, is_id, message

if TYPE_CHECKING:
    from hivemind.mcp.calls import Call
    from hivemind.request import Json
    from hivemind.tools.table import Tool
    from hivemind.tools.toolbox import Toolbox

    Respond = Callable[[Json], None]

_VERSION_WITH_BATCHES = "2025-03-26"
_CAPABILITIES: Json = {"tools": {}}
_CACHE_HINTS = {"ttlMs": 3_600_000, "cacheScope": "private"}
_MAX_CALLS = 256  # at one time
_LAST_WRITE_SECONDS = 2


class Server:
    def __init__(self, channel: Channel, tools: Sequence[Tool], open_toolbox: Callable[[], Toolbox]) -> None:
        """`open_toolbox` is left to the first call, so that the list of tools is not kept waiting."""
        self._channel, self._open_toolbox = channel, open_toolbox
        self._tools = {tool.name: tool for tool in tools}
        self._calls: dict[object, Call] = {}
        self._takes_batches = False

    def serve(self) -> None:
        """Until the input ends or Ctrl-C comes. Commands are then killed; a write that has begun may finish."""
        try:
            for value in self._channel:
                if isinstance(value, list) and value and self._takes_batches:
                    self._handle_batch(value)
                else:
                    self._handle(value, self._send)
        finally:
            calls, deadline = list(self._calls.values()), time.monotonic() + _LAST_WRITE_SECONDS
            for call in calls:
                call.hang_up()
            for call in calls:
                call.over.wait(deadline - time.monotonic())

    def _send(self, value: Json | list[Json]) -> None:
        with suppress(OSError):  # the client has gone, and the input will end too
            self._channel.send(value)

    def _handle_batch(self, values: list[Any]) -> None:
        replies: list[Json] = []
        calls = [self._handle(value, replies.append) for value in values]

        def answer() -> None:
            for call in filter(None, calls):
                call.over.wait()
            if replies:
                self._send(replies)

        threading.Thread(target=answer, daemon=True).start()

    def _handle(self, value: Any, respond: Respond) -> Call | None:
        """Respond now, or return the call that will."""
        id = value["id"] if isinstance(value, dict) and is_id(value.get("id")) else None
        try:
            if _expects_a_reply(value):
                return self._answer(id, value["method"], _params(value), respond)
            if value.get("method") == "notifications/cancelled":
                self._cancel(value.get("params"))
        except RpcError as error:
            respond(error.reply(id))
        return None

    def _answer(self, id: object, method: str, params: Json, respond: Respond) -> Call | None:
        modern = _is_modern(params["_meta"])

        def succeed(result: Json) -> None:
            extra = {"resultType": "complete", "_meta": {rpc.SERVER_KEY: rpc.IDENTITY}} if modern else {}
            respond(message(id=id, result={**result, **extra}))

        if method == "tools/call":
            return self._call(id, params, succeed, lambda error: respond(error.reply(id)))
        if method == "tools/list":
            succeed({"tools": list(map(_listing, self._tools.values())), **(_CACHE_HINTS if modern else {})})
        elif method == "server/discover" and modern:
            succeed({"supportedVersions": [rpc.MODERN_VERSION], "capabilities": _CAPABILITIES, **_CACHE_HINTS})
        elif method == "server/discover":
            raise RpcError(rpc.INVALID_PARAMS, f'_meta lacks "{rpc.VERSION_KEY}".')
        elif method == "initialize" and not modern:
            succeed(self._initialize(params.get("protocolVersion")))
        elif method == "ping" and not modern:
            succeed({})
        else:
            raise RpcError(rpc.METHOD_NOT_FOUND, f'There is no method "{method[:80]}".')
        return None

    def _initialize(self, wanted: object) -> Json:
        version = wanted if wanted in rpc.LEGACY_VERSIONS else rpc.LEGACY_VERSIONS[-1]
        self._takes_batches = version == _VERSION_WITH_BATCHES
        return {"protocolVersion": version, "capabilities": _CAPABILITIES, "serverInfo": rpc.IDENTITY}

    def _call(self, id: object, params: Json, succeed: Respond, fail: Callable[[RpcError], None]) -> Call:
        from hivemind.mcp.calls import Call

        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or name not in self._tools:
            raise RpcError(rpc.INVALID_PARAMS, f'"name" must be one of: {", ".join(self._tools)}.')
        if not isinstance(arguments, (dict, type(None))):
            raise RpcError(rpc.INVALID_PARAMS, '"arguments" must be an object.')
        self._calls = {key: call for key, call in self._calls.items() if not call.over.is_set()}
        if id in self._calls and self._calls[id].is_running:
            raise RpcError(rpc.INVALID_REQUEST, "A call with this id is still running.")
        if len(self._calls) >= _MAX_CALLS:
            raise RpcError(rpc.INTERNAL_ERROR, f"{_MAX_CALLS} calls are running already. Wait for one to end.")
        call = self._calls[id] = Call(name, arguments or {}, params["_meta"].get("progressToken"), self._send)
        call.start(self._open_toolbox, succeed, fail)
        return call

    def _cancel(self, params: object) -> None:
        id = params.get("requestId") if isinstance(params, dict) else None
        if is_id(id) and id in self._calls:
            self._calls[id].cancel.set()


def _expects_a_reply(value: Any) -> bool:
    """Notifications do not, and nor do replies. Raises for what is no message at all."""
    if isinstance(value, RpcError):
        raise value
    if isinstance(value, dict) and value.get("jsonrpc") == "2.0":
        if "method" not in value and ("result" in value or "error" in value):
            return False
        if isinstance(value.get("method"), str) and is_id(value.get("id", 0)):
            return "id" in value
    raise RpcError(rpc.INVALID_REQUEST, 'A request has "jsonrpc": "2.0", a "method" and a string or integer "id".')


def _params(request: Json) -> Json:
    params = {} if request.get("params") is None else request["params"]
    if not isinstance(params, dict) or not isinstance(params.get("_meta") or {}, dict):
        raise RpcError(rpc.INVALID_PARAMS, '"params" and its "_meta" must be objects.')
    return {**params, "_meta": params.get("_meta") or {}}


def _is_modern(meta: Json) -> bool:
    if rpc.VERSION_KEY not in meta:
        return False
    version = meta[rpc.VERSION_KEY]
    if isinstance(version, str) and version != rpc.MODERN_VERSION:
        data = {"supported": [rpc.MODERN_VERSION], "requested": version}
        raise RpcError(rpc.UNSUPPORTED_VERSION, "Unsupported protocol version.", data)
    if not isinstance(version, str) or not isinstance(meta.get(rpc.CAPABILITIES_KEY), dict):
        raise RpcError(rpc.INVALID_PARAMS, f'_meta needs a string "{rpc.VERSION_KEY}" and "{rpc.CAPABILITIES_KEY}".')
    return True


def _listing(tool: Tool) -> Json:
    hints = {"readOnlyHint": tool.read_only, "openWorldHint": tool.name == "run_command"}
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "annotations": hints}
