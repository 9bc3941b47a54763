"""Walking the project's files, folder by folder and shallowest first, so that a reader can stop at any point."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections import deque
from pathlib import Path
from typing import Callable, Iterator

from hivemind.tools.git import find_top
from hivemind.tools.ignore import as_folder, ignored, repository_rules, rules_above, rules_in
from hivemind.tools.secrets import is_secret_name
from hivemind.tools.workspace import PROTECTED


def walk(root: Path, start: Path | None = None, depth: float = float("inf")) -> Iterator[tuple[str, list[str]]]:
    """Each folder, relative to `root` and with a final slash, and the files in it that git does not ignore.

    Folders at `depth` below the start are named but not read. No link to a folder is followed.
    """
    start, top, prefix = start or root, find_top(root), as_folder(root)
    waiting = deque([(as_folder(start), rules_above(start, root, top), 0)])
    left_out: list[str] = []
    tracked = None
    while waiting:
        folder, rules, level = waiting.popleft()
        files, folders = _entries(folder, prefix) if level < depth else ([], [])
        if level and (".git" in folders or ".git" in files):
            rules = repository_rules(Path(folder))
        if ".gitignore" in files:
            rules = rules + rules_in(folder)
        for names, are_folders in ((files, False), (folders, True)):
            dropped = ignored(rules, folder, names, are_folders)
            left_out += (folder[len(prefix) :] + name for name in dropped)
            dropped.update(name for name in PROTECTED if name in names)
            if dropped:
                names[:] = [name for name in names if name not in dropped]
        if top and left_out and not tracked:
            tracked = _ask_for_tracked(root)  # git works while the walk goes on
        waiting.extend((f"{folder}{name}/", rules, level + 1) for name in sorted(folders))
        yield folder[len(prefix) :], files
    for path in _among(tracked().split(b"\0")[:-1], left_out) if tracked else ():
        if _is_safe(prefix + path, prefix):
            folder, slash, name = path.rpartition("/")
            yield folder + slash, [name]


def _entries(folder: str, prefix: str) -> tuple[list[str], list[str]]:
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
    except OSError:
        return [], []
    files, folders = [], []
    for entry in entries:
        if entry.is_file(follow_symlinks=False):
            files.append(entry.name)
        elif entry.is_dir(follow_symlinks=False):
            if not _is_junction(entry):
                folders.append(entry.name)
        elif _is_safe(entry.path, prefix):
            files.append(entry.name)
    return files, folders


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """A link of Windows that passes for a folder."""
    return hasattr(os.stat_result, "st_reparse_tag") and os.path.realpath(entry) != os.path.abspath(entry)


def _is_safe(path: str, prefix: str) -> bool:
    """Whether a path that may pass through links ends at an ordinary file of the project that is no secret."""
    real = Path(os.path.realpath(path)).as_posix()
    return real.startswith(prefix) and os.path.isfile(real) and not is_secret_name(real[len(prefix) :])


def _ask_for_tracked(root: Path) -> Callable[[], bytes]:
    """Git ignores no file that was added to it by force, and only git can tell which those are."""
    from hivemind.system.processes import quick_output

    # Left alone, git would start the monitor or the transport that the project's config names.
    env = {**os.environ, "GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
    return quick_output(["git", "-c", "core.fsmonitor=false", "ls-files", "-z"], root, env)


def _among(tracked: list[bytes], paths: list[str]) -> Iterator[str]:
    """The tracked files, which are in order, that are one of these paths or lie below one."""
    for path in map(os.fsencode, sorted(paths)):
        for first, past in ((path, path + b"\0"), (path + b"/", path + b"0")):  # it, then all below it: 0 follows /
            yield from map(os.fsdecode, tracked[bisect_left(tracked, first) : bisect_left(tracked, past)])
