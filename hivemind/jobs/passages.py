"""Cutting text into parts that fit a context, at natural boundaries, with nothing lost and each line's place known."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, NamedTuple, Sequence

from hivemind.request import estimate_tokens

# Where a cut may fall, best first: at the end of each match. A line that is not indented starts a function, a
# section or a log entry, and one that is belongs to it, as the lines of a stack trace do.
_BOUNDARIES = tuple(map(re.compile, (r"\n\n(?=\S)", r"\n(?=[^\s)}\]])", r"\n", r"[.!?。;,]\s|[。},]", r"\s")))
_LEAST_FILL = 0.7  # a better boundary is not worth a smaller part than this
_MOST_CHARACTERS_A_TOKEN = 3.5


class Line(NamedTuple):
    source: str
    number: int


class Passage(NamedTuple):
    """Lines of the material, or notes on them."""

    first: Line
    last: Line
    text: str

    @property
    def place(self) -> str:
        (source, first), (other, last) = self.first, self.last
        if source != other:
            return f"{source} line {first} to {other} line {last}"
        return f"{source} line {first}" if first == last else f"{source} lines {first}-{last}"

    @property
    def shown(self) -> str:
        return f"--- {self.place} ---\n{self.text.rstrip()}"


Part = Sequence[Passage]  # what one request reads


def whole(source: str, text: str) -> Passage:
    return Passage(Line(source, 1), Line(source, text.count("\n", 0, -1) + 1), text)


def covering(part: Part, text: str = "") -> Passage:
    return Passage(part[0].first, part[-1].last, text)


def size(passages: Iterable[Passage]) -> int:
    return sum(estimate_tokens(passage.shown) + 1 for passage in passages)


def divide(passages: Iterable[Passage], tokens: int) -> list[Part]:
    """Parts of at most about this size, in order. Small passages share one, and a large one is cut."""
    parts: list[list[Passage]] = []
    room = 0
    for piece in (piece for passage in passages for piece in cut(passage, tokens)):
        needed = size([piece])
        if needed > room:
            parts.append([])
            room = tokens
        parts[-1].append(piece)
        room -= needed
    return list(parts)


def cut(passage: Passage, tokens: int) -> Iterator[Passage]:
    text, start, (source, line) = passage.text, 0, passage.first
    while start < len(text):
        end = _end_of_piece(text, start, tokens)
        last = passage.last if end == len(text) else Line(source, line + text.count("\n", start, end - 1))
        yield Passage(Line(source, line), last, text[start:end])
        start, line = end, line + text.count("\n", start, end)


def _end_of_piece(text: str, start: int, tokens: int) -> int:
    length = min(max(int(tokens * _MOST_CHARACTERS_A_TOKEN), 1), len(text) - start)
    while length > 1 and (estimate := estimate_tokens(text[start : start + length])) > tokens:
        length = max(length * tokens // estimate, 1)
    end = start + length
    if end == len(text):
        return end
    for boundary in _BOUNDARIES:
        # A line is kept whole at any price, unless it is too long for a part of its own.
        earliest = start if boundary.pattern == r"\n" else start + int(length * _LEAST_FILL)
        ends = [match.end() for match in boundary.finditer(text, earliest, end)]
        if ends:
            return ends[-1]
    return end
