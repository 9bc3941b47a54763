"""Where Hivemind keeps its files, and how it reads and writes any file."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o600


def home() -> Path:
    return Path(os.path.expanduser(os.environ.get("HIVEMIND_HOME") or "~/.hivemind"))


def project_home(root: Path) -> Path:
    """The folder for what is kept about a project but must not be trusted to it. Not created here."""
    from hashlib import sha256

    root = root.resolve()
    return home() / "projects" / f"{root.name[:40]}-{sha256(os.fsencode(root)).hexdigest()[:12]}"


def decode(data: bytes, errors: str = "replace") -> str:
    """Text as people save it: UTF-8, or UTF-8, -16 or -32 with a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def is_binary(text: str) -> bool:
    """Bytes that open with a zero decode as UTF-16, and then show as a control character in place of the NUL."""
    return "\0" in text or "" < text[:1] < "\a"


def write_atomic(path: Path, data: bytes, mode: int | None = None) -> None:
    """Leave the old file or the new one, whatever happens. Makes folders, and writes through a link.

    Without `mode`, an existing file keeps its mode and owner.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if mode is None and path.exists() else None
    mode = old.st_mode & 0o7777 if old else mode
    beside = path.with_name(f".hivemind-{os.urandom(6).hex()}.tmp")
    try:
        with open(beside, "xb", opener=lambda name, flags: os.open(name, flags, PRIVATE if mode else 0o666)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old and hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(beside, old.st_uid, old.st_gid)
        if mode:
            beside.chmod(mode)
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)
