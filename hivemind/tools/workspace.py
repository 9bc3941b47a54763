"""The project's folder, and the one place that decides which paths a tool may touch."""

from __future__ import annotations

import os
import stat
import time
from itertools import islice
from pathlib import Path
from typing import Iterator

from hivemind.storage import home
from hivemind.tools.document import Document
from hivemind.tools.git import git_folders
from hivemind.tools.secrets import holds_private_key, is_secret_name
from hivemind.tools.table import ToolError

MAX_FILE_BYTES = 50_000_000
PROTECTED = frozenset((".git", ".hivemind"))

# Other spellings of those folders: Windows has short names, and macOS ignores these characters in a name.
_SHORT_NAMES = frozenset(("git~1", "hivemi~1"))
_IGNORED_CHARACTERS = dict.fromkeys((*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070), 0xFEFF))


class Workspace:
    """Every refusal is a `ToolError`."""

    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))

    def resolve(self, path: str, skills: bool = False) -> Path:
        """The real file behind a path, which need not exist but must be in the project (or the user's skills)."""
        try:
            real = Path(os.fsdecode(os.path.realpath(os.fsencode(self._joined(path)))))  # not every text is a name
            looped = any(map(os.path.islink, (real, *real.parents)))  # realpath gives up at a loop of links
        except ValueError:
            looped = True
        if looped or "\0" in path:
            raise ToolError(f"{path!r} is not a usable path.")
        if is_within(real, self.root) or (skills and _is_skill(real)):
            return real
        raise ToolError(f"{path} is outside the project. Use a path relative to the project's folder.")

    def resolve_for_writing(self, path: str) -> Path:
        real = self.resolve(path)
        parts = (*real.relative_to(self.root).parts, *Path(self.name(self._joined(path))).parts)
        # Either folder may itself be a link to one with an ordinary name.
        guarded = (*git_folders(self.root), self.root / ".hivemind", home())
        folders = (folder for folder in map(Path, map(os.path.realpath, guarded)) if is_within(folder, self.root))
        if any(map(_is_protected, parts)) or any(is_within(real, folder) for folder in folders):
            raise ToolError(f"{path} is protected: files in .git and .hivemind cannot be written.")
        return real

    def name(self, real: Path) -> str:
        """As the model and the user are shown it."""
        return (real.relative_to(self.root) if is_within(real, self.root) else real).as_posix()

    def is_secret(self, path: str, text: str = "") -> bool:
        """By the name that was given, by the name of the file behind it, or by its text."""
        names = (self._joined(path), Path(os.path.realpath(self._joined(path))))
        return any(is_secret_name(self.name(name)) for name in names) or holds_private_key(text)

    def read_bytes(self, real: Path) -> bytes | None:
        """None if there is no such file."""
        try:
            status = real.stat()
        except FileNotFoundError:
            return None
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{self.name(real)} is a folder, not a file. list_files shows what is in it.")
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
            raise ToolError(f"{self.name(real)} is not an ordinary file.")
        if status.st_size > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES // 10**6} MB"
            raise ToolError(f"{self.name(real)} is over {limit}. Use a command, such as head, tail or grep.")
        return real.read_bytes()

    def open(self, real: Path) -> Document:
        data = self.read_bytes(real)
        if data is None:
            raise self.not_found(real)
        return Document(data, self.name(real))

    def read_text(self, path: str) -> str:
        """A file for a prompt that nobody confirms: it must be in the project, be text, and be no secret."""
        try:
            text = self.open(self.resolve(path)).shown
        except OSError as error:
            raise ToolError(f"Cannot read {path}: {error.strerror}.") from None
        if self.is_secret(path, text):
            raise ToolError(f"{path} may hold secrets, so it was not read.")
        return text

    def files(self, seconds: float = 0.05, limit: int = 20_000) -> list[str]:
        """The project's files, shallowest first, less secrets and what git ignores: those found within the bounds."""
        return list(islice((name for name in self._walk(seconds) if not is_secret_name(name)), limit))

    def not_found(self, real: Path) -> ToolError:
        from hivemind.tools.nearest import nearest_paths

        near = nearest_paths(self.name(real), self.files(seconds=0.5, limit=100_000))
        advice = f"Did you mean {' or '.join(near)}?" if near else "list_files shows what there is."
        return ToolError(f"{self.name(real)} does not exist. {advice}")

    def _walk(self, seconds: float) -> Iterator[str]:
        from hivemind.tools.tree import walk

        # The budget is of work, so that a busy computer finds the same files. The clock is for a slow disk.
        budget, deadline = time.thread_time() + seconds, time.monotonic() + seconds + 1
        for folder, names in walk(self.root):
            yield from (folder + name for name in names)
            if time.thread_time() > budget or time.monotonic() > deadline:
                return

    def _joined(self, path: str) -> Path:
        return self.root / os.path.expanduser(path)


def is_within(path: Path, folder: Path) -> bool:
    return path == folder or folder in path.parents


def _is_skill(real: Path) -> bool:
    """A skill's folder may be a link to where the user keeps it."""
    skills = home() / "skills"
    return any(is_within(real, Path(os.path.realpath(folder))) for folder in (skills, *skills.glob("*")))


def _is_protected(part: str) -> bool:
    name = part.translate(_IGNORED_CHARACTERS).casefold().partition(":")[0].rstrip(". ")
    return name in PROTECTED or name in _SHORT_NAMES
