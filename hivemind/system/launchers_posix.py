"""Links in ~/.local/bin, and a block in the shell's start-up file if that folder is not on PATH."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Iterator, Sequence

from hivemind.errors import HivemindError
from hivemind.storage import write_atomic

_BEGIN, _END = "# >>> hivemind >>>", "# <<< hivemind <<<"
_SH_LINE = 'case ":$PATH:" in *":$HOME/.local/bin:"*) ;; *) export PATH="$HOME/.local/bin:$PATH" ;; esac'
_FISH_LINE = 'contains -- "$HOME/.local/bin" $PATH; or set -gx PATH "$HOME/.local/bin" $PATH'

# A login bash reads only the first of these that exists, so making an earlier one would hide the user's.
_BASH_LOGIN_FILES = (".bash_profile", ".bash_login", ".profile")


def add(launchers: Sequence[Path]) -> Iterator[str]:
    missing = [launcher for launcher in launchers if not _is_linked(launcher)]
    for link in filter(os.path.lexists, map(_link, missing)):
        what = f"a link to {os.readlink(link)}" if link.is_symlink() else "a file of its own"
        raise HivemindError(f"{link} is there already, as {what}. Nothing was changed: remove it, and run this again.")
    for launcher in launchers:
        if not os.access(launcher, os.X_OK):  # as after some ways of unpacking a zip
            launcher.chmod(launcher.stat().st_mode | 0o111)
            yield f"Made {launcher} executable."
    for launcher in missing:
        _bin().mkdir(parents=True, exist_ok=True)
        _link(launcher).symlink_to(launcher)
        yield f"Linked {_link(launcher)} to {launcher}."
    if _bin().resolve() not in (Path(folder).resolve() for folder in os.get_exec_path() if os.path.isabs(folder)):
        yield from _add_block()


def remove(launchers: Sequence[Path]) -> Iterator[str]:
    for launcher in filter(_is_linked, launchers):
        _link(launcher).unlink()
        yield f"Removed {_link(launcher)}."
    if any((_link(launcher).resolve().parent / "install.py").exists() for launcher in launchers):
        return  # another checkout is installed, and needs the block
    for path in filter(Path.is_file, [*_start_up_files().values(), *(Path.home() / n for n in _BASH_LOGIN_FILES)]):
        yield from _remove_block(path)


def _bin() -> Path:
    return Path.home() / ".local" / "bin"


def _link(launcher: Path) -> Path:
    return _bin() / launcher.name


def _is_linked(launcher: Path) -> bool:
    link = _link(launcher)
    return link.is_symlink() and os.path.realpath(link) == os.path.realpath(launcher)


def _start_up_files() -> dict[str, Path]:
    home = Path.home()
    return {
        "bash": home / ".bashrc",
        "zsh": Path(os.environ.get("ZDOTDIR") or home) / ".zshrc",
        "fish": Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config") / "fish" / "conf.d" / "hivemind.fish",
    }


def _start_up_file(shell: str) -> Path | None:
    if (shell, sys.platform) == ("bash", "darwin"):  # whose terminals start login shells
        files = [Path.home() / name for name in _BASH_LOGIN_FILES]
        return next((path for path in files if path.exists()), files[0])
    return _start_up_files().get(shell)


def _line(path: Path | None) -> str:
    return _FISH_LINE if path and path.suffix == ".fish" else _SH_LINE


def _block(path: Path) -> bytes:
    return f"{_BEGIN}\n{_line(path)}\n{_END}\n".encode()


def _add_block() -> Iterator[str]:
    """Only a file that was there before gets a line break ahead of the block, so removal can tell the two apart."""
    path = _start_up_file(os.path.basename(os.environ.get("SHELL", "")))
    if path and path.exists() and _BEGIN.encode() in path.read_bytes():
        return
    if path is None or (path.exists() and not os.access(path, os.W_OK)):
        yield f"{_bin()} is not on PATH. Add this line, or its like, to your shell's start-up file:\n  {_line(path)}"
        return
    write_atomic(path, (path.read_bytes() + b"\n" if path.exists() else b"") + _block(path))
    yield f"Added {_bin()} to PATH in {path}."


def _remove_block(path: Path) -> Iterator[str]:
    before, block, after = path.read_bytes().partition(_block(path))
    if not block:
        if _BEGIN.encode() in before:
            yield f"Left the hivemind block in {path}, because it has been edited."
        return
    if before or after:
        joins_two_lines = after and before.strip() and not before.endswith(b"\n\n")
        write_atomic(path, (before if joins_two_lines or not before.endswith(b"\n") else before[:-1]) + after)
    else:
        path.resolve().unlink()
    for folder in (_bin(), _bin().parent):  # they were not on PATH, so if empty they were made for the links
        with suppress(OSError):
            folder.rmdir()
    yield f"Took {_bin()} off PATH in {path}."
