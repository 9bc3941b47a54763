"""What the core reports as it works. The terminal, `--json`, the gateway and MCP each read this one stream."""

from __future__ import annotations

from typing import NamedTuple, Sequence, Union

from hivemind.request import Json, ToolCall


class Routed(NamedTuple):
    """This machine has the request. Sent again when another takes over."""

    route: str
    machine: str
    model: str
    context: int = 0  # in tokens; 0 until the server's default is known
    reason: str = ""


class Waiting(NamedTuple):
    """What the silence is for, such as "loading phi4:14b on desktop". Holds until the next event."""

    what: str


class Text(NamedTuple):
    text: str


class Thinking(NamedTuple):
    text: str


class Retracted(NamedTuple):
    """The text of the reply so far is void, and it starts again."""

    reason: str


class Notice(NamedTuple):
    """Something the user should know that is not part of the answer."""

    text: str


class ToolStarted(NamedTuple):
    name: str
    arguments: Json


class ToolOutput(NamedTuple):
    """A piece of a running command's output."""

    text: str


class ToolFinished(NamedTuple):
    name: str
    ok: bool
    text: str  # as the model is told it


class Reply(NamedTuple):
    """A model's whole turn. The counters are 0 where the server gave none."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    raw: str = ""  # every token that the model wrote, including a tool call that the server swallowed
    cut: bool = False  # it met a token limit
    prompt_tokens: int = 0
    tokens: int = 0
    load_seconds: float = 0
    prompt_seconds: float = 0
    generate_seconds: float = 0
    fault: str = ""  # why a call that it began cannot be run, once `agent.calls` has read it


class Done(NamedTuple):
    """The last event of work that was answered. Failure is an exception."""

    reply: Reply
    routed: Routed
    seconds: float


Event = Union[Routed, Waiting, Text, Thinking, Retracted, Notice, ToolStarted, ToolOutput, ToolFinished, Done]
