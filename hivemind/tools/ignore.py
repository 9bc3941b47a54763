"""What git ignores, read from its files: see gitignore(5). So it holds without git, and runs no program."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from hivemind.tools.git import git_folders, read_small
from hivemind.tools.globs import Glob

# Outside a repository nobody has said what is clutter.
_CLUTTER = "node_modules/\n__pycache__/\n.venv/\nvenv/\n.tox/\n.mypy_cache/\n.pytest_cache/\n.ruff_cache/\n.hg/\n.svn/"


class Rule(NamedTuple):
    glob: Glob
    base: int  # the length of the path of the folder that the rule is relative to
    keeps: bool
    folders_only: bool


def ignored(rules: Sequence[Rule], folder: str, names: Sequence[str], are_folders: bool) -> set[str]:
    """Of the names in a folder, whose path is absolute and ends in a slash. The last rule that fits decides."""
    found: set[str] = set()
    all_names = "/".join(names)
    for glob, base, keeps, folders_only in rules if names else ():
        if (are_folders or not folders_only) and glob.literal in all_names:
            (found.difference_update if keeps else found.update)(glob.select(folder[base:], names))
    return found


def rules_in(folder: str) -> list[Rule]:
    return _parse(read_small(Path(folder, ".gitignore")), folder)


def repository_rules(top: Path) -> list[Rule]:
    """The user's own, and those that the repository keeps to itself."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    config = read_small(settings / "config") + "\n" + read_small(Path.home() / ".gitconfig")
    named = re.findall(r'(?im)^\s*excludesfile\s*=\s*"?([^"\r\n]+)', config)
    files = [Path(os.path.expanduser(named[-1].strip())) if named else settings / "ignore"]
    files += [folder / "info" / "exclude" for folder in git_folders(top)[1:]]
    return _parse("\n".join(map(read_small, files)), as_folder(top))


def rules_above(start: Path, root: Path, top: Path | None) -> list[Rule]:
    """Those that are in force on entering `start`, a folder of the project at `root`."""
    rules = repository_rules(top) if top else _parse(_CLUTTER, as_folder(root))
    folder = top or root
    for name in start.relative_to(folder).parts:
        rules += rules_in(as_folder(folder))
        if folder in root.parents and ignored(rules, as_folder(folder), [name], are_folders=True):
            return rules_above(start, root, None)  # the repository around the project disowns it
        folder /= name
    return rules


def as_folder(path: Path) -> str:
    return path.as_posix().rstrip("/") + "/"


def _parse(text: str, folder: str) -> list[Rule]:
    rules = []
    for line in text.replace("\r\n", "\n").split("\n"):
        pattern = line.rstrip(" ")
        pattern += " " if pattern.endswith("\\") and pattern != line else ""
        keeps, folders_only = pattern.startswith("!"), pattern.endswith("/")
        pattern = pattern[keeps : len(pattern) - folders_only]
        if pattern and not line.startswith("#"):
            anchored = pattern[pattern.startswith("/") :] if "/" in pattern else f"**/{pattern}"
            rules.append(Rule(Glob(anchored), len(folder), keeps, folders_only))
    return rules
