"""From what a terminal sends to the keys that were pressed, with pasted text told apart from typing."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from typing import Callable, Iterator, NamedTuple

from hivemind.cli.output.screen import visible, write
from hivemind.system.console import Keyboard, interrupt_main_thread

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_BURST_SECONDS = 0.02  # nobody types this fast
_PASTE_SECONDS = 2  # how long the end of a bracketed paste may take
_QUIET_SECONDS = 0.7

_SPELLINGS = {
    "enter": "\r \n",
    "newline": "\x1b\r \x1b\n \x1b[13;2u \x1b[27;2;13~",
    "tab": "\t",
    "escape": "\x1b",
    "up": "\x1b[A \x1bOA \x10",
    "down": "\x1b[B \x1bOB \x0e",
    "right": "\x1b[C \x1bOC \x06",
    "left": "\x1b[D \x1bOD \x02",
    "home": "\x1b[H \x1bOH \x1b[1~ \x1b[7~ \x01",
    "end": "\x1b[F \x1bOF \x1b[4~ \x1b[8~ \x05",
    "word-right": "\x1b[1;5C \x1b[1;3C \x1bf",
    "word-left": "\x1b[1;5D \x1b[1;3D \x1bb",
    "backspace": "\x7f \x08",
    "delete": "\x1b[3~",
    "cut-word-left": "\x1b\x7f",
    "cut-to-space": "\x17",
    "cut-word-right": "\x1bd",
    "cut-to-start": "\x15",
    "cut-to-end": "\x0b",
    "yank": "\x19",
    "undo": "\x1f",
    "search": "\x12",
    "external": "\x07",
    "redraw": "\x0c",
    "interrupt": "\x03",
    "eof": "\x04",
    "suspend": "\x1a",
}
_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split(" ")}
_TOKEN = re.compile(
    r"\x1b\[200~(?P<pasted>.*?)(?:\x1b\[201~|\Z)|(?P<typed>[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+)"
    r"|\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\x1b[^\x1b]?|.",
    re.DOTALL,
)


class Key(NamedTuple):
    name: str  # "text" for characters, typed or pasted
    text: str = ""


def parse_keys(burst: str) -> list[Key]:
    """The keys in what arrived all at once."""
    keys = []
    for token in _TOKEN.finditer(burst):
        if token["pasted"] is not None:
            keys.append(_text(token["pasted"]))
        elif token["typed"]:
            keys += _typed_or_pasted(token["typed"])
        elif token[0] in _NAMES:
            keys.append(Key(_NAMES[token[0]]))
    return keys


def _typed_or_pasted(run: str) -> list[Key]:
    """Without brackets, a paste gives itself away by text that follows a line end with no pause."""
    body = run.rstrip("\r\n\t")
    if "\r" in body or "\n" in body:
        return [_text(run)]
    return [_text(body)] * bool(body) + [Key(_NAMES[key]) for key in run[len(body) :].replace("\r\n", "\r")]


def _text(text: str) -> Key:
    return Key("text", text.replace("\r\n", "\n").replace("\r", "\n"))


class Keys:
    """The user's keys in order, including those that were typed while work went on."""

    def __init__(self, keyboard: Keyboard, on_key: Callable[[], None]) -> None:
        self.keyboard = keyboard
        self.waiting: deque[Key] = deque()
        self._on_key = on_key  # called as the user types at a prompt
        self._typed_at = 0.0
        self._borrowed = False
        self._reading = threading.Lock()

    def next(self) -> Key:
        while not self.waiting:
            self.waiting += self._read(None)
        self._on_key()
        return self.waiting.popleft()

    def read_plainly(self) -> str:
        """A line, for a terminal that cannot move its cursor."""
        text = ""
        with self.keyboard.keywise(signals=True):
            for key in iter(self.next, Key("enter")):
                if key.name == "eof" and not text:
                    raise EOFError
                erasing = key.name == "backspace" and text
                write("\b \b" if erasing else visible(key.text))
                text = text[:-1] if erasing else text + key.text
        write("\n")
        return text

    @contextmanager
    def collecting(self, on_typed: Callable[[str], None]) -> Iterator[None]:
        """During the block Esc interrupts, and other keys wait for the next prompt and do not disturb the screen."""
        over = threading.Event()
        collector = threading.Thread(target=self._collect, args=(over, on_typed), daemon=True)
        with self.keyboard.keywise(signals=True):
            try:
                collector.start()
                yield
            finally:
                over.set()
                with self._reading:
                    on_typed("")

    @contextmanager
    def afresh(self) -> Iterator[str]:
        """For a question: no key from before it can answer it. Gives the text that was dropped."""
        self._borrowed = True
        try:
            with self._reading, self.keyboard.keywise(signals=True):
                self.waiting += self._read(0)
                while time.monotonic() - self._typed_at < _QUIET_SECONDS:  # someone is in mid-sentence
                    self.waiting += self._read(_BURST_SECONDS)
                yield self.drop()
                self._typed_at = 0
        finally:
            self._borrowed = False

    def drop(self) -> str:
        """Forget the keys that wait. Returns their text."""
        text = self._preview()
        self.waiting.clear()
        return text.strip()

    def _preview(self) -> str:
        text = ""
        for key in self.waiting:
            text = text[:-1] if key.name == "backspace" else text + {"enter": "\n"}.get(key.name, key.text)
        return text

    def _collect(self, over: threading.Event, on_typed: Callable[[str], None]) -> None:
        with suppress(EOFError, OSError):  # the next prompt finds that the terminal is gone
            while not over.wait(_BURST_SECONDS):
                with self._reading:
                    if over.is_set() or self._borrowed:
                        continue
                    keys = self._read(0)
                    self.waiting += [key for key in keys if key.name != "escape"]
                    on_typed(self._preview())
                    if Key("escape") in keys:
                        over.set()  # a second interruption would break into the tidying up
                        interrupt_main_thread()

    def _read(self, timeout: float | None) -> list[Key]:
        burst = more = self.keyboard.read(timeout)
        while more:
            self._typed_at = time.monotonic()
            if len(burst) == 1 and burst.isprintable():
                break
            pasting = burst.rfind(_PASTE_START) > burst.rfind(_PASTE_END)
            more = self.keyboard.read(_PASTE_SECONDS if pasting else _BURST_SECONDS)
            burst += more
        return parse_keys(burst)
