"""Having a model write short files out in full, in a request of its own with no tools on offer.

A small model that can neither quote a line exactly nor escape code inside JSON can often still do this.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Iterable, Iterator, Mapping, Sequence

from hivemind.agent.hints import fenced
from hivemind.agent.history import user_message
from hivemind.agent.patterns import regex
from hivemind.errors import HivemindError
from hivemind.request import Request
from hivemind.tools.workspace import Workspace

Texts = Mapping[str, str]  # by path

_MAX_FILES = 3
_MAX_CHARS = 1500  # of all the files together
_MAX_TOKENS = 1200

_LINE = regex(".+")
_THOUGHT = regex(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_HEADING = regex(r"[\W_]*?(?:file(?:name)?: *)?([\w.][\w./-]*\w)\W*", re.IGNORECASE)


def short_files(paths: Iterable[str], new: Sequence[str], workspace: Workspace) -> dict[str, str]:
    """The texts of those that exist or are to be `new`. Nothing, unless all of these can be written out."""
    texts = {}
    for path in paths:
        with suppress(HivemindError, OSError):
            real = workspace.resolve_for_writing(path)
            is_new = path in new and not real.exists()
            if not is_new and real.is_file() and real.stat().st_size > _MAX_CHARS:
                return {}
            texts[workspace.name(real)] = "" if is_new else workspace.read_text(path)
    whole = "".join(texts.values())
    return texts if "```" not in whole and len(texts) <= _MAX_FILES and len(whole) <= _MAX_CHARS else {}


def dictation_requests(usual: Request, task: str, texts: Texts) -> Iterator[Request]:
    """One for each try. They differ, or a flawed text would come again just as it was."""
    shown = [fenced(path, text) for path, text in texts.items() if text]
    names, how = " and ".join(texts), "in a code block" if len(texts) == 1 else "each in a code block under its name"
    what = f"updated {names}, with the existing code and the change" if shown else names
    first = f"Request: {task}\n\nWrite the complete {what}, {how}."
    second = f"{task}\n\nReply with the whole new text of {names}, {how}. Keep all that need not change."
    for ask, temperature in ((first, 0.2), (second, 0.2), (first, 0.7), (second, 0.7)):
        messages = [usual.messages[0], user_message("\n\n".join([*shown, ask]))]
        options = {**usual.options, "num_predict": _MAX_TOKENS, "temperature": temperature}
        yield usual._replace(messages=messages, tools=(), think=False, options=options)


def dictated_texts(reply: str, texts: Texts) -> dict[str, str]:
    """The new text of each file that the reply changes. A second block for a file only shows how to use it."""
    given: dict[str, str] = {}
    for path, lines in _blocks(reply, texts):
        # Spacing drifts as a small model copies. A line that differs in nothing else stays as it was.
        known = {_squeezed(line): line for line in texts[path].split("\n") if line.strip()}
        kept = (line if line in known.values() else known.get(_squeezed(line), line) for line in lines)
        if text := "\n".join(kept).strip("\n"):
            given.setdefault(path, text + "\n")
    return {path: text for path, text in given.items() if _LINE.findall(text) != _LINE.findall(texts[path])}


def _squeezed(line: str) -> str:
    return re.sub(r"(?<=\S) +", " ", line.rstrip())


def _blocks(reply: str, texts: Texts) -> list[tuple[str, list[str]]]:
    """The closed blocks, each with its file. That is named on a line before the block, or on one within it."""
    closed: list[tuple[str, list[str]]] = []
    parts: list[tuple[str, list[str]]] = []  # of the block that is open
    path = next(iter(texts)) if len(texts) == 1 else ""
    for line in _THOUGHT.sub("", reply).replace("\r\n", "\n").split("\n"):
        heading = _HEADING.fullmatch(line[:200])
        if line.startswith("```"):
            if parts and line.strip("` "):
                break  # a fence within a fence: where the text ends cannot be told
            closed, parts = closed + parts, [] if parts else [(path, [])]
        elif heading and heading[1] in texts and not any(line in text.split("\n") for text in texts.values()):
            path = heading[1]
            parts += [(path, [])] * bool(parts)
        elif parts:
            parts[-1][1].append(line)
    return [(path, lines) for path, lines in closed if path]
