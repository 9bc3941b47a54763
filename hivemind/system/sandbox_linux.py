"""Landlock, by its system calls: see landlock(7).

A restriction binds the calling thread and what it starts. So a thread restricts itself, starts the command and ends.
That needs neither a launcher process nor `preexec_fn`, which is unsafe beside other threads.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import weakref
from functools import lru_cache
from glob import glob
from typing import Callable, Sequence, TypeVar

from hivemind.errors import HivemindError

assert sys.platform == "linux"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

_WRITE_FILE, _REFER, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_MAKE_DEVICE = 1 << 6 | 1 << 11  # never granted: root could reach a disk through a new device file
_WRITES_BY_VERSION = {1: _WRITE_FILE | _REMOVE_AND_MAKE, 2: _REFER, 3: _TRUNCATE}
_CONNECT_TCP, _NETWORK_VERSION = 1 << 1, 4

_DEVICES = ("null", "zero", "full", "*random", "tty", "ptmx", "pts", "shm", "dri", "kfd", "dxg", "nvidia*")

_libc = ctypes.CDLL(None, use_errno=True)
Started = TypeVar("Started")


@lru_cache(maxsize=None)
def landlock_version() -> int:
    """0 if the kernel lacks it or has it switched off."""
    try:
        return _call(_libc.syscall, _CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


class Landlock:
    def __init__(self, writable: Sequence[os.PathLike[str]], network: bool) -> None:
        version = landlock_version()
        if not network and version < _NETWORK_VERSION:
            raise HivemindError('"commands.network" is false, and only Linux 6.7 or later can enforce that.')
        writes = sum(rights for since, rights in _WRITES_BY_VERSION.items() if since <= version)
        handled = struct.pack("=QQ", writes, 0 if network else _CONNECT_TCP)
        self._ruleset = _call(_libc.syscall, _CREATE_RULESET, handled, len(handled), 0)
        weakref.finalize(self, os.close, self._ruleset)
        for path in (*map(os.fspath, writable), *(path for name in _DEVICES for path in glob(f"/dev/{name}"))):
            self._allow(path, writes & (~_MAKE_DEVICE if os.path.isdir(path) else _WRITE_FILE | _TRUNCATE))

    def start(self, command: Sequence[str], popen: Callable[[Sequence[str]], Started]) -> Started:
        from concurrent.futures import ThreadPoolExecutor

        def confined() -> Started:
            _call(_libc.prctl, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _call(_libc.syscall, _RESTRICT_SELF, self._ruleset, 0)
            return popen(command)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(confined).result()

    def _allow(self, path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            return  # a cache that this user does not have
        try:
            _call(_libc.syscall, _ADD_RULE, self._ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


def _call(function: Callable[..., int], *arguments: int | bytes) -> int:
    result = function(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"the sandbox could not be set up: {os.strerror(ctypes.get_errno())}")
    return result
