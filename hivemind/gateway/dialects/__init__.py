"""Each module translates one API: its body into an `Ask`, and the fleet's events into its responses. None does I/O."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple, Protocol, Sequence

from hivemind.errors import BadRequest
from hivemind.events import Done, Reply, Routed, Text, Thinking
from hivemind.gateway.fields import Fields
from hivemind.gateway.refusal import Refusal
from hivemind.request import Json, Message, Request, ToolCall, assistant_message

_LONGEST_MODEL_NAME = 1000
_WHOLE_NUMBERS = ("num_predict", "seed", "top_k")


class Ask(NamedTuple):
    model: str  # auto, a route or a real model
    request: Request
    stream: bool
    must_call: bool = False
    one_call: bool = False
    verbatim: Json | None = None  # for /api/generate, where no chat can stand in; `request` then picks the machine


class Chat(Protocol):
    """One request, made from its body. A stream is `begin`, each `piece`, then `end` or `broken`."""

    name: str
    stream_type: str
    ask: Ask

    def whole(self, done: Done, thinking: str) -> Json: ...

    def begin(self, routed: Routed) -> str: ...

    def piece(self, event: Text | Thinking) -> str: ...

    def end(self, done: Done) -> str: ...

    def broken(self, refusal: Refusal) -> str: ...


class Transcript:
    """Messages in Ollama's shape, in which a result names its tool. Clients name its call by an id, or not at all."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._open: list[tuple[int, str, str]] = []  # the latest calls that lack a result: place, id and tool
        self._results: list[tuple[int, Message]] = []

    def add(self, role: str, text: str, images: Sequence[str] = ()) -> None:
        self._settle()
        self.messages.append(message(role, text, images))

    def add_turn(self, text: str, calls: Sequence[tuple[str, ToolCall]], thinking: str) -> None:
        self._settle()
        self._open = [(place, call_id, call.name) for place, (call_id, call) in enumerate(calls)]
        self.messages.append(turn(text, [call for _, call in calls], thinking))

    def add_result(self, call_id: str, text: str, images: Sequence[str], tool: str = "") -> None:
        fitting = (it for it in self._open if (it[1] == call_id if call_id and it[1] else tool in ("", it[2])))
        place, _, tool = next(fitting, (sys.maxsize, "", tool))
        self._open = [it for it in self._open if it[0] != place]
        self._results.append((place, dict(message("tool", text, images), tool_name=tool)))

    def finish(self) -> list[Message]:
        self._settle()
        return self.messages

    def _settle(self) -> None:
        """A model pairs results with calls by their order, and a client sends them as they finish."""
        self.messages += [result for _, result in sorted(self._results, key=lambda pair: pair[0])]
        self._results = []


def message(role: str, text: str, images: Sequence[str] = ()) -> Message:
    return {"role": role, "content": text, **({"images": images} if images else {})}


def turn(text: str, calls: Sequence[ToolCall], thinking: str) -> Message:
    said = assistant_message(text, calls)
    return dict(said, thinking=thinking) if thinking else said


def read_model(body: Fields, key: str = "model") -> str:
    name: str = body.need(key, str).strip()
    return name if 0 < len(name) <= _LONGEST_MODEL_NAME else body.refuse(key, 'should be "auto", a route or a model')


def read_messages(body: Fields) -> list[Fields]:
    return body.each("messages") or body.refuse("messages", "should hold at least one message")


def read_options(body: Fields, names: dict[str, str]) -> Json:
    """`names` gives the client's name for each of Ollama's options."""
    options = {}
    for option, key in names.items():
        kind = int if option in _WHOLE_NUMBERS else float
        value: Any = (body.texts(key) or None) if option == "stop" else body.get(key, kind)
        if option == "num_predict" and value is not None and value < 1 and value != -1:  # some send -1 for no limit
            body.refuse(key, "should be at least 1")
        if value is not None:
            options[option] = value
    return options


def read_tool(function: Fields, schema_key: str = "parameters") -> Json:
    name = function.text("name") or function.refuse("name", "is missing")
    parameters = function.get(schema_key, dict) or {"type": "object", "properties": {}}
    described = {"name": name, "description": function.text("description"), "parameters": parameters}
    return {"type": "function", "function": described}


def chosen_tools(tools: list[Json], must_call: bool, name: str = "") -> list[Json]:
    """Those that `tool_choice` leaves."""
    chosen = [tool for tool in tools if name in ("", tool["function"]["name"])]
    if must_call and not chosen:
        raise BadRequest("tool_choice asks for a tool that is not in tools.")
    return chosen


def ending(reply: Reply, stopped: str, called: str, cut: str) -> str:
    return cut if reply.cut else called if reply.calls else stopped


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()
