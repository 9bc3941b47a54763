"""The folder of the .bat files, as an entry of the user's `Path` in the registry.

Neither `setx` nor `os.environ` will do: the first cuts the value at 1,024 characters, and both expand its references.
"""

from __future__ import annotations

import ctypes
import ntpath
import sys
from pathlib import PurePath
from typing import Iterator, Sequence

from hivemind.errors import HivemindError

assert sys.platform == "win32"

import winreg  # noqa: E402

_EVERY_WINDOW, _SETTING_CHANGED, _UNLESS_HUNG = 0xFFFF, 0x001A, 0x0002


def add(launchers: Sequence[PurePath]) -> Iterator[str]:
    folder = str(launchers[0].parent)
    if ";" in folder or "%" in folder:
        raise HivemindError(f"{folder} cannot be on PATH, because its name has a ; or a %. Move it, and try again.")
    entries, kind = _read()
    if _plain(folder) not in map(_plain, entries):
        _write([*entries, folder], kind)
        yield f"Added {folder} to your PATH."


def remove(launchers: Sequence[PurePath]) -> Iterator[str]:
    """An entry that is spelled in another way is the user's own."""
    folder = str(launchers[0].parent)
    entries, kind = _read()
    if folder in entries:
        _write([entry for entry in entries if entry != folder], kind)
        yield f"Took {folder} off your PATH."


def _plain(entry: str) -> str:
    return ntpath.normcase(ntpath.normpath(ntpath.expandvars(entry.strip().strip('"'))))


def _read() -> tuple[list[str], int]:
    try:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
            value, kind = winreg.QueryValueEx(key, "Path")
    except FileNotFoundError:
        return [], winreg.REG_EXPAND_SZ
    return value.split(";") if value else [], kind


def _write(entries: Sequence[str], kind: int) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        if entries:
            winreg.SetValueEx(key, "Path", 0, kind, ";".join(entries))
        else:
            winreg.DeleteValue(key, "Path")
    # Explorer then reads the value again, and hands it to the terminals that it opens.
    ctypes.windll.user32.SendMessageTimeoutW(
        _EVERY_WINDOW, _SETTING_CHANGED, 0, "Environment", _UNLESS_HUNG, 5000, None
    )
