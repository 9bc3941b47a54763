"""The tools that read a file and list files."""

from __future__ import annotations

import os
import re
import time
from itertools import islice
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from hivemind.tools.approval import Proposal
from hivemind.tools.document import Document
from hivemind.tools.globs import Glob, expand_braces
from hivemind.tools.lines import split_lines
from hivemind.tools.table import ToolError
from hivemind.tools.toolbox import Use
from hivemind.tools.tree import walk

TIME_LIMIT = 10
_MAX_NAMES = 500
_ROOM_FOR_NOTE = 160


def read_file(use: Use, path: str, offset: int = 1, limit: int = 0) -> str:
    document = open_to_read(use, "read_file", path, use.workspace.resolve(path, skills=True))
    lines = split_lines(document.shown)
    if not lines:
        return f"[{document.name} is empty]"
    if offset > len(lines):
        raise ToolError(f"offset is {offset}, but {document.name} ends at line {len(lines)}.")
    start = max(0, offset - 1 if offset >= 0 else len(lines) + offset)
    wanted = range(start, min(start + limit, len(lines)) if limit > 0 else len(lines))
    shown = fitting(numbered(lines, wanted), use.max_chars)
    note = ""
    if not shown:
        shown = [next(numbered(lines, wanted))[: use.max_chars - 2 * _ROOM_FOR_NOTE]]
        note = f"\n[line {start + 1} is cut: it has {len(lines[start])} characters; a command can show the rest]"
    end = start + len(shown)
    if end < len(lines):
        note += f"\n[lines {start + 1}-{end} of {len(lines)}; read on with offset={end + 1}]"
    return "\n".join(shown) + note


def list_files(use: Use, pattern: str) -> str:
    pattern = pattern.strip().replace(os.sep, "/") or "."
    names = _matching(use, pattern)
    note = ""
    if pattern.strip("*.") and not re.search(r"/|\*\*", pattern):  # by *.py a model often means at any depth
        deeper = (name for name in _matching(use, f"**/{pattern}", folders=False) if "/" in name)
        names = list(islice(names, _MAX_NAMES + 1))
        if not names:
            names = deeper
        elif not (use.workspace.root / pattern).is_dir() and any(deeper):
            note = f"\n[more in subfolders: use **/{pattern}]"
    found = list(islice(names, _MAX_NAMES + 1))
    shown = fitting(found[:_MAX_NAMES], use.max_chars)
    if len(shown) < len(found):
        note = f"\n[only the first {len(shown)} are shown: use a narrower pattern]"
    return "\n".join(sorted(shown)) + note if found else f"No file matches {pattern}. Use ** to list them all."


def open_to_read(use: Use, tool: str, path: str, real: Path) -> Document:
    """Asks first if it is a secret."""
    document = use.workspace.open(real)
    if use.workspace.is_secret(path, document.text):
        use.permit(Proposal(tool, "read", document.name, secret=True))
    return document


def numbered(lines: Sequence[str], indexes: range) -> Iterator[str]:
    return (f"{index + 1}|" + lines[index].rstrip("\n") for index in indexes)


def fitting(lines: Iterable[str], max_chars: int) -> list[str]:
    """The first lines, as many as leave room for a note."""
    kept, room = [], max_chars - _ROOM_FOR_NOTE
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def _matching(use: Use, pattern: str, folders: bool = True) -> Iterable[str]:
    try:
        # A folder such as app/[id] is taken at its word.
        patterns = [pattern] if use.workspace.resolve(pattern).exists() else expand_braces(pattern)
    except (ValueError, OSError) as error:
        raise ToolError(f"The pattern cannot be used: {error}.") from None
    by_start: dict[Path, list[str]] = {}
    for start, rest in (_split(use, pattern) for pattern in patterns):
        by_start.setdefault(start, []).append(rest)
    return (name for start, rests in by_start.items() for name in _walk_matching(use, start, rests, folders))


def _split(use: Use, pattern: str) -> tuple[Path, str]:
    """The deepest real folder that the pattern starts with, and the rest of it."""
    parts = pattern.rstrip("/").split("/")
    if ".." in parts and re.search(r"[*?].*/\.\.(/|$)", pattern):
        raise ToolError("A pattern cannot have .. after a wildcard.")
    for count in range(len(parts), 0, -1):
        fixed = "/".join(parts[:count]) or "/"
        if not re.search(r"[*?]", fixed) and use.workspace.resolve(fixed).is_dir():
            return use.workspace.resolve(fixed), "/".join(parts[count:]) or "**"
    return use.workspace.root, "/".join(parts)


def _walk_matching(use: Use, start: Path, patterns: list[str], folders: bool) -> Iterator[str]:
    """A pattern of a fixed depth matches folders too, so that `*` shows what the project has."""
    patterns = [re.sub(r"(^|/)\*\*(?=[^/*])", r"\1**/*", pattern) for pattern in patterns]  # **.py
    globs, deadline = list(map(Glob, patterns)), time.monotonic() + TIME_LIMIT
    depth = max(float("inf") if "**" in pattern else pattern.count("/") + 1 for pattern in patterns)
    skipped = len(use.workspace.name(start)) + 1 if start != use.workspace.root else 0
    for folder, names in walk(use.workspace.root, start, depth):
        use.cancel.check()
        inner = folder[skipped:]
        if folders and inner.count("/") == depth and any(glob.select("", [inner[:-1]]) for glob in globs):
            yield folder
        yield from sorted({folder + name for glob in globs for name in glob.select(inner, names)})
        if time.monotonic() > deadline:
            yield f"[stopped after {TIME_LIMIT} s: name a folder in the pattern]"
            return
