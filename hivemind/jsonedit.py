"""Adding to JSON text that a person wrote, in its own style, with every other character left where it is."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple, Sequence

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """Offsets of an item of a list, or of a key and its value."""

    key: str | None
    gap: int  # where the space ahead of it starts
    start: int
    value: int
    end: int


def append(text: str, path: Sequence[str], value: Any, key: str | None = None) -> str:
    """Add a last item to the list at `path`, or with `key` a last member to the object there. `text` is valid JSON."""
    opening = _skip(text, 0)
    for step in path:
        opening = next(member.value for member in _members(text, opening) if member.key == step)
    label = "" if key is None else f"{json.dumps(key)}: "
    members = _members(text, opening)
    if not members:
        return text[: opening + 1] + label + json.dumps(value) + text[opening + 1 :]
    last = members[-1]
    gap = text[last.gap : last.start]
    written = _like(value, text[last.value : last.end], gap)
    return f"{text[: last.end]},{gap or ' '}{label}{written}{text[last.end :]}"


def _like(value: Any, neighbour: str, gap: str) -> str:
    """On one line, unless its neighbour is spread over several."""
    inner = re.search(r"\n([ \t]*)", neighbour)
    line_start = re.search(r"\r?\n([ \t]*)\Z", gap)
    if not inner or not line_start:
        return json.dumps(value)
    return json.dumps(value, indent=inner[1][len(line_start[1]) :]).replace("\n", line_start[0])


def _members(text: str, opening: int) -> list[_Member]:
    members = []
    at = opening
    while text[at] not in "]}" and text[_skip(text, at + 1)] not in "]}":
        start = value = _skip(text, at + 1)
        key = None
        if text[opening] == "{":
            key, key_end = _DECODER.raw_decode(text, start)
            value = _skip(text, _skip(text, key_end) + 1)
        _, end = _DECODER.raw_decode(text, value)
        members.append(_Member(key, at + 1, start, value, end))
        at = _skip(text, end)
    return members


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
