"""Finding the programs that a command line would start, by splitting it much as a shell does."""

from __future__ import annotations

import re
from typing import Iterator

_MAX_NESTING = 5
_PART = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_TOKEN = re.compile(
    rf"""\#[^\n]* | \\\n
    | <<-?[ \t]*(?!<)\\?['"]?(?P<document>[\w.-]+)['"]?
    | (?P<redirection>(?:\d|&)?>[>|&]?|\d?<+&?)
    | (?P<end>[;&|()`\n])
    | (?P<word>(?:{_PART}|[^\s;&|()`<>'"\\])+)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(_PART, re.DOTALL)
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\$\(([^()]*)\)|`([^`]*)`)")

# Words that come before the program, and those of their options that take a value.
_PREFIXES = {
    **dict.fromkeys(("!", "{", "if", "then", "elif", "else", "while", "until", "do"), ""),
    **dict.fromkeys(("time", "nohup", "exec", "command", "builtin", "setsid", "busybox", "stdbuf", "pkexec"), ""),
    "sudo": "ugChpDRT",
    "doas": "uC",
    "env": "uC",
    "nice": "n",
    "ionice": "cn",
    "timeout": "sk",
    "xargs": "nIPLdE",
}
_SKIPPED = re.compile(r"\w+=.*|[\d.]+[smhd]?|-.*", re.DOTALL)  # a variable, a duration or an option
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh", "su", "cmd", "powershell", "pwsh"))
_SCRIPT_FOLLOWS = re.compile("-[a-z]*c|/[ck]|-command", re.IGNORECASE)


def simple_commands(line: str, nesting: int = 0) -> Iterator[list[str]]:
    """Each as its program's bare name, in lower case, and its arguments. A file that is written to is `[">", path]`."""
    if nesting > _MAX_NESTING:
        return
    for words in _split(line, nesting):
        command = _without_prefixes(words)
        if command:
            yield command
            yield from simple_commands(_script_in(command), nesting + 1)


def _split(line: str, nesting: int) -> Iterator[list[str]]:
    words: list[str] = []
    documents: list[str] = []  # the words that will end the here-documents, whose text is no command
    line_ends = _line_ends(line)
    redirection = ""
    token = _TOKEN.search(line)
    while token:
        position = token.end()
        if token["word"]:
            for substitution in _substitutions(token["word"]):
                yield from simple_commands(substitution, nesting + 1)
            word = _QUOTED.sub(_unquoted, token["word"])
            if ">" in redirection:
                yield [">", word]
            elif not redirection:
                words.append(word)
        elif token["document"]:
            documents.append(token["document"])
        elif token["end"]:
            yield words
            words = []
            while documents and token["end"] == "\n":
                position = next((end for end in line_ends.get(documents.pop(0), ()) if end > position), position)
        redirection = token["redirection"] or ""
        token = _TOKEN.search(line, position)
    yield words


def _line_ends(text: str) -> dict[str, list[int]]:
    ends: dict[str, list[int]] = {}
    for line in re.finditer(r"(?m)^\t*(.+)$", text):
        ends.setdefault(line[1], []).append(line.end())
    return ends


def _unquoted(part: re.Match[str]) -> str:
    text = part[0]
    if text[0] == "\\":
        return text[1].strip("\n")
    return text[1:-1] if text[0] == "'" else re.sub(r'\\([\\"$`])', r"\1", text[1:-1])


def _substitutions(word: str) -> list[str]:
    """The commands inside double quotes."""
    quoted = (part for part in _QUOTED.findall(word) if part[0] == '"')
    return ["".join(groups) for part in quoted for groups in _SUBSTITUTION.findall(part)]


def _without_prefixes(words: list[str]) -> list[str]:
    valued, is_value = "", False
    for index, word in enumerate(words):
        name = re.sub(r"\.(exe|com)$", "", word.rpartition("/")[2].lower())
        if is_value or _SKIPPED.fullmatch(word):
            is_value = not is_value and len(word) == 2 and word[0] == "-" and word[1] in valued
        elif name == "command" and words[index + 1 : index + 2] in (["-v"], ["-V"]):
            break  # it only looks the program up
        elif name in _PREFIXES:
            valued = _PREFIXES[name]
        else:
            return [name, *words[index + 1 :]]
    return []


def _script_in(command: list[str]) -> str:
    if command[0] == "eval":
        return " ".join(command[1:])
    flags = (index for index, word in enumerate(command) if _SCRIPT_FOLLOWS.fullmatch(word))
    return " ".join(command[next(flags, len(command)) + 1 :]) if command[0] in _SHELLS else ""
