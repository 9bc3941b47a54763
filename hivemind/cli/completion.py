"""Shell completion scripts, generated from the argument parser so that they cannot drift from it."""

from __future__ import annotations

import argparse
import shlex
from typing import NamedTuple

_PATHS = ("PATH", "FILE", "FOLDER")


class Option(NamedTuple):
    flags: list[str]
    help: str
    takes_value: bool
    choices: str
    takes_path: bool


def completion_script(parser: argparse.ArgumentParser, shell: str) -> str:
    options = [
        Option(
            list(action.option_strings),
            (action.help or "").replace("%%", "%"),
            action.nargs != 0,
            " ".join(action.choices or ()),
            any(word in str(action.metavar) for word in _PATHS),
        )
        for action in parser._actions
        if action.option_strings and action.help != argparse.SUPPRESS
    ]
    return "\n".join({"bash": _bash, "zsh": _zsh, "fish": _fish}[shell](parser.prog, options))


def _bash(program: str, options: list[Option]) -> list[str]:
    def answer(option: Option) -> str:
        if option.takes_path:
            return "return"  # `-o default` offers files
        return f'compopt +o default 2>/dev/null; words="{option.choices}"'

    flags = " ".join(flag for option in options for flag in option.flags)
    return [
        f"_{program}() {{",
        '  local word="${COMP_WORDS[COMP_CWORD]}" words=',
        '  case "${COMP_WORDS[COMP_CWORD-1]}" in',
        *(f"    {'|'.join(option.flags)}) {answer(option)} ;;" for option in options if option.takes_value),
        f'    *) [[ $word == -* ]] && words="{flags}" ;;',
        "  esac",
        '  COMPREPLY=($(compgen -W "$words" -- "$word"))',
        "}",
        f"complete -o default -F _{program} {program}",
    ]


def _zsh(program: str, options: list[Option]) -> list[str]:
    def spec(flag: str, option: Option) -> str:
        text = option.help.replace("[", "\\[").replace("]", "\\]")
        values = "_files" if option.takes_path else f"({option.choices})" if option.choices else " "
        return shlex.quote(f"*{flag}[{text}]" + (f":value:{values}" if option.takes_value else ""))

    return [
        f"_{program}() {{",
        "  _arguments -S \\",
        *(f"    {spec(flag, option)} \\" for option in options for flag in option.flags),
        "    '*:prompt:_files'",
        "}",
        f"compdef _{program} {program}",
    ]


def _fish(program: str, options: list[Option]) -> list[str]:
    def line(option: Option) -> str:
        words = ["complete", "-c", program, "-d", option.help]
        for flag in option.flags:
            words += ["-l" if flag.startswith("--") else "-s", flag.lstrip("-")]
        if option.takes_value:
            words += ["-r"] if option.takes_path else ["-x", "-a", option.choices]
        return shlex.join(words)

    return [line(option) for option in options]
