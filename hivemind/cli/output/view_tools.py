"""A tool at work, in a few lines: what was called, the two ends of a command's output, and how it went."""

from __future__ import annotations

import re
from collections import deque
from textwrap import wrap

from hivemind.cli.output.screen import clip, glyph, paint, say, screen_size, write
from hivemind.cli.output.status_line import StatusLine
from hivemind.events import Event, ToolFinished, ToolOutput, ToolStarted
from hivemind.request import compact

_FIRST_LINES, _LAST_LINES = 6, 8
_MAX_LINE, _MAX_ROWS = 2000, 3
_MAX_FAILURE_LINES = 4
_SUBJECTS = ("command", "pattern", "path")


class ToolView:
    def __init__(self, status: StatusLine) -> None:
        self._status = status
        self._partial = ""
        self._lines = 0
        self._last: deque[str] = deque(maxlen=_LAST_LINES)

    def handle(self, event: Event) -> str:
        """Returns what is being waited for now."""
        if isinstance(event, ToolOutput):
            *lines, partial = (self._partial + event.text).split("\n")
            self._partial = partial[-_MAX_LINE:]
            for line in lines:
                self._output(line)
            latest = self._partial or (self._last[-1] if self._last else "")
            return f"running: {clip(_as_left_on_screen(latest), 50)}" if latest.strip() else "running"
        self._status.clear()
        if isinstance(event, ToolStarted):
            subject = " ".join(str(event.arguments[key]) for key in _SUBJECTS if key in event.arguments)
            line = clip(f"{event.name} {subject or compact(event.arguments)}", screen_size().columns - 3)
            name, _, rest = line.partition(" ")
            write(f"{paint(glyph('●', '*'), 'cyan')} {paint(name, 'bold')} {rest}\n")
            return "running"
        if isinstance(event, ToolFinished):
            self._finished(event)
        return "waiting for the model"

    def flush(self) -> None:
        """Show the end of the output, which was held back."""
        if self._partial:
            self._output(self._partial)
        hidden = self._lines - _FIRST_LINES - len(self._last)
        for line in [f"... {hidden:,} more lines ..."] * (hidden > 0) + list(self._last):
            self._show(line)
        self._partial, self._lines = "", 0
        self._last.clear()

    def _output(self, line: str) -> None:
        self._lines += 1
        if self._lines <= _FIRST_LINES:
            self._show(line)
        else:
            self._last.append(line)

    def _show(self, line: str, style: str = "dim") -> None:
        self._status.clear()
        columns = max(screen_size().columns - 3, 10)
        for row in wrap(clip(_as_left_on_screen(line), _MAX_ROWS * columns), columns) or [""]:
            say(f"  {row}", style)

    def _finished(self, event: ToolFinished) -> None:
        had_output = self._lines or self._partial
        self.flush()
        lines = event.text.strip().split("\n")
        if had_output:
            shown = [line for line in lines if line.startswith("[") and line.endswith("]")][-1:]  # how it ended
        elif event.ok:
            shown = lines if len(lines) == 1 else [f"{len(lines):,} lines"]
        else:
            shown = lines[:_MAX_FAILURE_LINES]
        for line in filter(None, shown):
            self._show(line, "dim" if event.ok else "yellow")


def _as_left_on_screen(line: str) -> str:
    """Without colour codes, and after a progress bar has redrawn it."""
    return re.sub(r"\x1b\[[\d;]*[mK]", "", line).rstrip("\r").rpartition("\r")[2].expandtabs()
