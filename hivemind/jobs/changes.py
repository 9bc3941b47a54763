"""What an attempt did to the files: as a patch, as a matter for suspicion, and applied to the project."""

from __future__ import annotations

import re
import zlib
from base64 import b85encode
from hashlib import sha1
from string import ascii_letters
from typing import NamedTuple, Sequence

from hivemind.errors import HivemindError
from hivemind.tools.diff import hunks_of, unified_diff
from hivemind.tools.lines import split_lines
from hivemind.tools.toolbox import Toolbox

_TEST = re.compile(
    r"(?i:(^|[/._-])(tests?|specs?|testdata|fixtures|snapshots)([/._-]|$))|Tests?\.\w+$"
    r"|(^|/)(conftest\.py|pytest\.ini|tox\.ini|noxfile\.py|(jest|vitest)\.config\.\w+)$"
)
# These say how the tests are run, among other things.
_SETTINGS = re.compile(r"(^|/)(Makefile|justfile|package\.json|pyproject\.toml|setup\.cfg)$")


class Change(NamedTuple):
    name: str
    before: bytes | None  # None stands for no file
    after: bytes | None
    was_executable: bool = False
    is_executable: bool = False

    @property
    def flips_mode(self) -> bool:
        return self.after is not None and self.was_executable != self.is_executable


def diff(changes: Sequence[Change]) -> str:
    """For a person to read."""
    return "".join(unified_diff(it.name, it.before, it.after) + _mode_note(it) for it in changes)


def patch(changes: Sequence[Change]) -> bytes:
    """For `git apply`: every byte counts."""
    return "".join(map(_patch, changes)).encode(errors="surrogateescape")


def touching_the_check(changes: Sequence[Change], command: str) -> list[str]:
    """The changed files that judge the work, rather than do it: tests, their settings, and what the command names."""
    named = {word[2:] if word.startswith("./") else word for word in re.split(r"""[\s;&|<>()"'=:]+""", command)}
    return [
        it.name
        for it in changes
        if _TEST.search(it.name) or it.name in named or (_SETTINGS.search(it.name) and "test" in diff([it]))
    ]


def apply(changes: Sequence[Change], toolbox: Toolbox) -> None:
    """All or nothing, as one step for undo."""
    workspace, history = toolbox.workspace, toolbox.history
    paths = [workspace.resolve_for_writing(change.name) for change in changes]
    for path, change in zip(paths, changes):
        if workspace.read_bytes(path) != change.before:
            raise HivemindError(f"{change.name} was changed meanwhile, so nothing was applied.")
    history.begin_prompt()
    try:
        for path, change in zip(paths, changes):
            history.change(path, change.before, change.after, change.is_executable if change.flips_mode else None)
    except BaseException:
        history.take_back()
        raise


def _mode_note(change: Change) -> str:
    return f"{change.name} is {'now' if change.is_executable else 'no longer'} executable\n" * change.flips_mode


def _patch(change: Change) -> str:
    before, after = change.before, change.after
    old, new = (_quoted(f"{side}/{change.name}") for side in "ab")
    was, now = ("100755" if executable else "100644" for executable in (change.was_executable, change.is_executable))
    text = f"diff --git {old} {new}\n"
    if before is None or after is None:
        text += f"new file mode {now}\n" if before is None else f"deleted file mode {was}\n"
    elif was != now:
        text += f"old mode {was}\nnew mode {now}\n"
    if (before or b"") == (after or b""):
        return text
    if b"\0" in (before or b"") + (after or b""):
        return f"{text}index {_blob(before)}..{_blob(after)}\nGIT binary patch\n{_literal(after or b'')}\n"
    text += f"--- {'/dev/null' if before is None else old}\n+++ {'/dev/null' if after is None else new}\n"
    return text + hunks_of(*(split_lines((side or b"").decode(errors="surrogateescape")) for side in (before, after)))


def _quoted(name: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda match: f"\\{ord(match[0]):03o}", name)
    return f'"{escaped}"' if escaped != name or " " in name else name


def _blob(data: bytes | None) -> str:
    return "0" * 40 if data is None else sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


def _literal(data: bytes) -> str:
    """Deflated, in base 85, on lines that start with a letter for their length: A is 1 byte, and z is 52."""
    packed = zlib.compress(data)
    chunks = (packed[start : start + 52] for start in range(0, len(packed), 52))
    lines = (ascii_letters.swapcase()[len(chunk) - 1] + b85encode(chunk, pad=True).decode() for chunk in chunks)
    return "\n".join((f"literal {len(data)}", *lines, ""))
