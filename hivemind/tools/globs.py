"""Patterns for paths, as git reads them: `*` and `?` stop at a slash, and `**` stands for any folders."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Sequence

_TOKEN = re.compile(r"\\.|\*+|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 256


class Glob:
    def __init__(self, pattern: str) -> None:
        self._parts = pattern.split("/")
        # Any name that matches holds this text, and looking for it is far cheaper than matching.
        self.literal = max(re.split(r"\\.|[*?]|\[.*\]", self._parts[-1]), key=len)

    def select(self, folder: str, names: Sequence[str]) -> list[str]:
        """The names that match when they follow `folder`, which is empty or ends in a slash."""
        literal, matches = self.literal, self._regex.fullmatch
        return [name for name in names if literal in name and matches(folder + name)]

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        """Every wildcard but the last of its kind takes its first fit for good, so no pattern can take long."""
        stretches = [""]  # what lies between the `**`
        for index, part in enumerate(self._parts):
            is_last = index == len(self._parts) - 1
            if part == "**":
                stretches.append("[^/]+" if is_last else "")
            else:
                stretches[-1] += _name_regex(part, f"p{index}_") + ("" if is_last else "/")
        return re.compile(_joined(stretches, "(?:[^/]+/)*", "s"), re.DOTALL)


def expand_braces(pattern: str) -> list[str]:
    """`*.{c,h}` is `*.c` and `*.h`."""
    waiting, patterns = [pattern], []
    while waiting:
        pattern = waiting.pop()
        braces = _BRACES.search(pattern)
        if braces:
            waiting += (pattern[: braces.start()] + word + pattern[braces.end() :] for word in braces[1].split(","))
        else:
            patterns.append(pattern)
        if len(waiting) + len(patterns) > _MAX_ALTERNATIVES:
            raise ValueError(f"it stands for more than {_MAX_ALTERNATIVES} patterns")
    return patterns


def _name_regex(part: str, label: str) -> str:
    stretches = [""]
    for token in _TOKEN.findall(part):
        if token[0] == "*":
            stretches.append("")
        else:
            stretches[-1] += _letter_regex(token)
    return _joined(stretches, "[^/]*", label)


def _joined(stretches: list[str], gap: str, label: str) -> str:
    # A lookahead is never entered again, which makes it an atomic group for Pythons that have none.
    inner = (f"(?=(?P<{label}{n}>{gap}?{text}))(?P={label}{n})" for n, text in enumerate(stretches[1:-1]))
    return stretches[0] + "".join(inner) + (gap + stretches[-1] if len(stretches) > 1 else "")


def _letter_regex(token: str) -> str:
    if token == "?":
        return "[^/]"
    if token[0] != "[" or len(token) < 3:
        return re.escape(token[-1] if token[0] == "\\" else token)
    negated = token[1] in "!^"
    ranges = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1], re.DOTALL)
    members = "".join(f"{re.escape(low)}-{re.escape(max(low, high))}" for low, high in ranges)
    return f"[^/{members}]" if negated else f"(?!/)[{members}]"
