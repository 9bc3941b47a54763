"""What the user asked to have remembered: Markdown lists that go into every system prompt."""

from __future__ import annotations

from pathlib import Path

from hivemind.errors import UsageError
from hivemind.storage import PRIVATE, decode, home, project_home, write_atomic

BUDGET = 1000  # characters, for each of the two files


def memory_path(root: Path | None) -> Path:
    """This project's memory, or with no root that of all projects. Neither is in a project, which is not trusted."""
    return (project_home(root) if root else home()) / "memory.md"


def recall(root: Path | None) -> str:
    try:
        return decode(memory_path(root).read_bytes()).replace("\r\n", "\n").strip()
    except FileNotFoundError:
        return ""


def remember(text: str, root: Path | None) -> None:
    line = " ".join(text.split())
    if not line:
        raise UsageError("Say what to remember.")
    notes = recall(root).splitlines()
    whole = "\n".join(notes if f"- {line}" in notes else [*notes, f"- {line}"])
    if len(whole) > BUDGET:
        raise UsageError(f"Not remembered: the memory would pass its {BUDGET:,} characters. Make room with /memory.")
    write_atomic(memory_path(root), f"{whole}\n".encode(errors="replace"), PRIVATE)
