"""Colour for code and diffs. It looks at one line at a time, and never changes a character."""

from __future__ import annotations

import re
from functools import lru_cache

from hivemind.cli.output.markdown_inline import Span
from hivemind.cli.output.screen import paint, visible

_COMMENT_MARKS = {
    r"(?<!\S)#": "python py sh bash zsh shell fish ruby rb perl r yaml yml toml make makefile dockerfile powershell",
    r"(?<!:)//|/\*": "c h cpp c++ cs csharp java kotlin scala swift go rust rs js jsx javascript ts tsx typescript",
    "--": "sql lua haskell",
}
_KEYWORDS = (
    "and as async await break case catch class const continue def defer del do done elif else end enum esac except "
    "export extends false False fi finally fn for from func function if impl import in interface is lambda let match "
    "mut new nil None not null or package pass private pub public raise return static struct switch then throw trait "
    "true True try type use var void while with yield SELECT FROM WHERE JOIN GROUP ORDER BY INSERT UPDATE DELETE CREATE"
)
_STRING = r""""(?:\\.|[^"\\])*"|(?<![&<])'(?:\\.|[^'\\])*'"""
_DIFF_STYLES = {"@@": "cyan", "+": "green", "-": "red", "\\": "dim"}


def highlight(line: str, language: str) -> list[Span]:
    if language in ("diff", "patch"):
        return [(line, _diff_style(line))]
    pattern = _tokens(language.lower())
    spans, start = [], 0
    for token in pattern.finditer(line) if pattern else ():
        spans += [(line[start : token.start()], ""), (token[0], token.lastgroup or "")]
        start = token.end()
    return [*spans, (line[start:], "")]


def diff_lines(diff: str) -> list[str]:
    """A unified diff, ready for stderr."""
    lines = diff.rstrip("\n").split("\n")
    styles = list(map(_diff_style, lines))
    for index in range(2, len(lines)):  # a line that is removed may itself start with two dashes
        if [line[:3] for line in lines[index - 2 : index + 1]] == ["---", "+++", "@@ "]:
            styles[index - 2 : index] = "bold", "bold"
    return [paint(visible(line), style) for line, style in zip(lines, styles)]


def _diff_style(line: str) -> str:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")


@lru_cache(maxsize=None)
def _tokens(language: str) -> re.Pattern[str] | None:
    """Each group is named after its style."""
    for mark, languages in _COMMENT_MARKS.items():
        if language in languages.split():
            words = _KEYWORDS.replace(" ", "|")
            return re.compile(
                rf"(?P<dim>(?:{mark}).*)|(?P<green>{_STRING})|(?P<yellow>\b\d[\w.]*)|(?P<blue>(?<![.-])\b(?:{words})\b)"
            )
    return None
