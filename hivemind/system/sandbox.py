"""Confining a command so that it writes only where it is allowed to: Landlock on Linux, sandbox-exec on macOS."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Callable, Protocol, Sequence, TypeVar

from hivemind.errors import HivemindError

if TYPE_CHECKING:
    from pathlib import Path

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
Started = TypeVar("Started")


class Sandbox(Protocol):
    def start(self, command: Sequence[str], popen: Callable[[Sequence[str]], Started]) -> Started:
        """Have `popen` start the command, confined."""


def sandbox_name() -> str | None:
    """Of the sandbox that this system has, if it has one."""
    if sys.platform == "linux":
        from hivemind.system.sandbox_linux import landlock_version

        return "Landlock" if landlock_version() else None
    return "sandbox-exec" if sys.platform == "darwin" and os.path.exists(_SANDBOX_EXEC) else None


def describe_sandbox(lifted: bool = False) -> str:
    """One line for the user."""
    name = sandbox_name()
    if lifted or name is None:
        return f"{'--no-sandbox' if lifted else 'No sandbox on this system'}: commands run unconfined."
    return f"Sandbox: {name}. Commands write only in the project, the temp folder and build caches."


def find_sandbox(writable: Sequence[Path], network: bool) -> Sandbox | None:
    if sandbox_name() is None:
        if not network:
            raise HivemindError('"commands.network" is false, and this system has no sandbox that can enforce it.')
        return None
    if sys.platform == "linux":
        from hivemind.system.sandbox_linux import Landlock

        return Landlock(writable, network)
    return SandboxExec(writable, network)


class SandboxExec:
    _DEVICES = '(regex #"^/dev/(null|zero|random|urandom|dtracehelper|ptmx|tty[a-z0-9]*|fd/[0-9]+|std(out|err))$")'

    def __init__(self, writable: Sequence[Path], network: bool) -> None:
        # Paths go in as parameters, so that no folder's name can be read as a rule.
        places = " ".join(f'(subpath (param "P{index}"))' for index in range(len(writable)))
        profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {places} {self._DEVICES})"
        if not network:
            profile += ' (deny network-outbound (remote tcp "*:*"))'
        self._prefix = [_SANDBOX_EXEC, "-p", profile]
        for index, path in enumerate(writable):
            self._prefix += ["-D", f"P{index}={path}"]

    def start(self, command: Sequence[str], popen: Callable[[Sequence[str]], Started]) -> Started:
        return popen([*self._prefix, *command])
