"""What is kept of a conversation that has to shrink: the user's requests, a record of the rest, and the latest work."""

from __future__ import annotations

from typing import Sequence

from hivemind.agent.history import MATERIAL, ORIGIN, SUMMARY, clipped, is_prompt, user_message
from hivemind.request import Message, calls_in, message_tokens

_CHARS_PER_TOKEN = 3
_LEAST_CHARS = 200
_RECORD = "Earlier messages were removed to make room. What was done in them:"
_NOTES = "\n\nYour notes on it:\n"


def latest_work(messages: Sequence[Message], tokens: int) -> int:
    """Where the part begins that is kept as it is. It holds the last step, and never parts a call from its result."""
    start, size = len(messages), 0
    for index in reversed(range(len(messages))):
        size += message_tokens(messages[index])
        if size > tokens and start < len(messages):
            break
        if messages[index]["role"] == "assistant" or is_prompt(messages[index]):
            start = index
    while start and messages[start - 1].get(ORIGIN) == MATERIAL:  # what a prompt is about goes with it
        start -= 1
    return start


def compacted(messages: Sequence[Message], start: int, notes: str, window: int) -> list[Message]:
    """`notes` are the model's own on what goes, if it gave any."""
    old, latest = messages[:start], messages[start:]
    share = window * _CHARS_PER_TOKEN // 12
    prompts = [message for message in old if is_prompt(message)]
    task = [] if any(map(is_prompt, latest)) else prompts[-1:]
    earlier = _requests(prompts[: len(prompts) - len(task)], share)
    return [*earlier, *task, *_summary(old, notes, share), *_fitted(latest, window * _CHARS_PER_TOKEN // 2)]


def _requests(prompts: Sequence[Message], chars: int) -> list[Message]:
    """All of them if they fit. Else the long ones are clipped, and then those after the first go, oldest first."""
    most = _fair_share([len(prompt["content"]) for prompt in prompts], chars)
    texts = [clipped(prompt["content"], most) for prompt in prompts]
    kept: list[str] = []
    for text in reversed(texts[1:]):
        chars -= len(text) + 20
        if chars < 0:
            break
        kept.append(text)
    return [user_message(text) for text in (*texts[:1], *reversed(kept))]


def _summary(old: Sequence[Message], notes: str, chars: int) -> list[Message]:
    """The record is made here, as a small model's notes cannot be relied on to say what it has already done."""
    lines: list[str] = []
    awaited: list[str] = []
    for message in old:
        if message.get(ORIGIN) == SUMMARY:
            record, _, earlier_notes = message["content"].partition(_NOTES)
            lines, notes = record.split("\n")[1:], notes or earlier_notes
        elif message["role"] == "tool" and awaited:
            lines.append(f"- {awaited.pop(0)}: {_gist(message['content'], 70)}")
        elif message["role"] == "assistant":
            awaited = [f"{name} {_gist(str(next(iter(given.values()), '')), 70)}" for name, given in calls_in(message)]
            lines += [] if awaited else [f"- You said: {_gist(message['content'], 200)}"]
    text = "\n".join(lines)
    if len(text) > chars:
        text = "- ...\n" + text[-chars:].partition("\n")[2]
    return [user_message(f"{_RECORD}\n{text}{notes and _NOTES + clipped(notes, chars)}", SUMMARY)] if text else []


def _fitted(latest: Sequence[Message], chars: int) -> list[Message]:
    """The results of one step can fill a window by themselves."""
    most = _fair_share([len(message["content"]) for message in latest if _is_output(message)], chars)
    return [{**it, "content": clipped(it["content"], most)} if _is_output(it) else it for it in latest]


def _is_output(message: Message) -> bool:
    return message["role"] == "tool" or message.get(ORIGIN) == MATERIAL


def _fair_share(sizes: Sequence[int], total: int) -> int:
    """The largest limit on each at which they all fit."""
    for index, size in enumerate(sorted(sizes)):
        share = total // (len(sizes) - index)
        if size > share:
            return max(share, _LEAST_CHARS)
        total -= size
    return max([_LEAST_CHARS, *sizes])


def _gist(text: str, most: int) -> str:
    return " ".join(clipped(text.strip(), most).split())
