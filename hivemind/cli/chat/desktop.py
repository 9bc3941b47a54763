"""The user's own programs: the editor and the clipboard."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

from hivemind.cli.output.screen import is_terminal, write
from hivemind.cli.program import as_text
from hivemind.errors import HivemindError
from hivemind.system.console import CLIPBOARDS, DEFAULT_EDITOR, find_keyboard, quote


def edit_file(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or DEFAULT_EDITOR
    keyboard = find_keyboard()  # stdin and stdout may be pipes
    command = f"{editor} {quote(str(path))}"
    status = subprocess.call(command, shell=True, stdin=keyboard.descriptor if keyboard else None, stdout=sys.stderr)
    if status:
        raise HivemindError(f"The editor ({editor}) ended with status {status}. $EDITOR chooses another.")


def edit_text(text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="hivemind-") as folder:
        path = Path(folder, "prompt.md")
        path.write_bytes(text.encode(errors="replace"))
        edit_file(path)
        return as_text(path.read_bytes(), "What the editor saved").rstrip("\n")


def copy(text: str) -> str:
    """Put the text on the clipboard, and say how that went. Over SSH only the terminal reaches the user's own."""
    for command, encoding in () if "SSH_TTY" in os.environ else CLIPBOARDS:
        with suppress(OSError, subprocess.SubprocessError):
            data, quiet = text.encode(encoding, "replace"), subprocess.DEVNULL
            subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=5, check=True)
            return "Copied."
    if not is_terminal(sys.stderr):
        raise HivemindError("There is no clipboard here. /export FILE writes the conversation to a file.")
    write(f"\x1b]52;c;{b64encode(text.encode(errors='replace')).decode()}\x07")
    return "Asked the terminal to copy it. Not every terminal does; /export FILE always works."
