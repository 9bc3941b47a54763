"""What the tools need to know of a git repository, whose settings may have been written by a stranger."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Callable

_MAX_BYTES = 1_000_000
_SETTING = re.compile(r"^[ \t]*(?:\[([\w.-]+)([^\]\n]*)\])?[ \t]*(?:([\w-]+)[ \t]*=[ \t]*(.*))?", re.MULTILINE)
_SECTIONS_THAT_RUN = frozenset(("alias", "pager", "include", "includeif", "filter", "hook"))
_KEYS_THAT_RUN = re.compile(
    r"fsmonitor|hookspath|pager|editor|askpass|gitproxy|helper|driver|textconv|external|program|difffilter"
    r"|templatedir|uploadpack|receivepack|packobjectshook|\w*command|\w*cmd"
)


def find_top(root: Path) -> Path | None:
    """The working tree that the project is in."""
    return next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)


def git_folders(root: Path) -> list[Path]:
    """Where git keeps the working tree's own state, then what it shares with others. Mostly both are `.git`."""
    top = find_top(root)
    if top is None:
        return []
    own = _followed(top, _first_line(top / ".git").partition("gitdir:")[2].strip() or ".git")
    return [own, _followed(own, _first_line(own / "commondir"))]


def vouched_git_folder(root: Path) -> Path | None:
    """Where commits go, which for a subfolder, a worktree or a submodule is outside the project.

    The project could name any folder, so one counts only if it lies above the project or points back to it.
    """
    top = find_top(root)
    if top is None or top == Path.home().resolve():
        return None
    own = git_folders(root)[0]
    if own == top / ".git" or any(above / ".git" / "modules" in own.parents for above in top.parents):
        return own
    points_back = top not in own.parents and _followed(own, _first_line(own / "gitdir")) == top / ".git"
    return own.parent.parent if points_back and own.parent.name == "worktrees" else None


def watch_for_programs(root: Path) -> Callable[[], list[str]]:
    """Call it before a command. What it returns then gives a warning for each program that the command planted."""
    before = _programs(root)
    return lambda: [
        f"Warning: that command set {name}. Git will run it outside the sandbox: check it first."
        for name, content in _programs(root).items()
        if before.get(name) != content
    ]


def _programs(root: Path) -> dict[str, str]:
    """The hooks, and the settings that name a program: what each is called, and what it holds."""
    found = {}
    for repository in {folder for main in git_folders(root) for folder in (main, *main.glob("modules/*"))}:
        hook_folders = [repository / "hooks"]
        for config in (repository / "config", repository / "config.worktree"):
            for name, value in _settings_that_run(read_small(config)):
                found[f"{name} = {value} in {config}"] = ""
                if name.lower() == "core.hookspath":
                    hook_folders.append(_followed(find_top(root) or root, value.strip('"')))
        for folder in hook_folders:
            with suppress(OSError):
                for hook in filter(lambda path: not path.suffix, folder.iterdir()):
                    found[f"the git hook {hook}"] = f"{os.access(hook, os.X_OK)} {read_small(hook)}"
    return found


def read_small(path: Path) -> str:
    """Empty unless it is a readable, ordinary file."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(_MAX_BYTES).decode("utf-8-sig", "surrogateescape")
    except OSError:
        pass
    return ""


def _first_line(path: Path) -> str:
    return read_small(path).partition("\n")[0].strip()


def _followed(folder: Path, path: str) -> Path:
    return Path(os.path.realpath(folder / path.partition("\0")[0]))


def _settings_that_run(config: str) -> list[tuple[str, str]]:
    section, settings = "", []
    for header, _, key, value in _SETTING.findall(config):
        section = header.lower().partition(".")[0] or section
        if key and (section in _SECTIONS_THAT_RUN or _KEYS_THAT_RUN.fullmatch(key.lower()) or value.startswith("!")):
            settings.append((f"{section}.{key}", value.strip()))
    return settings
