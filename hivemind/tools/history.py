"""Every change to a file goes through here, so that it can be shown and taken back, prompt by prompt.

A prompt is a folder. For each file that it changed there is `N.json`, and `N.bytes` if the file existed.
Both are on disk before the file is touched, so a crash at any moment leaves a change that can be undone.
"""

from __future__ import annotations

import json
import os
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, Sequence

from hivemind.errors import HivemindError
from hivemind.storage import PRIVATE, home, project_home, write_atomic
from hivemind.tools.table import ToolError
from hivemind.tools.workspace import Workspace

MAX_PROMPTS, MAX_BYTES = 200, 100_000_000  # of one project
_SHARES = 5  # all projects together keep this many times as much

_OUT_OF_REACH = "?"  # in place of a digest


class Undone(NamedTuple):
    restored: Sequence[str]
    refused: Sequence[str]  # changed by someone else since, and so left alone

    @property
    def text(self) -> str:
        """For the user."""
        lines = [f"Put back {', '.join(self.restored)}. What commands did is not undone."] if self.restored else []
        if self.refused:
            lines.append(f"Left {', '.join(self.refused)} alone: changed since. Undo again to go further back.")
        return "\n".join(lines)


class _Change(NamedTuple):
    name: str
    before: str | None  # a digest; None stands for no file
    written: Sequence[str | None]  # the last two digests, since a crash may come before the second reaches the file
    mode: int | None
    new_folders: int  # how many were made for it
    refused: bool = False  # the user has been told that it cannot be undone
    sets_mode: bool = False


