"""Copies of a project as it stands, and what has been changed in one. No git command is run, and none is needed."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hivemind.errors import UsageError
from hivemind.jobs import redirect
from hivemind.jobs.changes import Change
from hivemind.storage import write_atomic
from hivemind.system.links import make_link
from hivemind.tools.history import set_executable
from hivemind.tools.secrets import is_secret_name
from hivemind.tools.tree import walk
from hivemind.tools.workspace import PROTECTED, Workspace, is_within

MAX_FILES, MAX_BYTES = 100_000, 1 << 30

# Of what git ignores, these are made again by whatever needs them, and may name the project's own files.
_CACHE = re.compile(r"__pycache__|\.(\w+[_-])?cache|\.vite(-temp)?|\.hypothesis|\.tox|\.nox|\.turbo|\.gradle")
# These are written to by a build, so a link will not do: they are copied if small, and else left to be built again.
_OUTPUT = re.compile(r"_?build.*|dist|out|target|obj|\.next|coverage|htmlcov|logs?|te?mp|.*\.egg-info")
_SMALL_FILES, _SMALL_BYTES = 2000, 20 << 20
_NOT_FOR_A_COPY = shutil.ignore_patterns("objects", "hooks", "logs", "worktrees", "modules", "lfs", "*.lock", "*.ipc")


class Snapshot:
    """The project at one moment. It is never worked in: attempts copy it, and are compared with it."""

    def __init__(self, project: Path, folder: Path) -> None:
        self.project, self.root = project, folder / "snapshot"
        self.files: set[str] = set()  # those that git does not ignore
        self.ignored: set[str] = set()
        listing: dict[str, list[str]] = {}
        size = 0
        for parent, names in walk(project):
            if not is_within(project / parent, folder):
                listing.setdefault(parent, []).extend(names)
                self.files.update(parent + name for name in names if not (project / parent / name).is_symlink())
                size += sum((project / parent / name).lstat().st_size for name in names)
            if len(self.files) > MAX_FILES or size > MAX_BYTES:
                limit = f"{MAX_FILES:,} files or {MAX_BYTES >> 30} GiB"
                raise UsageError(f"The project is too large to copy: over {limit}, not counting what git ignores.")
        self._links: dict[str, Path] = {}
        # A file that was added by force may lie in a folder that is otherwise ignored.
        self._folders = {above.as_posix() for parent in listing for above in Path(parent, "x").parents}
        for parent in sorted(self._folders):
            (self.root / parent).mkdir(parents=True, exist_ok=True)
            with suppress(PermissionError):
                for path in (project / parent).iterdir():
                    with suppress(PermissionError, FileNotFoundError):  # one such file must not cost the rest
                        self._take(path)
        self._take_repository()

    def copy_to(self, root: Path) -> None:
        shutil.copytree(self.root, root, symlinks=True)
        for name, target in self._links.items():
            # A link within the project, as to a package of a workspace, must lead to the copy's code.
            is_inner = is_within(target, self.project) and not self._is_linked(target)
            way = os.path.relpath(target, (self.project / name).parent) if is_inner else target
            make_link(root / name, Path(way), target.is_dir())

    def is_ignored(self, name: str) -> bool:
        paths = [Path(name), *Path(name).parents]
        return any(path.as_posix() in self.ignored or _CACHE.fullmatch(path.name) for path in paths)

    def _is_linked(self, target: Path) -> bool:
        return any(self._links.get(self._name(path)) == path for path in (target, *target.parents))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.project).as_posix() if is_within(path, self.project) else ""

    def _take(self, path: Path) -> None:
        name = self._name(path)
        if path.name in PROTECTED or path == self.root.parent or name in self._folders:
            return
        if name in self.files:
            shutil.copy2(path, self.root / name)
            return
        self.ignored.add(name)
        if path.is_symlink() or is_secret_name(name):
            self._link(path)
        elif path.is_file() and path.stat().st_size <= _SMALL_BYTES:
            shutil.copy2(path, self.root / name)
        elif not path.is_dir():
            self._link(path)
        elif _OUTPUT.fullmatch(path.name):
            if _is_small(path):
                with suppress(shutil.Error):  # all but the sockets and the like has been copied
                    shutil.copytree(path, self.root / name, symlinks=True)
        elif not _CACHE.fullmatch(path.name):
            self._link_contents(path)

    def _link_contents(self, folder: Path) -> None:
        """A folder of links, so that what a command adds to it stays in the copy."""
        (self.root / self._name(folder)).mkdir()
        for path in folder.iterdir():
            if path.name.startswith("@") and path.is_dir() and not path.is_symlink():  # a scope of npm
                self._link_contents(path)
            elif not _CACHE.fullmatch(path.name):
                self._link(path)

    def _link(self, path: Path) -> None:
        self._links[self._name(path)] = Path(os.path.realpath(path))

    def _take_repository(self) -> None:
        """An index and branches of its own, which borrow the project's objects."""
        source, target = self.project / ".git", self.root / ".git"
        if (source / "objects").is_dir():
            with suppress(shutil.Error):
                shutil.copytree(
                    source, target, ignore=lambda at, names: _NOT_FOR_A_COPY(at, names * (at == str(source)))
                )
            (target / "objects" / "info").mkdir(parents=True)
            (target / "objects" / "info" / "alternates").write_bytes(os.fsencode(source / "objects") + b"\n")


