"""Getting a line from the user: through the line editor where there is a terminal, else from stdin."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Callable, ContextManager

from hivemind.cli.keyboard.history import History
from hivemind.cli.keyboard.keys import Keys
from hivemind.cli.output.screen import is_terminal, say, write
from hivemind.storage import home
from hivemind.system.console import find_keyboard

if TYPE_CHECKING:
    from hivemind.cli.keyboard.editor import Suggest


class Prompt:
    def __init__(self, on_key: Callable[[], None]) -> None:
        keyboard = find_keyboard()
        self._keys = Keys(keyboard, on_key) if keyboard else None
        self.is_attended = keyboard is not None

    @cached_property
    def history(self) -> History:
        return History(home() / "history.jsonl")

    def read(self, label: str, suggest: Suggest) -> str:
        """Raises EOFError when the user leaves, and KeyboardInterrupt for Ctrl-C."""
        entry = self._read(label, self.history, suggest)
        if self.is_attended:
            self.history.add(entry)
        return entry

    def question(self, label: str) -> str:
        """An answer that was typed after the question appeared. Leaving counts as Ctrl-C."""
        assert self._keys
        try:
            with self._keys.afresh() as dropped:
                self._set_aside(dropped)
                return self._read(label, History(), None)
        except EOFError:
            raise KeyboardInterrupt from None

    def collecting(self, on_typed: Callable[[str], None]) -> ContextManager[None]:
        return self._keys.collecting(on_typed) if self._keys else nullcontext()

    def drop_typed(self) -> None:
        """After a failure or a stop, a prompt that was typed ahead may no longer be what the user wants."""
        if self._keys:
            self._set_aside(self._keys.drop())

    def _set_aside(self, text: str) -> None:
        if len(text) > 3:
            self.history.add(text)
            say("What you typed meanwhile is kept: Up brings it back at the next prompt.", "dim")

    def _read(self, label: str, history: History, suggest: Suggest | None) -> str:
        if self._keys and is_terminal(sys.stderr):
            from hivemind.cli.keyboard.editor import Editor

            return Editor(self._keys, label, history, suggest).read()
        write(label)
        if self._keys:
            return self._keys.read_plainly()
        line = sys.stdin.buffer.readline() if sys.stdin else b""
        say()
        if not line:
            raise EOFError
        return line.decode(errors="replace").rstrip("\r\n")
