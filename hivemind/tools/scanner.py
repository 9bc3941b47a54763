"""The process that searches: it reads its job from stdin, and prints each matching line as soon as it is found."""

from __future__ import annotations

import json
import os
import re
import sys
from itertools import compress, islice
from pathlib import Path
from typing import Iterator

from hivemind.tools.document import Document
from hivemind.tools.literals import required_literals
from hivemind.tools.secrets import holds_private_key, is_secret_name
from hivemind.tools.table import ToolError
from hivemind.tools.tree import walk
from hivemind.tools.workspace import MAX_FILE_BYTES

_FIRST_READ = 1 << 16
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_PIECE = 200  # characters shown of one line


def main() -> None:
    pattern, root, start, most = json.load(sys.stdin.buffer)
    for line in islice(Scanner(pattern).search(Path(root), Path(start)), most):
        sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
        sys.stdout.buffer.flush()


class Scanner:
    """It opens files relative to the working directory, which must be the project's root."""

    def __init__(self, pattern: str) -> None:
        self._regex = re.compile(pattern)
        self._any_case = bool(self._regex.flags & re.IGNORECASE)
        self._literals = [(text.lower() if self._any_case else text).encode() for text in required_literals(pattern)]

    def search(self, root: Path, start: Path) -> Iterator[str]:
        if not start.is_dir():  # the caller has had it approved, if it is a secret
            yield from self._matches(start.relative_to(root).as_posix(), _text(start.read_bytes()))
            return
        for folder, names in walk(root, start):
            for path in sorted(map(folder.__add__, names)):
                try:
                    text = self._text_that_may_match(path)
                except OSError as error:
                    yield f"[{path} was not searched: {error.strerror}]"
                    continue
                if text and not (is_secret_name(path) or holds_private_key(text)):
                    yield from self._matches(path, text)

    def _text_that_may_match(self, path: str) -> str:
        """Most files are ruled out by their bytes, with three system calls and no decoding."""
        descriptor = os.open(path, _READING)
        try:
            data = os.read(descriptor, _FIRST_READ)
            if len(data) == _FIRST_READ:
                data = self._whole(descriptor, data)
        finally:
            os.close(descriptor)
        haystack = data.lower() if self._any_case else data
        for literal in self._literals:
            if literal in haystack:
                return _text(data)
        return _text(data) if data.startswith(_WIDE_MARKS) else ""

    def _whole(self, descriptor: int, start: bytes) -> bytes:
        if b"\0" in start and not start.startswith(_WIDE_MARKS):
            return b""
        if os.fstat(descriptor).st_size > MAX_FILE_BYTES:
            raise OSError(0, f"it is over {MAX_FILE_BYTES // 10**6} MB")
        with open(descriptor, "rb", closefd=False) as file:
            return start + file.read()

    def _matches(self, path: str, text: str) -> Iterator[str]:
        lines = text.split("\n")
        if not lines[-1]:
            lines.pop()
        for number, line in compress(enumerate(lines, 1), map(self._regex.search, lines)):
            yield f"{path}:{number}:{line if len(line) <= _PIECE else self._piece(line)}"

    def _piece(self, line: str) -> str:
        start = max(0, next(self._regex.finditer(line)).start() - _PIECE // 4)
        return f"{'...' * bool(start)}{line[start : start + _PIECE]}... [cut from {len(line)} characters]"


def _text(data: bytes) -> str:
    """As read_file shows it. A binary file has none."""
    try:
        return Document(data, "").shown
    except ToolError:
        return ""