class Copy:
    def __init__(self, snapshot: Snapshot, folder: Path) -> None:
        self.root, self._snapshot, self._hook = folder / snapshot.project.name, snapshot, folder / ".python"
        snapshot.copy_to(self.root)
        self._hook.mkdir()
        shutil.copyfile(redirect.__file__, self._hook / "sitecustomize.py")

    @property
    def environment(self) -> dict[str, str]:
        """What makes a command find the copy's code, where it would find the project's."""
        folders = str(self._snapshot.project), str(self.root)
        paths = {name: value.split(os.pathsep) for name, value in os.environ.items() if name.endswith("PATH")}
        paths = {name: [redirect.moved(path, *folders) for path in paths[name]] for name in paths}
        paths["PYTHONPATH"] = [str(self._hook), *filter(None, paths.get("PYTHONPATH", ()))]
        joined = {name: os.pathsep.join(paths[name]) for name in paths}
        # Left alone, `uv run` would install the copy into the environment that it shares with the project.
        return {**joined, "UV_NO_SYNC": "1", redirect.PROJECT: folders[0], redirect.COPY: folders[1]}

    def localised(self, command: str) -> str:
        project = re.escape(str(self._snapshot.project))
        return re.sub(rf"(?<![\w./-]){project}(?![\w.-])", lambda _: str(self.root), command)

    def changes(self) -> list[Change]:
        return [it for it in map(self._change, self._touched()) if it.before != it.after or it.flips_mode]

    def restore(self, changes: list[Change]) -> None:
        """Take back whatever has been done since these were the changes."""
        wanted = {change.name: (change.after, change.is_executable) for change in changes}
        for name in {*wanted, *self._touched()}:
            data, executable = wanted.get(name) or _state(self._snapshot.root, name)
            path = self.root / name
            with suppress(OSError):
                if os.path.realpath(path) != str(path):  # a link may lead out of the copy
                    continue
                if data is None:
                    path.unlink()
                elif _state(self.root, name) != (data, executable):  # a new time would cost a build its cache
                    write_atomic(path, data)
                    set_executable(path, executable)

    def _touched(self) -> list[str]:
        snapshot = self._snapshot
        present = {parent + name for parent, names in walk(self.root) for name in names}
        names = snapshot.files | {name for name in present - snapshot.files if not snapshot.is_ignored(name)}
        return sorted(name for name in names if _signature(snapshot.root / name) != _signature(self.root / name))

    def _change(self, name: str) -> Change:
        (before, was_executable), (after, is_executable) = _state(self._snapshot.root, name), _state(self.root, name)
        return Change(name, before, after, was_executable, is_executable)


def _state(root: Path, name: str) -> tuple[bytes | None, bool]:
    """A file's bytes, and whether it is executable."""
    signature = _signature(root / name)
    return (Workspace(root).read_bytes(root / name), signature[0]) if signature else (None, False)


def _signature(path: Path) -> tuple[bool, int, int] | None:
    """Whether it is executable, its size and its time. None unless it is an ordinary file, reached by no link."""
    if os.path.realpath(path) != str(path) or not path.is_file():
        return None
    status = path.stat()
    return bool(status.st_mode & 0o100), status.st_size, status.st_mtime_ns


def _is_small(folder: Path) -> bool:
    paths = list(islice(folder.rglob("*"), _SMALL_FILES + 1))
    return len(paths) <= _SMALL_FILES and sum(path.lstat().st_size for path in paths) <= _SMALL_BYTES
