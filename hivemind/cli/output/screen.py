"""Putting text on the screen: safely, in colour where that is wanted, and knowing how wide it is."""

from __future__ import annotations

import os
import sys
from typing import TextIO

ERASE_LINE = "\r\x1b[K"

_STYLES = {
    "bold": 1,
    "dim": 2,
    "italic": 3,
    "underline": 4,
    "strike": 9,
    "red": 31,
    "green": 32,
    "yellow": 33,
    "blue": 34,
    "magenta": 35,
    "cyan": 36,
}

# Controls move the cursor or command the terminal; the marks of direction make text read other than it runs.
_SPELLED_OUT = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"},
    **{code: f"\\u{code:04x}" for code in (*range(0x2028, 0x202F), *range(0x2066, 0x206A))},
    ord("\r"): "\\r",
}


def is_terminal(stream: TextIO) -> bool:
    """Whether the stream is a screen on which the cursor can be moved."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return not os.environ.get("NO_COLOR") and is_terminal(stream)


def glyph(fancy: str, plain: str) -> str:
    return fancy if "utf" in (sys.stderr.encoding or "").lower() else plain


def visible(text: str) -> str:
    """Text from a model, a file or a server, with each control character but newline and tab spelled out."""
    return text.translate(_SPELLED_OUT)


def paint(text: str, style: str, stream: TextIO | None = None) -> str:
    """The text in styles such as "bold red", if the stream (stderr unless given) shows them."""
    if not text or not style or not has_colour(stream or sys.stderr):
        return text
    return f"\x1b[{';'.join(str(_STYLES[name]) for name in style.split())}m{text}\x1b[0m"


def write(text: str, stream: TextIO | None = None) -> None:
    """Send text as it is, at once. It must hold nothing from outside that has not been made `visible`."""
    stream = stream or sys.stderr
    stream.write(text)
    stream.flush()


def say(text: str = "", style: str = "") -> None:
    """A line for the user, on stderr."""
    write(paint(visible(text), style) + "\n")


def put(text: str) -> None:
    """A line of what was asked for, on stdout: untouched in a pipe."""
    write((visible(text) if sys.stdout.isatty() else text) + "\n", sys.stdout)


def screen_size(stream: TextIO | None = None) -> os.terminal_size:
    try:
        size = os.get_terminal_size((stream or sys.stderr).fileno())
    except (OSError, ValueError):
        size = os.terminal_size((0, 0))
    return os.terminal_size((size.columns or 80, size.lines or 24))


def width(text: str) -> int:
    """The columns that printable text takes."""
    if text.isascii():
        return len(text)
    from unicodedata import category, east_asian_width

    return sum(1 + (east_asian_width(c) in "WF") for c in text if category(c) not in ("Mn", "Me", "Cf"))


def clip(text: str, columns: int) -> str:
    """Any text as one printable line of at most this width."""
    line = visible(text[: 4 * columns + 4]).replace("\n", " ").replace("\t", " ")
    if width(line) <= columns:
        return line
    line = line[: max(columns - 1, 0)]
    while line and width(line) >= columns:
        line = line[:-1]
    return line + glyph("…", "~")


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"
