"""Where a confined command may write."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Sequence

from hivemind.tools.git import vouched_git_folder

_TEMPORARY = ("/tmp", "/var/tmp", "$TMPDIR")

# Downloads and build products only: never a folder on PATH, nor one that holds a tool's settings.
_CACHES = (
    *("~/.cache", "$XDG_CACHE_HOME", "~/Library/Caches", "~/.ccache"),
    *("~/.npm", "~/.yarn/berry", "~/.local/share/pnpm/store", "~/Library/pnpm/store", "~/.bun/install/cache"),
    *("~/go/pkg", "$GOMODCACHE", "$GOCACHE", "$PIP_CACHE_DIR", "$UV_CACHE_DIR", "$CARGO_TARGET_DIR"),
    *("~/.m2/repository", "~/.m2/wrapper", "~/.nuget/packages", "~/.ivy2/cache"),
    *(f"~/.gradle/{name}" for name in ("caches", "daemon", "native", "wrapper", "workers", "notifications", ".tmp")),
)
_CARGO_CACHES = ("registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache")


def writable_places(root: Path, configured: Sequence[str]) -> list[Path]:
    cargo = os.environ.get("CARGO_HOME") or "~/.cargo"
    _make_caches(cargo)
    usual = (*_TEMPORARY, *_CACHES, *(f"{cargo}/{name}" for name in _CARGO_CACHES))
    # An unset or empty variable leaves no absolute path.
    places = [Path(path) for path in map(_expanded, usual) if os.path.isabs(path)]
    places += [root, *(root / _expanded(path) for path in configured), *filter(None, [vouched_git_folder(root)])]
    return [Path(os.path.realpath(place)) for place in places]


def _make_caches(cargo: str) -> None:
    """A confined tool could not make its own cache on first use, since it may not write in the folder above."""
    from shutil import which

    wanted = {"sh": ["~/.cache"], "npm": ["~/.npm"], "go": ["~/go/pkg"], "cargo": [f"{cargo}/registry", f"{cargo}/git"]}
    for program, folders in wanted.items():
        for folder in folders if which(program) else ():
            with suppress(OSError):
                os.makedirs(_expanded(folder), exist_ok=True)


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
