"""Fetching a library for an expert. It is a stranger's: nothing in it is run, and only its plain text is kept."""

from __future__ import annotations

import os
import re
import subprocess
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from hivemind.errors import HivemindError, UsageError
from hivemind.jobs.scratch import scratch_folder
from hivemind.storage import decode, is_binary
from hivemind.tools.secrets import holds_private_key, is_secret_name
from hivemind.tools.tree import walk

MAX_FILES, MAX_BYTES = 50_000, 200 << 20
MAX_FILE_BYTES = 1 << 20  # a larger one is data, or generated

_URL = re.compile(r"(https?|ssh|git|file)://[^-\s]\S*|\w[\w.-]*@\w[\w.-]*:\S+")
_REF = re.compile(r"\w[\w./+@-]*")
_GIT = ("git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.symlinks=false", "-c", "core.fsmonitor=false")
_GIT_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_NO_LAZY_FETCH": "1",
}


class Source(NamedTuple):
    place: str  # a URL, or an absolute path
    ref: str = ""  # a branch, a tag or a whole commit id

    @classmethod
    def parse(cls, text: str) -> Source:
        place, _, ref = (text, "", "") if os.path.isdir(os.path.expanduser(text)) else text.partition("#")
        if ref and not _REF.fullmatch(ref):
            raise UsageError(f'"{ref}" is not a branch, a tag or a commit.')
        if place and os.path.isdir(os.path.expanduser(place)):
            return cls(os.path.realpath(os.path.expanduser(place)), ref)
        if not _URL.fullmatch(place):
            raise UsageError(f'"{place}" is neither a folder nor a git URL, such as https://host/owner/library.git.')
        return cls(place, ref)

    @property
    def shown(self) -> str:
        return _without_password(self.place) + (self.ref and f"#{self.ref}")


def fetch(source: Source, target: Path) -> str:
    """Put the library's text files in the target. Returns the commit; for a plain folder, a digest of the files."""
    folder = Path(source.place)
    if folder.is_absolute() and not folder.is_dir():
        raise UsageError(f"The folder {folder} is no longer there.")
    if folder.is_absolute() and not os.path.lexists(folder / ".git") and not (folder / "objects" / "pack").is_dir():
        if source.ref:
            raise UsageError(f"{folder} is not a git repository, so it has no {source.ref}.")
        return _keep_text(folder, target)
    with scratch_folder() as scratch:
        clone, ref = scratch / "clone", source.ref or "HEAD"
        clone.mkdir()
        _git(clone, "init", "--quiet", "--template=")
        _git(clone, "fetch", "--quiet", "--depth=1", "--no-recurse-submodules", "--", source.place, ref)
        _git(clone, "checkout", "--quiet", "--no-recurse-submodules", "FETCH_HEAD")
        _keep_text(clone, target)
        return _git(clone, "rev-parse", "HEAD")


def _keep_text(root: Path, target: Path) -> str:
    names: list[str] = []
    for folder, files in walk(root):
        names += [folder + name for name in files if target.parent not in (root / folder / name).parents]
        if len(names) > MAX_FILES:
            raise UsageError(f"The library has over {MAX_FILES:,} files. Name a folder of it instead.")
    digest, size = sha256(), 0
    for name in sorted(names):
        path = root / name
        if path.is_symlink() or is_secret_name(name) or not name.isprintable() or path.stat().st_size > MAX_FILE_BYTES:
            continue
        data = path.read_bytes()
        text = decode(data)
        if is_binary(text) or holds_private_key(text) or path.name == ".gitignore":
            continue
        size += len(data)
        if size > MAX_BYTES:
            raise UsageError(f"The library has over {MAX_BYTES >> 20} MiB of text. Name a folder of it instead.")
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(data)
        digest.update(os.fsencode(name) + b"\0" + sha256(data).digest())
    if not size:
        raise UsageError("The library has no text files.")
    return digest.hexdigest()


def _git(folder: Path, *arguments: str) -> str:
    """It keeps the terminal, on which git may ask for the user's password."""
    # From within a hook of the user's, these would point git at that repository.
    inherited = {name: value for name, value in os.environ.items() if not re.match("GIT_(DIR|WORK_TREE|INDEX)", name)}
    try:
        run = subprocess.run(
            [*_GIT, "-C", str(folder), *arguments],
            env={**inherited, **_GIT_ENVIRONMENT},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise HivemindError("git is not installed. Install it, or name a plain folder.") from None
    if run.returncode:
        reason = next(filter(None, decode(run.stderr).split("\n")), "")
        raise HivemindError(f"git could not {arguments[0]} the library: {_without_password(reason)}")
    return decode(run.stdout).strip()


def _without_password(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)
