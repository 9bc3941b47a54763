"""Progress bars, with the rate and the time left."""

from __future__ import annotations

import sys
import threading
from collections import deque
from time import monotonic

from hivemind.cli.output.screen import clip, duration, is_terminal, say, screen_size, write

BYTES = "bytes"

_FRAME_SECONDS = 0.1
_RATE_SECONDS = 10  # the rate is that of this much of the recent past
_RATE_SAMPLES = 30  # or of more, where steps are slow and come in bunches
_BAR_COLUMNS = 20


class Bar:
    def __init__(self, unit: str) -> None:
        self._unit = unit
        self.done = self.total = 0.0
        self.note = ""
        self._samples: deque[tuple[float, float]] = deque()

    def move(self, done: float, total: float, note: str, now: float) -> None:
        if done < self.done or (total != self.total and self._unit == BYTES):  # the next part of the job
            self._samples.clear()
        self.done, self.total, self.note = done, total, note
        self._samples.append((now, done))
        while len(self._samples) > _RATE_SAMPLES and now - self._samples[1][0] > _RATE_SECONDS:
            self._samples.popleft()

    def text(self) -> str:
        unit = self._unit
        (start, first), (end, last) = self._samples[0], self._samples[-1]
        rate = (last - first) / (end - start) if end - start > 0.5 else 0
        parts = [_amount(self.done, unit)] if self.done else []
        if self.total:
            share = min(self.done / self.total, 1)
            bar = ("=" * int(share * _BAR_COLUMNS)).ljust(_BAR_COLUMNS)
            parts = [f"[{bar}] {int(share * 100):3}%", f"{_amount(self.done, unit)}/{_amount(self.total, unit)}"]
        if rate and self.done != self.total:
            parts.append(f"{_amount(rate, unit)}/s" if unit == BYTES else f"{rate:.3g} {unit}/s")
            if self.total > self.done:
                parts.append(f"{duration((self.total - self.done) / rate)} left")
        return "  ".join([*parts, self.note])


class Progress:
    """Bars on stderr, one for each name, for any thread to move. Off a terminal only `say` shows anything.

    with Progress(BYTES) as progress:
        progress.update("phi4:14b on desktop", done, total)
    """

    def __init__(self, unit: str = BYTES) -> None:
        self._unit = unit
        self._bars: dict[str, Bar] = {}
        self._lock = threading.Lock()
        self._rows = 0
        self._drawn_at = 0.0

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._bars.clear()
            self._draw()

    def update(self, name: str, done: float, total: float = 0, note: str = "") -> None:
        with self._lock:
            now, new = monotonic(), name not in self._bars
            bar = self._bars.setdefault(name, Bar(self._unit))
            urgent = new or note != bar.note or bar.done < total <= done
            bar.move(done, total, note, now)
            if urgent or now - self._drawn_at >= _FRAME_SECONDS:
                self._draw()

    def remove(self, name: str) -> None:
        with self._lock:
            self._bars.pop(name, None)
            self._draw()

    def say(self, text: str, style: str = "") -> None:
        """A line that stays, above the bars."""
        with self._lock:
            write(self._erasure())
            say(text, style)
            self._draw()

    def put(self, text: str) -> None:
        """Whole lines for stdout, which may be the same screen. They must be safe to show as they are."""
        with self._lock:
            shared = sys.stdout.isatty()
            write(self._erasure() if shared else "")
            write(text, sys.stdout)
            if shared:
                self._draw()
                self._drawn_at = 0.0  # the update that counts these lines is still to come

    def _erasure(self) -> str:
        rows, self._rows = self._rows, 0
        return f"\r\x1b[{rows}A\x1b[J" if rows else ""

    def _draw(self) -> None:
        if not is_terminal(sys.stderr):
            return
        columns, lines = screen_size()
        bars = list(self._bars.items())[: lines - 1]
        widest = max((len(name) for name, _ in bars), default=0)
        rows = [clip(f"{name:{widest}}  {bar.text()}".rstrip(), columns - 1) + "\n" for name, bar in bars]
        write(self._erasure() + "".join(rows))
        self._rows, self._drawn_at = len(rows), monotonic()


def _amount(number: float, unit: str) -> str:
    if unit != BYTES:
        return f"{number:,.0f}"
    for size, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if number >= size:
            return f"{number / size:.1f} {name}"
    return f"{number:.0f} B"
