"""Locks on single bytes of a file. The system drops them when their process ends, however it ends.

They exclude other processes only. On POSIX, closing any descriptor of the file drops all of this process's locks on it.
"""

from __future__ import annotations

import os
import sys

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, byte: int, locked: bool) -> None:
        os.lseek(descriptor, byte, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set(descriptor: int, byte: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte, os.SEEK_SET)


def try_lock(descriptor: int, byte: int = 0) -> bool:
    """False if another process holds the byte."""
    try:
        _set(descriptor, byte, locked=True)
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock(descriptor: int, byte: int = 0) -> None:
    _set(descriptor, byte, locked=False)
