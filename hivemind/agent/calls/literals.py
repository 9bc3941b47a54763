"""Values as models write them: JSON, Python literals and mixtures of the two. Nothing is evaluated or completed."""

from __future__ import annotations

import re
from typing import Any, Match, Pattern

from hivemind.agent.patterns import regex

_MAX_DEPTH = 40

_SPACE = regex(r"\s*(?:(?://|#)[ \t].*\s*)*")
_NUMBER = regex(r"-?\d{1,30}(\.\d{1,30})?([eE][-+]?\d{1,2})?")
_WORD = regex(r"[A-Za-z_][\w-]*")
_QUOTE = regex(r"""(r?)("{3}|'{3}|["']|<\|"\|>|<escape>)""")
_ESCAPE = regex(r"(?:\\u[0-9a-fA-F]{4})+|\\.", re.DOTALL)
_CALL_CLOSER = regex(r"</|```")

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", "/": "/", '"': '"', "'": "'"}


class Unreadable(Exception):
    """The text at the cursor is not what was expected, or it has run out."""


class Cursor:
    """A place in a text. It only moves forward, and after a failure it shows how far the reading got."""

    def __init__(self, text: str, at: int = 0) -> None:
        self.text = text
        self.at = at

    def take(self, pattern: Pattern[str]) -> Match[str] | None:
        match = pattern.match(self.text, self.at)
        if match:
            self.at = match.end()
        return match

    def need(self, pattern: Pattern[str]) -> Match[str]:
        match = self.take(pattern)
        if not match:
            raise Unreadable
        return match

    def until(self, closer: Pattern[str]) -> str:
        """The text before the next closer, which is passed."""
        start, match = self.at, closer.search(self.text, self.at)
        self.at = match.end() if match else len(self.text)
        if not match:
            raise Unreadable
        return self.text[start : match.start()]

    def passes(self, marks: str) -> bool:
        """Whether one of these characters comes next. If so, it is passed."""
        self.take(_SPACE)
        found = self.at < len(self.text) and self.text[self.at] in marks
        self.at += found
        return found


def read_value(cursor: Cursor, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise Unreadable
    if cursor.passes("{"):
        return _read_object(cursor, depth)
    if cursor.passes("["):
        return _read_list(cursor, depth)
    if quote := cursor.take(_QUOTE):
        return _read_string(cursor, quote[2], is_raw=bool(quote[1]) or quote[2].startswith("<"))
    if number := cursor.take(_NUMBER):
        return float(number[0]) if number[1] or number[2] else int(number[0])
    word = cursor.need(_WORD)[0].lower()
    if word not in _CONSTANTS:
        raise Unreadable
    return _CONSTANTS[word]


def parse(text: str) -> Any:
    """The value that the whole text spells, or else the text."""
    cursor = Cursor(text)
    try:
        value = read_value(cursor)
    except Unreadable:
        return text
    return text if text[cursor.at :].strip() else value


def _read_object(cursor: Cursor, depth: int) -> dict[str, Any]:
    found = {}
    while not cursor.passes("}"):
        quote = cursor.take(_QUOTE)
        key = _read_string(cursor, quote[2], is_raw=False) if quote else cursor.need(_WORD)[0]
        if not cursor.passes(":"):
            raise Unreadable
        found[key] = read_value(cursor, depth + 1)
        if not cursor.passes(","):
            # The outermost brace is often forgotten. The arguments are whole and the call is closed: nothing is lost.
            forgotten = not depth and isinstance(found[key], dict) and _CALL_CLOSER.match(cursor.text, cursor.at)
            if forgotten or cursor.passes("}"):
                break
            raise Unreadable
    return found


def _read_list(cursor: Cursor, depth: int) -> list[Any]:
    items = []
    while not cursor.passes("]"):
        items.append(read_value(cursor, depth + 1))
        if not cursor.passes(","):
            if cursor.passes("]"):
                break
            raise Unreadable
    return items


def _read_string(cursor: Cursor, quote: str, is_raw: bool) -> str:
    start, is_token = cursor.at, quote.startswith("<")
    stops = regex(re.escape(quote) if is_token else rf"\\.|{quote}", re.DOTALL)
    for stop in stops.finditer(cursor.text, start):
        if stop[0] == quote:
            cursor.at = stop.end()
            body = cursor.text[start : stop.start()]
            return body if is_raw else _ESCAPE.sub(_unescape, body)
    cursor.at = len(cursor.text)
    raise Unreadable


def _unescape(match: Match[str]) -> str:
    """An escape that JSON lacks, such as the `\\d` of a regular expression, stays as it was written."""
    if len(match[0]) > 2:
        return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be", "replace")
    return _ESCAPES.get(match[0][1], match[0])
