"""The files that bear on a prompt, so that a small model starts in the right place instead of guessing a path."""

from __future__ import annotations

import math
import re
import time
from collections import Counter
from contextlib import suppress
from typing import Sequence

from hivemind.errors import HivemindError
from hivemind.tools.workspace import Workspace

BUDGET = 400  # characters
_MAX_FILES = 8  # where they are not all of the project
_MAX_SHOWN = 2
_MAX_PROMPT_CHARS = 4000
_READ_SECONDS = 0.03
_MAX_READ_BYTES = 100_000

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|\d+")
_PATH = re.compile(r"[\w./-]+")
_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|spec)[/_.-]")
_IDENTIFIER = re.compile(r"`([\w.]{3,})|\b([A-Za-z]\w*(?:_[A-Za-z]|[a-z][A-Z])\w*)|\b(\w{3,})\(")
_DEFINES = r"\b(?:def|class|function|func|fn|struct|interface|type|const) +{0}\b|^{0} *="
_COMMON = frozenset(
    _WORD.findall("the and for with that this from are not should make add fix file when what how does use")
)

# What a file gains by being named in the prompt, and by defining or using an identifier that is.
_NAMED, _DEFINING, _USING = 100, 12, 3


def file_hint(prompt: str, workspace: Workspace, room: int = 0) -> str:
    """Empty if there is nothing useful to say. The time that it takes is bounded, however large the project.

    The best matches are shown whole if they fit in `room` characters along with the list. That saves a step.
    """
    scores = _ranked(prompt, workspace)
    best = _best(scores)
    hint = _listing(list(scores), best)
    for name in best[:_MAX_SHOWN]:
        hint += _shown_whole(name, workspace, room - len(hint))
    return hint


def likeliest_sources(prompt: str, workspace: Workspace) -> list[str]:
    """The best matches that are not tests, or the only file that is not one."""
    scores = {name: score for name, score in _ranked(prompt, workspace).items() if not is_test(name)}
    return list(scores) if len(scores) == 1 else _best(scores)[:_MAX_SHOWN]


def matches_files(prompt: str, workspace: Workspace) -> bool:
    return bool(_best(_ranked(prompt, workspace)))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def fenced(name: str, text: str) -> str:
    return f"{name} holds:\n```\n{text.rstrip()}\n```"


def _ranked(prompt: str, workspace: Workspace) -> dict[str, float]:
    """Each file's score, the highest first."""
    prompt = prompt[:_MAX_PROMPT_CHARS]
    named = {word.rstrip(".") for word in _PATH.findall(prompt)}
    # In a huge tree the walk may end before it gets to a file that the prompt names.
    paths = sorted(word for word in named if "/" in word and _is_offered(word, workspace))
    files = [name for name in dict.fromkeys((*paths, *workspace.files())) if name.isprintable()]
    scores = _scores(prompt, named, files, workspace)
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def _best(scores: dict[str, float]) -> list[str]:
    first = list(scores)[:_MAX_FILES]
    return [name for name in first if scores[name] > scores[first[0]] / 4]


def _shown_whole(name: str, workspace: Workspace, room: int) -> str:
    """Empty if it does not fit or may not be read. Never a part, which a model might write back as the whole."""
    with suppress(HivemindError, OSError):
        if workspace.resolve(name).stat().st_size < room:
            text = workspace.read_text(name)
            shown = f"\n\n{fenced(name, text)}"
            return shown if len(shown) <= room and "```" not in text else ""
    return ""


def _listing(ranked: Sequence[str], best: Sequence[str]) -> str:
    if sum(len(name) + 2 for name in ranked) <= BUDGET:
        return f"Files here: {', '.join(ranked)}" if ranked else ""
    if best:
        return f"Files that may be relevant: {_within_budget(best)}"
    top_level = dict.fromkeys("".join(name.partition("/")[:2]) for name in ranked if not name.startswith("."))
    return f"The project starts with: {_within_budget(sorted(top_level, key=lambda name: name[-1] != '/'))}"


def _is_offered(path: str, workspace: Workspace) -> bool:
    with suppress(HivemindError, OSError):
        real = workspace.resolve_for_writing(path)
        return real.is_file() and workspace.name(real) == path and not workspace.is_secret(path)
    return False


def _scores(prompt: str, named: set[str], files: Sequence[str], workspace: Workspace) -> dict[str, float]:
    wanted = _stems(prompt) - _COMMON
    sieve = re.compile("|".join(map(re.escape, wanted)) or "$^")
    shared = {name: _stems(name) & wanted for name in files if sieve.search(name.lower())}
    spread = Counter(word for words in shared.values() for word in words)
    scores = dict.fromkeys(files, 0.0)
    for name, words in shared.items():
        base = name.rpartition("/")[2]
        # A rare word says more than a common one, and a file's own name more than its folder's.
        scores[name] = sum(math.log(1 + len(files) / spread[word]) * (1 + (word in base.lower())) for word in words)
    for name in files:
        scores[name] += _NAMED * ("." in name) * ((name in named) + (name.rpartition("/")[2] in named))
    _add_for_content(scores, {"".join(groups) for groups in _IDENTIFIER.findall(prompt)}, workspace)
    return scores


def _add_for_content(scores: dict[str, float], identifiers: set[str], workspace: Workspace) -> None:
    deadline = time.monotonic() + _READ_SECONDS
    for name in sorted(scores, key=lambda name: -scores[name]) if identifiers else ():
        if time.monotonic() > deadline:
            return
        with suppress(HivemindError, OSError):
            text = workspace.read_text(name) if (workspace.root / name).stat().st_size <= _MAX_READ_BYTES else ""
            for word in filter(text.__contains__, identifiers):
                scores[name] += _DEFINING if re.search(_DEFINES.format(re.escape(word)), text, re.MULTILINE) else _USING


def _stems(text: str) -> set[str]:
    """So that `rounded`, `rounding` and `rounds` meet."""
    words = (word.lower() for word in _WORD.findall(text) if len(word) > 2 or word.isdigit())
    return {word if word in _COMMON else re.sub(r"(?<=...)(?:ing|ed|ers?|es|e|s)$", "", word) for word in words}


def _within_budget(names: Sequence[str]) -> str:
    return (", ".join(names) + ", ")[: BUDGET + 2].rpartition(", ")[0]
