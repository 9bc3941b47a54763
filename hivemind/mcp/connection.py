"""The client's link to one server process. Whatever the server does, every request ends."""

from __future__ import annotations

import queue
import shutil
import subprocess
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Mapping, Sequence

from hivemind.cancel import Cancel
from hivemind.errors import HivemindError
from hivemind.mcp import rpc
from hivemind.mcp.rpc import Channel, RpcError, is_id, message
from hivemind.request import Json
from hivemind.system.processes import Group, in_background

_FLOOD_MESSAGES, _FLOOD_SECONDS = 20_000, 10
_EXIT_SECONDS = 1


class Lost(HivemindError):
    """The server is gone for good. The message follows its name."""


class Silent(HivemindError):
    """The server has not answered yet. The message follows its name."""


class Connection:
    def __init__(self, command: Sequence[str], env: Mapping[str, str], folder: Path) -> None:
        self.lost: Lost | None = None
        self._ids = count(1)
        self._replies: dict[object, queue.SimpleQueue[Json]] = {}
        self._outgoing: queue.SimpleQueue[Json | None] = queue.SimpleQueue()  # a server need not read its input
        self._last_words = b""
        try:
            program = shutil.which(command[0], path=env.get("PATH")) or command[0]  # finds npx.cmd on Windows
            pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            self._group = Group([program, *command[1:]], cwd=folder, env=env, **pipes)
        except (OSError, ValueError) as error:
            raise Lost(f"could not be started: {error}") from None
        process = self._group.process
        assert process.stdin and process.stdout
        self._channel = Channel(process.stdout, process.stdin)
        in_background(self._read, process.stdout)
        in_background(self._write, process.stdin)
        in_background(self._drain, process.stderr)

    def ask(self, method: str, params: Json) -> int:
        """Returns the id to wait for."""
        id = next(self._ids)
        self._replies[id] = queue.SimpleQueue()
        self._outgoing.put(message(id=id, method=method, params=params))
        return id

    def tell(self, method: str, **params: object) -> None:
        self._outgoing.put(message(method=method, params=params))

    def result(self, id: int, seconds: float, cancel: Cancel | None = None) -> Json:
        """Raises `RpcError`, `Lost`, or `Silent`, after which it may be called again."""
        replies, deadline, cancel = self._replies[id], time.monotonic() + seconds, cancel or Cancel()
        while not (self.lost and replies.empty()):
            cancel.check()
            try:
                reply = replies.get(timeout=0.05)
            except queue.Empty:
                if time.monotonic() > deadline:
                    raise Silent(f"gave no answer in {seconds:.0f} s") from None
            else:
                del self._replies[id]
                return _result_in(reply)
        raise self.lost

    def give_up(self, id: int) -> None:
        """Tell the server, unless it has answered."""
        if self._replies.pop(id, None):
            self.tell("notifications/cancelled", requestId=id)

    def close(self) -> None:
        """End its input; then ask it to stop; then make it."""
        self.lost = self.lost or Lost("was closed")
        self._outgoing.put(None)
        try:
            if self._exit_status() is None:
                self._group.process.terminate()
                self._exit_status()
        finally:
            self._group.kill()

    def _exit_status(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._group.process.wait(_EXIT_SECONDS)
        return None

    def _read(self, stdout: IO[bytes]) -> None:
        with stdout:
            reason = self._listen() or self._why_it_ended()
        self.lost = self.lost or Lost(reason)
        self._outgoing.put(None)
        self._group.kill()

    def _listen(self) -> str | None:
        """Returns what the server did wrong, or nothing if its output ended."""
        since = time.monotonic()
        for number, value in enumerate(self._channel, 1):
            if isinstance(value, RpcError) and value.code != rpc.PARSE_ERROR:  # many servers log to stdout by mistake
                return f"sent a line of over {rpc.MAX_LINE_BYTES >> 20} MiB"
            if isinstance(value, dict) and is_id(value.get("id")):
                self._take(value)
            if number % _FLOOD_MESSAGES == 0:
                if time.monotonic() - since < _FLOOD_SECONDS:
                    return "sent a flood of messages"
                since = time.monotonic()
        return None

    def _take(self, value: Json) -> None:
        if value.get("method") == "ping":
            self._outgoing.put(message(id=value["id"], result={}))
        elif "method" in value:
            self._outgoing.put(RpcError(rpc.METHOD_NOT_FOUND, "This client only calls tools.").reply(value["id"]))
        elif replies := self._replies.get(value["id"]):
            replies.put(value)

    def _why_it_ended(self) -> str:
        status = self._exit_status()
        ending = "closed its output" if status is None else f"exited with status {status}"
        time.sleep(0.05)  # for its last words to be read
        last_line = self._last_words.decode(errors="replace").strip().rpartition("\n")[2]
        return f"{ending} ({last_line})" if last_line else ending

    def _write(self, stdin: IO[bytes]) -> None:
        with suppress(OSError), stdin:
            for value in iter(self._outgoing.get, None):
                self._channel.send(value)

    def _drain(self, stderr: Any) -> None:
        with stderr:
            for data in iter(stderr.read1, b""):
                self._last_words = (self._last_words + data)[-300:]
                time.sleep(0.001)  # an endless log must not take a whole core


def _result_in(reply: Json) -> Json:
    result, error = reply.get("result"), reply.get("error")
    if isinstance(result, dict):
        return result
    error = error if isinstance(error, dict) else {"message": "a reply without a result"}
    raise RpcError(error.get("code", rpc.INTERNAL_ERROR), f"answered with an error: {str(error.get('message'))[:1000]}")
