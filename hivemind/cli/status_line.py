"""The one line that says what is being waited for, and for how long."""

from __future__ import annotations

import sys
import threading
import time
from contextlib import suppress

from hivemind.cli.screen import ERASE_LINE, clip, duration, glyph, is_terminal, paint, say, screen_size, write

_FRAME_SECONDS = 0.1
_FIRST_FRAME_SECONDS = 0.25  # a shorter wait would only flicker
_LOGGED_AFTER_SECONDS = 5


class StatusLine:
    """On a terminal it ticks in place. Elsewhere a long wait is mentioned once, in a plain line."""

    def __init__(self) -> None:
        self.aside = ""  # shown after the time
        self.what = ""
        self._since = 0.0
        self._drawn = False
        self._ticker: threading.Thread | None = None
        self._over = threading.Event()

    def set(self, what: str) -> None:
        """The cursor must be on an empty line. The clock runs on until the line is cleared."""
        self.what = what
        if self._ticker is None:
            self._since, self._over = time.monotonic(), threading.Event()
            self._ticker = threading.Thread(target=self._run, args=(self._over,), daemon=True)
            self._ticker.start()

    def clear(self) -> None:
        if self._ticker:
            self._over.set()
            self._ticker.join()
            self._ticker = None
        if self._drawn:
            self._drawn = False
            write(ERASE_LINE)

    def _run(self, over: threading.Event) -> None:
        with suppress(OSError):  # the main thread will meet the same closed stream
            (self._tick if is_terminal(sys.stderr) else self._log)(over)

    def _tick(self, over: threading.Event) -> None:
        while not over.wait(_FRAME_SECONDS if self._drawn else _FIRST_FRAME_SECONDS):
            seconds = time.monotonic() - self._since
            frames = glyph("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "|/-\\")
            line = f"{frames[int(seconds / _FRAME_SECONDS) % len(frames)]} {self.what}  {duration(seconds)}"
            self._drawn = True
            write("\r" + paint(clip(f"{line}  {self.aside}".rstrip(), screen_size().columns - 1), "dim") + "\x1b[K")

    def _log(self, over: threading.Event) -> None:
        said = ""
        while not over.wait(_LOGGED_AFTER_SECONDS):
            if said != self.what:
                said = self.what
                say(f"[{said}]")
