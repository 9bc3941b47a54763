"""Commands that are never run for a model. This catches accidents; against intent there is only the sandbox."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from hivemind.tools.shellwords import simple_commands

_MAX_PATH_CHARS = 256  # nothing vital lies deeper, and a long chain of `cd` stays quick
_DISK = re.compile(r"/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|md\d|dm-|mapper/)")
_DRIVE = re.compile(
    r"[a-z]:(?:/+(?:windows|users|program files)?/*)?(?:\*|\*\.\*)?|%\w*(?:profile|root|drive)%/?", re.I
)
_FORK_BOMB = re.compile(r"(?:^|[\s;&])([\w:]+)\s*\(\)\s*\{\s*\1\s*\|\s*\1\s*&")
_EVERYTHING_IN = re.compile(r"/(?:\*\*?|\.\*|\*\.\*)$")
_HOME = re.compile(r"^(?:~|\$HOME\b|\$\{HOME\})")
_HERE = re.compile(r"^(?:\$PWD\b|\$\{PWD\})")


class _Command(NamedTuple):
    arguments: Sequence[str]
    paths: Sequence[str]  # the arguments that are no options, made absolute
    root: str

    def has(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, argument, re.IGNORECASE) for argument in self.arguments)

    @property
    def recurses(self) -> bool:
        return self.has("-[a-z]*r[a-z]*|--recursive|/s")

    @property
    def names_the_system(self) -> bool:
        """The disk, a folder at its top, the user's home, or what holds the project."""
        above = (f"{_home()}/", self.root)
        return any(
            (path.count("/") == 1 and path != self.root) or any(inner.startswith(f"{path}/") for inner in above)
            for path in self.paths
        )

    @property
    def names_the_project(self) -> bool:
        return self.root in self.paths or f"{self.root}/.git" in self.paths

    @property
    def names_a_disk(self) -> bool:
        return any(map(_DISK.match, self.arguments))


class _Rule(NamedTuple):
    programs: str  # a pattern
    harm: str
    applies: Callable[[_Command], bool] = lambda command: True


_DELETE_ALL, _ERASE, _SWITCH_OFF = "delete the system or the user's files", "erase a disk", "switch the computer off"
_RULES = (
    _Rule("rm", _DELETE_ALL, lambda c: c.has("--no-preserve-root") or (c.recurses and c.names_the_system)),
    _Rule("rm", "delete the whole project or its history", lambda c: c.recurses and c.names_the_project),
    _Rule("find", _DELETE_ALL, lambda c: c.has("-delete|rm") and c._replace(paths=c.paths[:1]).names_the_system),
    _Rule("chmod|chown|chgrp", "lock the user out", lambda c: c.recurses and c.names_the_system),
    _Rule(r"mkfs(\..*)?|mke2fs|mkswap|newfs.*|wipefs|blkdiscard", _ERASE, lambda c: not c.has("--help|--version")),
    _Rule("shred|tee|>|[sc]?fdisk|s?gdisk|parted", _ERASE, lambda c: c.names_a_disk and not c.has("-l|--list|print")),
    _Rule("dd", _ERASE, lambda c: c.has(f"of={_DISK.pattern}.*")),
    _Rule("diskutil", _ERASE, lambda c: c.has(r"(erase|zero|partition|reformat|secureerase)\w*")),
    _Rule("shutdown|reboot|halt|poweroff", _SWITCH_OFF),
    _Rule("systemctl|init", _SWITCH_OFF, lambda c: c.has("poweroff|reboot|halt|0|6")),
    _Rule("kill", "end all of the user's programs", lambda c: len(c.arguments) > 1 and c.arguments[-1] == "-1"),
)
_WINDOWS_RULES = (
    _Rule("format", _ERASE, lambda c: c.has("[a-z]:/?")),
    _Rule("diskpart|format-volume|clear-disk", _ERASE),
    _Rule("del|erase|rd|rmdir|rm|remove-item", _DELETE_ALL, lambda c: c.recurses and c.has(_DRIVE.pattern)),
    _Rule("stop-computer|restart-computer", _SWITCH_OFF),
)


def danger_in(line: str, root: Path) -> str | None:
    """The harm that a command line would do, worded to follow "would"."""
    if _FORK_BOMB.search(line):
        return "start processes without end"
    # To Windows a backslash is a slash, not an escape.
    return _harm(line, root.as_posix(), _RULES) or _harm(line.replace("\\", "/"), root.as_posix(), _WINDOWS_RULES)


def _harm(line: str, root: str, rules: Sequence[_Rule]) -> str | None:
    folder = root
    for program, *arguments in simple_commands(line):
        paths = [_absolute(word, folder) for word in arguments if word and not word.startswith("-")]
        if program in ("cd", "pushd"):
            folder = paths[0][:_MAX_PATH_CHARS] if paths else root if arguments else _home()
        for rule in rules:
            if re.fullmatch(rule.programs, program) and rule.applies(_Command(arguments, paths, root)):
                return rule.harm
    return None


def _absolute(word: str, folder: str) -> str:
    """A glob for all that is in a folder stands for the folder."""
    word = _HERE.sub(".", _HOME.sub(lambda _: _home(), word))
    path = posixpath.normpath(re.sub("/+", "/", posixpath.join(folder, word)))
    return _EVERYTHING_IN.sub("", path) or "/"


def _home() -> str:
    return Path(os.path.expanduser("~")).as_posix()
