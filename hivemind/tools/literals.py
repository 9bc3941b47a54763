"""The plain text that a regular expression cannot match without, which is far quicker to look for."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"""\\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|\d{1,3}|.)  # an escape
    | \[\^?\]?(?:\\.|[^\]\\])*\]                    # a set
    | \{\d*,?\d*\} | .""",
    re.VERBOSE | re.DOTALL,
)
_CHANGES_THE_SYNTAX = re.compile(r"\(\?[a-zA-Z]*x|\(\?#")


def required_literals(pattern: str) -> list[str]:
    """Every match holds one of these ASCII texts: the longest of each alternative, which may be empty."""
    if _CHANGES_THE_SYNTAX.search(pattern):
        return [""]
    alternatives, depth = [[""]], 0
    for token in _TOKEN.findall(pattern):
        runs = alternatives[-1]
        depth += (token == "(") - (token == ")")
        if depth == 0 and token == "|":
            alternatives.append([""])
        elif depth == 0 and _is_plain(token):
            runs[-1] += token[-1]
        else:
            if token[0] in "*?{":  # the letter before it may be absent
                runs[-1] = runs[-1][:-1]
            runs.append("")
    return [max(runs, key=len) for runs in alternatives]


def _is_plain(token: str) -> bool:
    if token[0] == "\\":
        return len(token) == 2 and token.isascii() and not token[1].isalnum()
    return len(token) == 1 and token.isascii() and token not in ".^$*+?{()"
