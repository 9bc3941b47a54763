"""What is asked of the fleet. Every front end builds a `Request`; every backend translates one."""

from __future__ import annotations

import json
from typing import Any, Dict, Mapping, NamedTuple, Sequence

Json = Dict[str, Any]

# In Ollama's shape: role and content, and where they apply images, tool_calls and tool_name.
Message = Dict[str, Any]

ROUTES = ("quick", "interactive", "quality")  # weakest first

_TOKENS_PER_MESSAGE = 5
_TOKENS_PER_IMAGE = 1000


class ToolCall(NamedTuple):
    name: str
    arguments: Json


class Request(NamedTuple):
    messages: Sequence[Message]
    route: str = "interactive"
    model: str | None = None  # this model on any machine, in place of the route
    machine: str | None = None  # this machine alone, with no failover: for jobs, which spread work themselves
    tools: Sequence[Json] = ()  # {"type": "function", "function": {name, description, parameters}}
    format: Json | str | None = None  # a JSON schema, or "json"
    think: bool | str | None = None  # or an effort: low, medium, high
    options: Mapping[str, Any] = {}  # Ollama's: temperature, num_predict, stop, ...
    room: int = 0  # the context to ask for from the start, when the conversation will grow
    retractable: bool = False  # the reader can take text back, so a broken answer may start again

    @property
    def tokens(self) -> int:
        """An estimate of the prompt's size."""
        return sum(map(message_tokens, self.messages)) + (estimate_tokens(compact(self.tools)) if self.tools else 0)

    @property
    def has_images(self) -> bool:
        return any(message.get("images") for message in self.messages)


def assistant_message(text: str, calls: Sequence[ToolCall] = ()) -> Message:
    message: Message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [{"function": call._asdict()} for call in calls]
    return message


def calls_in(message: Message) -> list[ToolCall]:
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    return [ToolCall(function["name"], function.get("arguments") or {}) for function in functions]


def compact(value: object) -> str:
    """JSON as a model should see it: no padding, and no escapes for letters."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def message_tokens(message: Message) -> int:
    text = (message.get("content") or "") + (compact(message["tool_calls"]) if message.get("tool_calls") else "")
    return _TOKENS_PER_MESSAGE + estimate_tokens(text) + _TOKENS_PER_IMAGE * len(message.get("images") or ())


def estimate_tokens(text: str) -> int:
    """Between prose (4 bytes a token) and code (3). Most tokenisers spend a whole token on each digit."""
    data = text.encode(errors="replace")
    others = len(data.translate(None, b"0123456789"))
    return len(data) - others + round(others / 3.5)
