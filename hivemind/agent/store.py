"""A project's session files. No save ever overwrites a conversation other than its own."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from hivemind.agent.session_file import Saved, read_session
from hivemind.errors import HivemindError
from hivemind.storage import PRIVATE, project_home, write_atomic
from hivemind.system.locks import try_lock

CURRENT = "session.json"
OFFERED_SECONDS = 24 * 3600

_IGNORE_ALL = b"*\n"


class Store:
    """Of several `hmc` in one folder, the first to save has `session.json`. The others save straight to an archive."""

    def __init__(self, root: Path) -> None:
        self._own = root / ".hivemind"
        self._spare = project_home(root) / "sessions"
        self.path: Path | None = None  # where this conversation is saved
        self._lock: int | None = None
        self._known: dict[Path, tuple[int, ...]] = {}  # the files that hold nothing but this conversation

    @property
    def folder(self) -> Path:
        """In the project, unless that would mean writing through a link or cannot be done."""
        own = self._own
        if not os.path.lexists(own):
            return own if os.access(own.parent, os.W_OK) else self._spare
        is_plain = own.is_dir() and own.resolve() == own.parent.resolve() / own.name
        return own if is_plain and os.access(own, os.W_OK) else self._spare

    @property
    def is_in_project(self) -> bool:
        return self.folder == self._own

    def latest(self) -> Saved | None:
        """The last session, if there is one. One that is unreadable is set aside, and the error says where."""
        path = self.folder / CURRENT
        try:
            return read_session(path)
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            with suppress(OSError):
                path = _moved(path, "unreadable")
            raise HivemindError(f"The last session cannot be resumed ({reason}). It is kept as {path}.") from None

    def archives(self) -> list[Saved]:
        """Every readable session but this one, newest first."""
        found = []
        for path in self.folder.glob("session*.json"):
            with suppress(OSError, ValueError):
                if not self._is_known(path):
                    found.append(read_session(path))
        return sorted(found, key=lambda saved: saved.time, reverse=True)

    def begin(self, origin: Saved | None = None) -> None:
        """Saves from now on are of another conversation: a new one, or one that goes on from `origin`."""
        self.path, self._known = None, {}
        with suppress(OSError):
            if origin and origin.path.lstat().st_mtime == origin.time:
                self._known[origin.path] = _signature(origin.path)

    def retire(self) -> None:
        """Archive this conversation, so that it is not offered again."""
        current = self.folder / CURRENT
        if self._is_known(current) and self._holds_lock():
            _moved(current, "session")
        self.begin()

    def save(self, data: bytes) -> None:
        folder = self.folder
        if self.path is None or self.path.parent != folder or not folder.exists():
            _prepare(folder)
            self.path = folder / CURRENT if self._holds_lock() else _unused(folder, "session")
        if os.path.lexists(self.path) and not self._is_known(self.path):
            _moved(self.path, "session")
        write_atomic(self.path, data, PRIVATE)
        for origin in self._known.keys() - {self.path, folder / CURRENT}:
            if self._is_known(origin):
                origin.unlink()
        self._known = {self.path: _signature(self.path)}

    def keep(self, data: bytes) -> None:
        """Keep the part of a conversation that is about to be dropped."""
        _prepare(self.folder)
        write_atomic(_unused(self.folder, "earlier"), data, PRIVATE)

    def _is_known(self, path: Path) -> bool:
        return path in self._known and os.path.lexists(path) and self._known[path] == _signature(path)

    def _holds_lock(self) -> bool:
        path = self.folder / "lock"
        if self._lock is None and not path.is_symlink():
            with suppress(OSError):  # a file system without locks
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT, PRIVATE)
                if try_lock(descriptor):
                    self._lock = descriptor
                else:
                    os.close(descriptor)
        return self._lock is not None


def _prepare(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if ignore.is_symlink():
        ignore.unlink()
    if not ignore.is_file() or ignore.read_bytes() != _IGNORE_ALL:
        write_atomic(ignore, _IGNORE_ALL)


def _signature(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _moved(path: Path, kind: str) -> Path:
    return path.rename(_unused(path.parent, kind))


def _unused(folder: Path, kind: str) -> Path:
    return folder / f"{kind}_{datetime.now():%Y%m%d_%H%M%S}_{os.urandom(3).hex()}.json"
