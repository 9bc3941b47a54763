"""The one line that says what is being waited for, and for how long."""

from __future__ import annotations

import sys
import threading
import time
from contextlib import suppress

from hivemind.cli.output.screen import ERASE_LINE, clip, duration, glyph, is_terminal, paint, say, screen_size, write

_FRAME_SECONDS = 0.1
_SHOWN_AFTER_SECONDS = 0.25  # a shorter wait would only flicker
_SHOWN_IN_TEXT_AFTER_SECONDS = 2
_LOGGED_AFTER_SECONDS = 5

# Down and up again first, so that the screen cannot scroll between saving the cursor's place and going back to it.
_STEP_BELOW, _STEP_BACK = "\x1bD\x1bM\x1b7\n", "\x1b8"


class StatusLine:
    """On a terminal it ticks in place. Elsewhere a long wait is mentioned once, in a plain line.

    Clear it before writing anything else.
    """

    def __init__(self) -> None:
        self.what = ""
        self.aside = ""  # shown after the time
        self._since: float | None = None
        self._in_text = False
        self._erasure = self._logged = ""
        self._lock = threading.Lock()
        self._over: threading.Event | None = None

    def set(self, what: str, in_text: bool = False) -> None:
        """With `in_text`, the cursor may be in mid-line. The clock runs on until the line is cleared."""
        with self._lock:
            self.what = what
            if self._since is None:
                self._since, self._in_text = time.monotonic(), in_text
        if self._over is None:
            self._over = threading.Event()
            threading.Thread(target=self._run, args=(self._over,), daemon=True).start()

    def clear(self) -> None:
        with self._lock:
            erasure, self._erasure, self._since = self._erasure, "", None
            if erasure:
                write(erasure)

    def close(self) -> None:
        if self._over:
            self._over.set()
            self._over = None
        self.clear()

    def _run(self, over: threading.Event) -> None:
        show = self._draw if is_terminal(sys.stderr) else self._log
        with suppress(OSError):  # the main thread will meet the same closed stream
            while not over.wait(_FRAME_SECONDS):
                with self._lock:
                    if self._since is not None:
                        show(time.monotonic() - self._since)

    def _draw(self, seconds: float) -> None:
        if seconds < (_SHOWN_IN_TEXT_AFTER_SECONDS if self._in_text else _SHOWN_AFTER_SECONDS):
            return
        frames = glyph("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "|/-\\")
        line = f"{frames[int(seconds / _FRAME_SECONDS) % len(frames)]} {self.what}  {duration(seconds)}  {self.aside}"
        step = _STEP_BELOW if self._in_text and not self._erasure else ""
        self._erasure = ERASE_LINE + _STEP_BACK * self._in_text
        write(f"{step}\r{paint(clip(line.rstrip(), screen_size().columns - 1), 'dim')}\x1b[K")

    def _log(self, seconds: float) -> None:
        kind = self.what.partition(": ")[0]  # what follows is a detail that keeps changing
        if seconds >= _LOGGED_AFTER_SECONDS and kind != self._logged and not self._in_text:
            self._logged = kind
            say(f"[{kind}]")
