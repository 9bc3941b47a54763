"""The last conversation of `hm`, which `hm -c` continues."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple, Sequence

from hivemind.cli.output.screen import say
from hivemind.errors import HivemindError, UsageError
from hivemind.request import ROUTES, Message
from hivemind.shape import check
from hivemind.storage import PRIVATE, home, write_atomic

_VERSION = 1
_SHAPE = {
    "version": range(_VERSION, _VERSION + 1),
    "messages": [{"role": ("system", "user", "assistant"), "content": str, "images?": [str]}],
    "route?": ROUTES,
    "model?": str,
}


class Conversation(NamedTuple):
    messages: Sequence[Message] = ()
    route: str | None = None  # that of the last answer: triage's `previous`
    model: str | None = None  # only if the user chose it


def load_conversation() -> Conversation:
    path = _path()
    try:
        stored = json.loads(path.read_bytes())
        check(stored, _SHAPE)
    except FileNotFoundError:
        raise UsageError("There is no conversation to continue. Leave out -c to start one.") from None
    except (ValueError, RecursionError) as error:
        raise HivemindError(f"Cannot continue from {path} ({error}). Leave out -c to start afresh.") from None
    return Conversation(stored["messages"], stored.get("route"), stored.get("model"))


def save_conversation(conversation: Conversation) -> None:
    """An answer that was given stays a success, even if it cannot be kept."""
    route = conversation.route if conversation.route in ROUTES else None
    stored = {"version": _VERSION, "messages": conversation.messages, "route": route, "model": conversation.model}
    data = json.dumps({key: value for key, value in stored.items() if value is not None})
    try:
        write_atomic(_path(), data.encode(), PRIVATE)
    except OSError as error:
        say(f"The conversation is not saved for -c: {_path()}: {error.strerror}.", "yellow")


def _path() -> Path:
    return home() / "conversation.json"
