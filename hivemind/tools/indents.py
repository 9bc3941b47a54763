"""Giving a model's lines the indentation of the file that they go into."""

from __future__ import annotations

import re
from typing import Sequence

from hivemind.tools.lines import changes

_TAB = 4


def restyled(new: Sequence[str], old: Sequence[str], actual: Sequence[str], text: str) -> list[str]:
    """`old` is how the model wrote the file's lines `actual`, and `new` is what it wants there.

    A line that it left alone keeps its bytes. Any other stands to its neighbour in the file as it does in `old`.
    """
    tabs = _uses_tabs("\n".join(actual)) if any(map(_indent, actual)) else _uses_tabs(text)
    first = next((line for line in new if line.strip()), "")
    if _indent(first) == _indent(actual[0]) and _indent(first) and _width(first) != _width(old[0]):
        old = actual  # only the old text was sloppy
    given_step, real_step = _step(old) or _step([*old, *new]) or _TAB, _TAB if tabs else _step(actual)
    scale = real_step / given_step if tabs or (real_step and _step(old)) else 1

    def placed(line: str, beside: int) -> str:
        if not line.strip():
            return ""
        beside = next((index for index in range(beside, -1, -1) if old[index].strip()), 0)
        shift = round((_width(line) - _width(old[beside])) * scale)
        width = max(0, _width(actual[beside]) + shift)
        spelled = "\t" * (width // _TAB) + " " * (width % _TAB) if tabs else " " * width
        return (spelled if shift else _indent(actual[beside])) + line.lstrip(" \t")

    result: list[str] = []
    position = 0
    for start, end, first_new, last_new in changes([line.rstrip() for line in old], [line.rstrip() for line in new]):
        result += actual[position:start]
        result += (placed(line, max(0, min(start + n, end - 1))) for n, line in enumerate(new[first_new:last_new]))
        position = end
    return [*result, *actual[position:]]


def with_tabs_of(text: str, new: str) -> str:
    """The new text's later lines with tabs for spaces, if the file is indented with tabs alone."""
    if "\n  " not in new or "\t" in new or not _uses_tabs(text):
        return new
    return re.sub(f"\n((?: {{{_TAB}}})+)", lambda spaces: "\n" + "\t" * (len(spaces[1]) // _TAB), new)


def _uses_tabs(text: str) -> bool:
    return "\n\t" in f"\n{text}" and "\n  " not in f"\n{text}"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(line: str) -> int:
    return len(_indent(line).expandtabs(_TAB))


def _step(lines: Sequence[str]) -> int:
    """The smallest difference between two of their depths, or 0."""
    widths = sorted({_width(line) for line in lines if line.strip()})
    return min(
        (deeper - shallower for shallower, deeper in zip(widths, widths[1:]) if deeper > shallower + 1), default=0
    )
