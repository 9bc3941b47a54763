"""What the user has typed before: a private file with a JSON string on each line, which many runs may add to."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from hivemind.storage import PRIVATE, write_atomic

_KEPT = 1000
_MAX_SAVED_LENGTH = 10_000


class History:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path, or with one that cannot be used, it lasts for this run."""
        self.entries: list[str] = []
        self._path = path
        if path:
            with suppress(OSError):
                self._load(path)

    def add(self, entry: str) -> None:
        """As in a shell, an entry that starts with a space is not saved."""
        if not entry.strip() or [entry] == self.entries[-1:]:
            return
        self.entries.append(entry)
        if self._path and len(entry) <= _MAX_SAVED_LENGTH and not entry.startswith(" "):
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with open(self._path, "ab", opener=lambda name, flags: os.open(name, flags, PRIVATE)) as file:
                    file.write(json.dumps(entry).encode() + b"\n")

    def find(self, text: str, before: int) -> int | None:
        """The newest entry ahead of that index that holds the text, in any letter case."""
        return next((n for n in reversed(range(before)) if text.lower() in self.entries[n].lower()), None)

    def _load(self, path: Path) -> None:
        lines = path.read_bytes().splitlines(keepends=True)
        for line in lines[-_KEPT:]:
            with suppress(ValueError):  # a line that a crash cut short
                if line.startswith(b'"'):
                    self.entries.append(json.loads(line))
        if len(lines) > 2 * _KEPT:
            write_atomic(path, b"".join(lines[-_KEPT:]), PRIVATE)
