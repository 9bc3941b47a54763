"""The Ollama on this computer: the whole fleet when there is no config, and the last resort when there is one."""

from __future__ import annotations

import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path

from hivemind.address import Address
from hivemind.backends.ollama import Ollama
from hivemind.config import Machine
from hivemind.errors import HivemindError, Unreachable
from hivemind.storage import decode, home

START_SECONDS = 15.0

# Markdown may dress the line up: **Recommended:** `phi4:14b` is best.
_RECOMMENDED = r"(?im)^[\W\d_]*Recommended[*_ ]*:[*_`\"' \t]*(\w(?:[\w./:-]*[^\W_])?)"


def recommended_model() -> str | None:
    folder = Path(os.path.expanduser(os.environ.get("HIVEMIND_MACHINE_DOCS") or home() / "machines"))
    name = socket.gethostname()
    for page in (name, name.partition(".")[0]):
        with suppress(OSError):
            line = re.search(_RECOMMENDED, decode((folder / f"{page}.md").read_bytes()))
            return line[1] if line else None
    return None


def find_ollama() -> str | None:
    """The program on PATH, or where `hm --setup` has put it. Windows' installer changes only new terminals' PATH."""
    from hivemind.system.programs import find_program

    prefix = home().absolute() / "ollama"
    folders = (
        prefix / "bin",
        prefix / "Library" / "bin",
        prefix,
        os.path.expandvars(r"%LOCALAPPDATA%\Programs\Ollama"),
    )
    return find_program("ollama", map(str, folders))


def start_ollama(address: Address) -> None:
    """Start a server that outlives this run, and wait until it answers."""
    from hivemind.system.detach import start_detached

    program = find_ollama()
    if program is None:
        raise Unreachable("Ollama is not installed", "Run `hm --setup` to get it and a first model.")
    # The address that was asked for, never a wider one: nobody chose to open this server to the network.
    environment = {**os.environ, "OLLAMA_HOST": str(address), "OLLAMA_NO_CLOUD": "1"}
    server = start_detached([program, "serve"], environment)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(HivemindError):
            return Ollama(Machine("local", address)).ping()
        if server.poll() is not None:  # but another run may have started one at the same moment
            deadline = min(deadline, time.monotonic() + 1)
        time.sleep(0.05)
    raise Unreachable("`ollama serve` did not start", "Run it yourself to see why.")
