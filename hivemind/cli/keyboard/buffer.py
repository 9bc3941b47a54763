"""The text that is being typed, and how it lies on the screen. No input or output."""

from __future__ import annotations

import re
from typing import Callable, NamedTuple

from hivemind.cli.output.screen import visible, width


class Buffer:
    def __init__(self, text: str = "") -> None:
        self.text, self.cursor = text, len(text)
        self._cut = ""
        self._before: list[tuple[str, int]] = []

    def press(self, key: str) -> None:
        """Do what an editing key does. Any other does nothing."""
        if key in _MOVES:
            self.cursor = _MOVES[key](self)
        elif key in _ERASES:
            start, end = sorted((self.cursor, _MOVES[_ERASES[key]](self)))
            if key.startswith("cut"):
                self._cut = self.text[start:end]
            self.replace(start, end, "")
        elif key in ("yank", "newline"):
            self.insert(self._cut if key == "yank" else "\n")
        elif key == "undo" and self._before:
            self.text, self.cursor = self._before.pop()

    def insert(self, text: str) -> None:
        self.replace(self.cursor, self.cursor, text)

    def set(self, text: str) -> None:
        self.replace(0, len(self.text), text)

    def replace(self, start: int, end: int, text: str) -> None:
        if start < end or not (len(text) == 1 and text.isalnum() and self._before):  # typing is undone by the word
            self._before = [*self._before[-99:], (self.text, self.cursor)]
        self.text, self.cursor = self.text[:start] + text + self.text[end:], start + len(text)

    def change_line(self, step: int) -> bool:
        """Go one line up (-1) or down (1). False if there is none."""
        column = self.cursor - self.line_start()
        target = self.line_start() - 1 if step < 0 else self.line_end() + 1
        if not 0 <= target <= len(self.text):
            return False
        self.cursor = target
        self.cursor = min(self.line_start() + column, self.line_end())
        return True

    def line_start(self) -> int:
        return self.text.rfind("\n", 0, self.cursor) + 1

    def line_end(self) -> int:
        end = self.text.find("\n", self.cursor)
        return len(self.text) if end < 0 else end

    def beside(self, step: int) -> int:
        """The next place for the cursor: an accent stays with its letter."""
        place = min(max(self.cursor + step, 0), len(self.text))
        while 0 < place < len(self.text) and not width(self.text[place]):
            place += step
        return place


def _length(pattern: str, text: str) -> int:
    start = re.match(pattern, text)
    return start.end() if start else 0


_MOVES: dict[str, Callable[[Buffer], int]] = {
    "left": lambda buffer: buffer.beside(-1),
    "right": lambda buffer: buffer.beside(1),
    "home": Buffer.line_start,
    "end": Buffer.line_end,
    "word-left": lambda buffer: buffer.cursor - _length(r"\W*\w*", buffer.text[: buffer.cursor][::-1]),
    "space-left": lambda buffer: buffer.cursor - _length(r"\s*\S*", buffer.text[: buffer.cursor][::-1]),
    "word-right": lambda buffer: buffer.cursor + _length(r"\W*\w*", buffer.text[buffer.cursor :]),
}
_ERASES = {
    "backspace": "left",
    "delete": "right",
    "eof": "right",
    "cut-word-left": "word-left",
    "cut-to-space": "space-left",
    "cut-word-right": "word-right",
    "cut-to-start": "home",
    "cut-to-end": "end",
}


class Layout(NamedTuple):
    rows: list[str]
    row: int  # of the cursor
    column: int


def lay_out(before: str, after: str, columns: int, height: int) -> Layout:
    """The rows around the cursor, which stands between the two texts.

    The last column stays empty, since terminals disagree about where the cursor is once that has been written.
    """
    reach = columns * height  # no more can be on the screen, however much was pasted
    before, after = before[-reach:], after[:reach]
    rows, used, cursor = [""], 0, (0, 0)
    for index, character in enumerate(before + after + "\n"):
        shown = "" if character == "\n" else " " * (4 - used % 4) if character == "\t" else visible(character)
        if used and used + width(shown) >= columns:
            rows.append("")
            used = 0
        if index == len(before):
            cursor = len(rows) - 1, used
        rows[-1] += shown
        used += width(shown)
        if character == "\n":
            rows.append("")
            used = 0
    top = max(0, min(cursor[0] - height // 2, len(rows) - 1 - height))
    return Layout(rows[:-1][top : top + height], cursor[0] - top, cursor[1])
