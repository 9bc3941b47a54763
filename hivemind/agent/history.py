"""The messages of a conversation: how they are made, and what a server requires of their order."""

from __future__ import annotations

from typing import Iterable

from hivemind.request import Message, calls_in

INTERRUPTED = "Interrupted: this call may not have run, or not to its end. Check before you repeat it."
_GAP = " [...] "

# Marks the user-role messages that the user did not write. It is kept in the session and never sent.
ORIGIN = "origin"
NUDGE, SUMMARY, MATERIAL = ORIGINS = ("nudge", "summary", "material")


def user_message(text: str, origin: str = "") -> Message:
    return {"role": "user", "content": text, **({ORIGIN: origin} if origin else {})}


def tool_message(name: str, text: str) -> Message:
    return {"role": "tool", "tool_name": name, "content": text}


def is_prompt(message: Message) -> bool:
    return message["role"] == "user" and ORIGIN not in message


def as_sent(message: Message) -> Message:
    return {key: message[key] for key in message if key != ORIGIN} if ORIGIN in message else message


def healed(messages: Iterable[Message]) -> list[Message]:
    """With a result for every call, and no result without one. So a call that was left open is never run again."""
    whole: list[Message] = []
    awaited: list[str] = []
    for message in messages:
        if message["role"] != "tool":
            whole += [*(tool_message(name, INTERRUPTED) for name in awaited), message]
            awaited = [call.name for call in calls_in(message)]
        elif awaited:
            whole.append(message)
            del awaited[0]
    return whole + [tool_message(name, INTERRUPTED) for name in awaited]


def clipped(text: str, most: int) -> str:
    """Its start and its end, with a mark between them."""
    half = (most - len(_GAP)) // 2
    return text if len(text) <= most else text[:half] + _GAP + text[-half:]
