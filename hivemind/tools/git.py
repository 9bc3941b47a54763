"""What the tools need to know of a git repository, whose settings may have been written by a stranger."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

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


def find_git_folder(root: Path) -> Path | None:
    """Where commits go. For a subfolder, a worktree or a submodule, that is outside the project.

    The project could name any folder, so one counts only if it lies above the project or points back to it.
    """
    top = find_top(root)
    if top is None:
        return None
    marker = top / ".git"
    if marker.is_dir() and not marker.is_symlink():
        return marker if top == root or top != Path.home().resolve() else None
    named = read_small(marker).partition("gitdir:")[2].strip().partition("\0")[0]
    folder = Path(os.path.realpath(top / named))
    if folder.parent.name == "worktrees" and top not in folder.parents:
        back = read_small(folder / "gitdir").strip()
        return folder.parent.parent if back and os.path.realpath(folder / back) == str(marker) else None
    return folder if any(above / ".git" / "modules" in folder.parents for above in top.parents) else None


def programs_run_by_git(root: Path) -> dict[str, str]:
    """The hooks, and the settings that name a program: what each is called, and what it holds."""
    folder = find_git_folder(root)
    if folder is None:
        return {}
    found = {}
    for repository in (folder, *folder.glob("modules/*")):
        with suppress(OSError):
            for hook in (repository / "hooks").iterdir():
                if hook.suffix != ".sample":
                    found[f"the git hook {hook}"] = f"{os.access(hook, os.X_OK)} {read_small(hook)}"
        for config in (repository / "config", repository / "config.worktree"):
            for name, value in _settings_that_run(read_small(config)):
                found[f"{name} = {value} in {config}"] = ""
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


def _settings_that_run(config: str) -> list[tuple[str, str]]:
    section, settings = "", []
    for header, _, key, value in _SETTING.findall(config):
        section = header.lower().partition(".")[0] or section
        if key and (section in _SECTIONS_THAT_RUN or _KEYS_THAT_RUN.fullmatch(key.lower()) or value.startswith("!")):
            settings.append((f"{section}.{key}", value.strip()))
    return settings