class History:
    def __init__(self, workspace: Workspace, folder: Path | None = None) -> None:
        self.lock = threading.RLock()  # held from reading a file to writing it, so that parallel edits all land
        self._workspace, self._elsewhere = workspace, folder
        self._prompts: list[Path] = []  # those of this run
        self._is_new_prompt = True
        self._numbers = count()
        self._open: dict[str, tuple[Path, _Change]] = {}  # the latest change to each file in this prompt

    def begin_prompt(self) -> None:
        """The changes from here on are undone together."""
        with self.lock:
            self._is_new_prompt, self._open = True, {}

    def change(self, real: Path, before: bytes | None, after: bytes | None, executable: bool | None = None) -> None:
        """Give a file these bytes, if it still holds those. None stands for no file."""
        name = self._workspace.name(real)
        with self.lock:
            if self._digest_of(name) != _digest(before):
                raise ToolError(f"{name} was changed by someone else meanwhile, so nothing was written. Read it again.")
            record, change = self._remember(real, before, _digest(after), executable is not None)
            _put(real, after)
            if after is not None and executable is not None:
                set_executable(real, executable)
            if not self._open and not self._elsewhere:
                self._make_room()
            self._open[name] = record, change

    def take_back(self) -> Undone:
        """Undo the prompt in hand, and never an earlier one or another run's."""
        with self.lock:
            undone = Undone([], []) if self._is_new_prompt else self._undo(self._prompts[-1])
            self.begin_prompt()
            return undone

    def undo(self) -> Undone:
        """Take back the latest prompt's changes. Raises if there are none."""
        with self.lock:
            self.begin_prompt()
            for prompt in reversed(self._saved_prompts()):
                undone = self._undo(prompt)
                if undone.restored or undone.refused:
                    return undone
        raise HivemindError("There is nothing to undo.")

    def diff(self) -> str:
        """How the files changed in this run now differ from what they were. Before any change, the latest prompt's."""
        from hivemind.tools.diff import unified_diff

        saved = self._saved_prompts()
        first: dict[str, bytes | None] = {}
        for prompt in [prompt for prompt in saved if prompt in self._prompts] or saved[-1:]:
            for record, change in _changes(prompt):
                with suppress(OSError):
                    first.setdefault(change.name, _saved_bytes(record, change))
        diffs = []
        for name, before in first.items():
            with suppress(OSError, ToolError):
                diffs.append(unified_diff(name, before, self._workspace.read_bytes(self._workspace.resolve(name))))
        return "".join(diffs)

    @property
    def _folder(self) -> Path:
        return self._elsewhere or project_home(self._workspace.root) / "undo"

    def _saved_prompts(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*"))

    def _digest_of(self, name: str) -> str | None:
        real = self._workspace.root / name
        with suppress(ToolError, OSError):
            if self._workspace.resolve_for_writing(name) == real:  # no link has been put on the way since
                return _digest(self._workspace.read_bytes(real))
        return _OUT_OF_REACH

    def _remember(self, real: Path, before: bytes | None, after: str | None, sets_mode: bool) -> tuple[Path, _Change]:
        if self._is_new_prompt or not self._prompts[-1].exists():  # another run may have undone it
            prompt = self._folder / f"{time.time_ns():020}-{os.getpid()}-{len(self._prompts):06}"
            prompt.mkdir(0o700, parents=True)
            self._prompts.append(prompt)
            self._is_new_prompt, self._open = False, {}
        name, digest = self._workspace.name(real), _digest(before)
        record, change = self._open.get(name, (None, None))
        if record and change and change.written[-1] == digest and record.exists():
            change = change._replace(written=(digest, after), sets_mode=sets_mode or change.sets_mode)
        else:
            record = self._prompts[-1] / f"{next(self._numbers):06}.json"
            mode = None if before is None else _mode(real)
            new_folders = sum(not folder.exists() for folder in real.parents)
            change = _Change(name, digest, (after,), mode, new_folders, sets_mode=sets_mode)
            if before is not None:
                write_atomic(record.with_suffix(".bytes"), before, PRIVATE)
        _save(record, change)
        return record, change

    def _make_room(self) -> None:
        """The bound on all projects, which clears away those that are gone, is slower: it is applied once a run."""
        self._prune(self._saved_prompts(), 1)
        if len(self._prompts) == 1:
            self._prune(sorted(home().glob("projects/*/undo/[0-9]*"), key=lambda prompt: prompt.name), _SHARES)

    def _prune(self, prompts: list[Path], shares: int) -> None:
        """The oldest go first. The prompt in hand stays, however big it is."""
        from shutil import rmtree

        size = 0
        for age, prompt in enumerate(reversed(prompts)):
            with suppress(OSError):  # another run may be pruning too
                size += sum(entry.stat().st_size for entry in os.scandir(prompt))
            if (age >= shares * MAX_PROMPTS or size > shares * MAX_BYTES) and prompt != self._prompts[-1]:
                rmtree(prompt, ignore_errors=True)

    def _undo(self, prompt: Path) -> Undone:
        restored, refused = set(), set()
        for record, change in reversed(_changes(prompt)):
            try:
                if self._restore(record, change):
                    restored.add(change.name)
            except ToolError:
                if not change.refused:
                    refused.add(change.name)
                    _save(record, change._replace(refused=True))
            except OSError as error:
                raise HivemindError(f"Cannot put back {change.name}: {error.strerror}.") from None
            else:
                record.unlink(missing_ok=True)
                record.with_suffix(".bytes").unlink(missing_ok=True)
        with suppress(OSError):
            prompt.rmdir()
        return Undone(sorted(restored), sorted(refused))

    def _restore(self, record: Path, change: _Change) -> bool:
        """False if the file is as it was already."""
        real = self._workspace.root / change.name
        now = self._digest_of(change.name)
        if now == change.before and not (now and change.sets_mode and _mode(real) != change.mode):
            return False
        if now != change.before and now not in change.written:
            raise ToolError(f"{change.name} was changed since.")
        _put(real, _saved_bytes(record, change), change.mode if now is None else None)
        if change.sets_mode and change.mode:
            real.chmod(change.mode)
        with suppress(OSError):  # a folder that is not empty stays
            for folder in list(real.parents)[: change.new_folders]:
                folder.rmdir()
        return True


def set_executable(path: Path, executable: bool) -> None:
    """For whoever may read it."""
    mode = _mode(path)
    path.chmod(mode | (mode & 0o444) >> 2 if executable else mode & ~0o111)


def _mode(path: Path) -> int:
    return path.stat().st_mode & 0o7777


def _changes(prompt: Path) -> list[tuple[Path, _Change]]:
    changes = []
    for record in sorted(prompt.glob("*.json")):
        with suppress(OSError, ValueError, TypeError):  # one damaged record must not block the rest
            changes.append((record, _Change(**json.loads(record.read_bytes()))))
    return changes


def _save(record: Path, change: _Change) -> None:
    write_atomic(record, json.dumps(change._asdict()).encode(), PRIVATE)


def _saved_bytes(record: Path, change: _Change) -> bytes | None:
    return None if change.before is None else record.with_suffix(".bytes").read_bytes()


def _put(real: Path, data: bytes | None, mode: int | None = None) -> None:
    if data is None:
        real.unlink(missing_ok=True)
    else:
        write_atomic(real, data, mode)


def _digest(data: bytes | None) -> str | None:
    from hashlib import sha256

    return None if data is None else sha256(data).hexdigest()
