"""Code, emphasis and links within a line of Markdown.

Answers are full of code outside backticks, so doubt leaves text alone: `*args`, `a*b*c` and `__init__` keep every
character, and underscores never mean emphasis.
"""

from __future__ import annotations

import re
from typing import Tuple

Span = Tuple[str, str]  # text and style

CODE = "cyan"
_MAX_SPAN = 300  # a mark that has not closed by then is an ordinary character

# In ASCII, since Chinese and Japanese put no space around a mark.
_OPENER = re.compile(r"`+|(?<![\w*\\/.\"'])\*+(?![\s*])|~+|(?<![\w\]])\[(?=[^\]]{0,300}(?:$|\]$|\]\())", re.ASCII)
_CODE = re.compile(r"(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_EMPHASIS = re.compile(r"(\*{1,3}|~~)(?=[^\s*,)/.]|(?<=\*\*)[./][\w./-]+\*\*)(.+?)(?<![\s*(/])\1(?![\w*])", re.ASCII)
_LINK = re.compile(r"\[([^\]]+)\]\((https?://[^\s)]+)\)")
_STYLES = {"*": "italic", "**": "bold", "***": "bold italic", "~~": "strike"}


def take_spans(text: str, before: str, last: bool, coloured: bool) -> tuple[list[Span], str]:
    """The spans that are certain, and the rest of the text. With `last`, no more will come, so all is certain."""
    text, start = before + text, len(before)
    spans: list[Span] = []
    while True:
        opener = _OPENER.search(text, start)
        if not opener:
            return [*spans, (text[start:], "")], ""
        at = opener.start()
        spans.append((text[start:at], ""))
        window = text[at : at + _MAX_SPAN]
        span = _CODE.match(window) or _EMPHASIS.match(window) or _LINK.match(window)
        lone_tilde = opener[0] == "~" and opener.end() < len(text)
        # Even a closed span waits for one more character, which could be part of its closing mark.
        if not (last or lone_tilde or len(window) == _MAX_SPAN or (span and span.end() < len(window))):
            return spans, text[at:]
        spans += _styled(span, coloured) if span else [(opener[0], "")]
        start = at + span.end() if span else opener.end()


def _styled(span: re.Match[str], coloured: bool) -> list[Span]:
    if span.re is _CODE:
        return [(span[2] if coloured else span[0], CODE)]
    if span.re is _LINK:
        return [(span[1], "underline"), (f" ({span[2]})", "dim")]
    if span[1] == "~~" and not coloured:
        return [(span[0], "")]
    return [(text, f"{_STYLES[span[1]]} {style}") for text, style in take_spans(span[2], " ", True, coloured)[0]]
