"""What Tab offers: commands, their arguments, and paths."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Callable, Iterable, Mapping

_MENTION = re.compile(r'(?<![^\s(])@("[^"\n]*|\S*)\Z')


def suggest(
    text: str, commands: Mapping[str, Callable[[], Iterable[str]]], files: Callable[[], Iterable[str]]
) -> tuple[int, list[str]]:
    """Where the last word of the text starts, and what it could become.

    `commands` gives each command's arguments. `files` lists the project, to find a file by a part of its name.
    """
    text, skipped = text[-1000:], max(len(text) - 1000, 0)
    mention = _MENTION.search(text)
    if mention:
        typed = mention[1].lstrip('"')
        paths = _paths(typed) or sorted(path for path in files() if typed.lower() in path.lower())
        return skipped + mention.start(), [_mention(path) for path in paths]
    word = re.split(r"\s", text)[-1]
    name, space, argument = text.partition(" ")
    if text.startswith("/") and not space:
        return 0, _matching(name, commands)
    if name in commands and argument == word:
        return len(text) - len(word), _matching(word, commands[name]())
    return skipped + len(text) - len(word), _paths(word) if word else []


def _matching(typed: str, words: Iterable[str]) -> list[str]:
    words = sorted(words)
    return [word for word in words if word.startswith(typed)] or [word for word in words if typed in word]


def _paths(typed: str) -> list[str]:
    folder, start = os.path.split(typed)
    found = []
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        for entry in entries:
            if entry.name.startswith(start) and (start or not entry.name.startswith((".", "__pycache__"))):
                found.append(typed[: len(typed) - len(start)] + entry.name + "/" * entry.is_dir())
    return sorted(found)


def _mention(path: str) -> str:
    """The quote stays open after a folder, so that typing can go on."""
    return f"@{path}" if " " not in path else f'@"{path}' + ("" if path.endswith("/") else '"')
