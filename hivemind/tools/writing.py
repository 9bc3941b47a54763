"""The tools that write and edit a file: work out the new bytes, propose the diff, and only then change the file."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path
from typing import Callable

from hivemind.storage import is_binary
from hivemind.tools.approval import Proposal
from hivemind.tools.diff import unified_diff
from hivemind.tools.document import Document
from hivemind.tools.edits import edited
from hivemind.tools.mistakes import refuse_line_numbers, refuse_placeholders, syntax_warning
from hivemind.tools.table import ToolError
from hivemind.tools.toolbox import Use
from hivemind.tools.workspace import MAX_FILE_BYTES


def write_file(use: Use, path: str, content: str) -> str:
    if path.endswith(("/", os.sep)):
        raise ToolError(f"{path} names a folder. Write a file in it, and the folder is made too.")

    def rewrite(text: str | None) -> str:
        if text is not None:
            refuse_placeholders(text, content)
            refuse_line_numbers(text, content)
        return content

    return _change(use, "write_file", path, rewrite)


def edit_file(use: Use, path: str, old_text: str, new_text: str) -> str:
    def rewrite(text: str | None) -> str:
        if not old_text:
            if text is None or text.strip():
                raise ToolError("old_text is empty. Give the text to replace, or use write_file for a whole file.")
            return new_text
        if text is None:
            raise use.workspace.not_found(use.workspace.resolve(path))
        refuse_placeholders(old_text, new_text)
        return edited(text, old_text, new_text, partial(syntax_warning, path, text))

    return _change(use, "edit_file", path, rewrite)


def _change(use: Use, tool: str, path: str, rewrite: Callable[[str | None], str]) -> str:
    real = use.workspace.resolve_for_writing(path)
    name = use.workspace.name(real)
    with use.toolbox.history.lock:
        before = use.workspace.read_bytes(real)
        document = Document(before or b"", name)
        secret = use.workspace.is_secret(path, document.text)
        try:
            text = rewrite(None if before is None else document.text)
            after = document.encode(text)
            _check(real, before, text, after)
        except ToolError:
            if secret and before:  # the error would tell what the file holds
                use.permit(Proposal(tool, "read", name, secret=True))
            raise
        if after == before and not secret:
            return f"{name} already holds exactly this, so nothing changed."
        use.permit(Proposal(tool, "write", name, unified_diff(name, before, after), secret))
        use.toolbox.history.change(real, before, after)
    verb = "Created" if before is None else "Edited" if tool == "edit_file" else "Wrote"
    return f"{verb} {name}.{syntax_warning(name, document.text, text)}"


def _check(real: Path, before: bytes | None, text: str, after: bytes) -> None:
    if len(after) > MAX_FILE_BYTES:
        raise ToolError(f"A file of over {MAX_FILE_BYTES // 10**6} MB cannot be written.")
    if is_binary(text):
        raise ToolError("The text holds a NUL character, so no diff could show it. Write it as an escape.")
    if before is None and re.search("[\0-\x1f]", str(real)):
        raise ToolError(f"{real.name!r} is not a usable name: write paths with forward slashes, on one line.")
    # A rename would replace it all the same, so the mark must be honoured here.
    if before is not None and not (os.access(real, os.W_OK) and real.stat().st_mode & 0o222):
        raise ToolError(f"{real.name} is read-only, so nothing was changed.")
