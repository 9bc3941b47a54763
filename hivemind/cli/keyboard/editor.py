"""The line editor. It needs only escape codes, so it is the same on every system."""

from __future__ import annotations

import os
from contextlib import ExitStack
from functools import partial
from typing import Callable, List, Tuple

from hivemind.cli.keyboard.buffer import Buffer, Layout, lay_out
from hivemind.cli.keyboard.history import History
from hivemind.cli.keyboard.keys import Key, Keys
from hivemind.cli.output.screen import clip, paint, say, screen_size, visible, width, write
from hivemind.errors import HivemindError
from hivemind.system.console import suspend

# From the text ahead of the cursor: where the word starts, and what it could become.
Suggest = Callable[[str], Tuple[int, List[str]]]

_BRACKET_PASTES, _PLAIN_PASTES = "\x1b[?2004h", "\x1b[?2004l"
_MAX_ECHOED_LINES = 20
_MAX_HINT_ROWS = 6


class Editor:
    """Reads one entry, which may have many lines."""

    def __init__(self, keys: Keys, label: str, history: History, suggest: Suggest | None = None) -> None:
        self._keys, self._label, self._history, self._suggest = keys, label, history, suggest
        self._buffer = Buffer()
        self._recalled = len(history.entries)
        self._drafts: dict[int, str] = {}  # edits survive a walk through the history
        self._hints: list[str] = []
        self._drawn = Layout([], 0, 0)
        self._terminal = ExitStack()
        self._actions: dict[str, Callable[[], None]] = {
            "up": partial(self._step, -1),
            "down": partial(self._step, 1),
            "tab": self._complete,
            "search": self._search,
            "interrupt": self._interrupt,
            "external": partial(self._away, self._edit_outside),
            "suspend": partial(self._away, suspend),
            "redraw": partial(self._away, partial(write, "\x1b[H\x1b[2J")),
        }

    def read(self) -> str:
        """On an empty line, Ctrl-D raises EOFError and Ctrl-C KeyboardInterrupt."""
        with self._terminal:
            self._take_terminal()
            try:
                while not self._press(self._next_key(self._label)):
                    pass
            finally:
                self._leave()
        return self._buffer.text

    def _take_terminal(self) -> None:
        self._terminal.enter_context(self._keys.keyboard.keywise(signals=False))
        write(_BRACKET_PASTES)
        self._terminal.callback(write, _PLAIN_PASTES)

    def _next_key(self, label: str) -> Key:
        if not self._keys.waiting:
            self._draw(label)
        self._hints = []
        return self._keys.next()

    def _press(self, key: Key) -> bool:
        """True once the entry is complete."""
        buffer = self._buffer
        if key.name == "enter":
            if not buffer.text[: buffer.cursor].endswith(" \\"):
                return True
            buffer.replace(buffer.cursor - 2, buffer.cursor, "\n")
        elif key.name == "eof" and not buffer.text:
            raise EOFError
        elif key.name == "text":
            buffer.insert(key.text)
        else:
            self._actions.get(key.name, partial(buffer.press, key.name))()
        return False

    def _interrupt(self) -> None:
        if not self._buffer.text:
            raise KeyboardInterrupt
        self._buffer.set("")

    def _step(self, step: int) -> None:
        entries, index = self._history.entries, self._recalled + step
        if not self._buffer.change_line(step) and 0 <= index <= len(entries):
            self._drafts[self._recalled] = self._buffer.text
            self._recalled = index
            self._buffer.set(self._drafts[index] if index in self._drafts else entries[index])

    def _search(self) -> None:
        entries, draft = self._history.entries, self._buffer.text
        sought, at, missing = "", len(entries), False
        while True:
            key = self._next_key(f"({'not found' if missing else 'search'}: {sought}) ")
            if key.name not in ("text", "backspace", "search"):
                break
            sought = sought[:-1] if key.name == "backspace" else sought + key.text
            found = self._history.find(sought, at if key.name == "search" else len(entries))
            missing = found is None
            if found is not None:
                at = found
                self._buffer.set(entries[at])
        if key.name in ("interrupt", "external"):
            self._buffer.set(draft)
        else:
            self._keys.waiting.appendleft(key)

    def _complete(self) -> None:
        buffer = self._buffer
        start, words = self._suggest(buffer.text[: buffer.cursor]) if self._suggest else (0, [])
        if len(words) == 1:
            buffer.replace(start, buffer.cursor, words[0] + ("" if words[0].endswith("/") else " "))
        elif words:
            shared = os.path.commonprefix(words)  # noqa: RUF071 (by characters, as is meant)
            if shared.startswith(buffer.text[start : buffer.cursor]):
                buffer.replace(start, buffer.cursor, shared)
            self._hints = _in_columns(words, screen_size().columns - 1)

    def _away(self, action: Callable[[], None]) -> None:
        """Give the terminal back for the length of the action."""
        write(self._erasure())
        self._terminal.close()
        action()
        self._take_terminal()

    def _edit_outside(self) -> None:
        from hivemind.cli.chat.desktop import edit_text

        try:
            self._buffer.set(edit_text(self._buffer.text))
        except HivemindError as error:
            say(str(error), "red")

    def _draw(self, label: str) -> None:
        columns, lines = screen_size()
        text, cursor, old = self._buffer.text, self._buffer.cursor, self._drawn
        new = lay_out(label + text[:cursor], text[cursor:], columns, max(lines - 1 - len(self._hints), 1))
        rows = [*new.rows, *(paint(hint, "dim") for hint in self._hints)]
        if _only_grew(old, new) and not self._hints:
            write(new.rows[-1][len(old.rows[-1]) :])
        else:
            if rows[0].startswith(label):
                rows[0] = paint(label, "bold green") + rows[0][len(label) :]
            back = _move(len(rows) - 1 - new.row, "A") + "\r" + _move(new.column, "C")
            write(self._erasure() + "\n".join(rows) + ("" if _at_end(new) and not self._hints else back))
        self._drawn = new._replace(rows=new.rows + self._hints)

    def _erasure(self) -> str:
        """If the window has been made narrower, the terminal has folded the rows that were drawn."""
        (rows, row, column), self._drawn = self._drawn, Layout([], 0, 0)
        columns = screen_size().columns
        up = sum(max(width(text) - 1, 0) // columns + 1 for text in rows[:row]) + column // columns
        return _move(up, "A") + "\r\x1b[J"

    def _leave(self) -> None:
        """What stays on the screen is wrapped by the terminal, so that it can be copied."""
        if self._drawn.rows == [self._label + self._buffer.text]:
            write("\n")
            return
        lines = self._buffer.text.split("\n")
        hidden = len(lines) - _MAX_ECHOED_LINES
        more = paint(f"\n... and {hidden:,} more lines", "dim") if hidden > 1 else ""
        shown = visible("\n".join(lines[:_MAX_ECHOED_LINES] if more else lines))
        write(self._erasure() + paint(self._label, "bold green") + shown + more + "\n")


def _at_end(layout: Layout) -> bool:
    return layout.row == len(layout.rows) - 1 and layout.column == width(layout.rows[-1])


def _only_grew(old: Layout, new: Layout) -> bool:
    return _at_end(old) and _at_end(new) and old.rows[:-1] == new.rows[:-1] and new.rows[-1].startswith(old.rows[-1])


def _move(count: int, direction: str) -> str:
    return f"\x1b[{count}{direction}" if count else ""


def _in_columns(words: list[str], columns: int) -> list[str]:
    cells = [clip(word, columns - 2) for word in words]
    size = max(map(width, cells)) + 2
    across = max(columns // size, 1)
    padded = [cell + " " * (size - width(cell)) for cell in cells[: across * _MAX_HINT_ROWS]]
    rows = ["".join(padded[start : start + across]).rstrip() for start in range(0, len(padded), across)]
    return rows + [f"... and {len(words) - len(padded):,} more"] * (len(words) > len(padded))
