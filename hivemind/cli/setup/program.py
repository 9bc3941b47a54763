"""Installing the Ollama program."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from hivemind.cli.output.screen import say
from hivemind.cli.setup.download import read_page
from hivemind.errors import HivemindError
from hivemind.fleet.local import find_ollama
from hivemind.storage import write_atomic
from hivemind.system.installers import MAKERS_SITE, Installer


def ensure_ollama(installers: Sequence[Installer], folder: Path) -> str:
    """The path of the program. If it is missing, each installer is tried in turn, with `folder` to work in."""
    for prefix in filter(None, (installer.prefix for installer in installers)):
        _clear_unfinished(prefix)
    program = find_ollama()
    for installer in () if program else installers:
        say(f"Installing Ollama {installer.description}.")
        if _run(installer, folder):
            program = find_ollama()
        if program:
            break
        say("That did not install it.")
    if not program:
        raise HivemindError(f"Could not install Ollama. Get it from {MAKERS_SITE}/download, and run this again.")
    return program


def _run(installer: Installer, folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    command, prefix = list(installer.command), installer.prefix
    if installer.script:
        script = folder / installer.script.rpartition("/")[2]
        script.write_bytes(read_page(installer.script))
        command.append(str(script))
    if prefix:
        if os.path.lexists(prefix):
            raise HivemindError(f"{prefix} is in the way, and holds no Ollama. Move it, and run this again.")
        write_atomic(_marker(prefix), b"")
    # With a package cache of its own, conda leaves no second copy behind.
    environment = dict(os.environ, CONDA_PKGS_DIRS=str(folder / "packages"))
    try:
        # The prompt may be waiting on stdin, and stdout is for the answer.
        if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, cwd=folder, env=environment):
            return False
        if prefix:
            _marker(prefix).unlink()
    finally:
        if prefix:
            _clear_unfinished(prefix)
    shutil.rmtree(folder, ignore_errors=True)
    return True


def _marker(prefix: Path) -> Path:
    """A prefix that was cut short can hold the program without its libraries, and so look finished."""
    return prefix.with_name(f"{prefix.name}.unfinished")


def _clear_unfinished(prefix: Path) -> None:
    if _marker(prefix).exists():
        if prefix.exists():
            shutil.rmtree(prefix)
        _marker(prefix).unlink()
