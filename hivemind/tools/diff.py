"""The unified diff that a user approves."""

from __future__ import annotations

from typing import Iterator, Sequence

from hivemind.tools.document import Document
from hivemind.tools.lines import Change, changes, split_lines
from hivemind.tools.table import ToolError

_CONTEXT = 3


def unified_diff(name: str, before: bytes | None, after: bytes | None) -> str:
    """None stands for no file."""
    if before == after:
        return ""
    header = f"--- {'/dev/null' if before is None else f'a/{name}'}\n"
    header += f"+++ {'/dev/null' if after is None else f'b/{name}'}\n"
    try:
        one, other = Document(before or b"", name), Document(after or b"", name)
    except ToolError:
        return f"{header}Binary files differ\n"
    # Carriage returns are shown only where they are news.
    keeps_its_ends = one.text != other.text and (one.raw == one.text) == (other.raw == other.text)
    old, new = (split_lines(side.shown if keeps_its_ends else side.raw) for side in (one, other))
    return header + hunks_of(old, new)


def hunks_of(old: Sequence[str], new: Sequence[str]) -> str:
    return "".join(line for hunk in _hunks(changes(old, new)) for line in _lines(hunk, old, new))


def _hunks(found: list[Change]) -> list[list[Change]]:
    hunks: list[list[Change]] = []
    for change in found:
        if hunks and change[0] - hunks[-1][-1][1] <= 2 * _CONTEXT:
            hunks[-1].append(change)
        else:
            hunks.append([change])
    return hunks


def _lines(hunk: list[Change], old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    (old_start, _, new_start, _), (_, old_end, _, new_end) = hunk[0], hunk[-1]
    above, below = min(_CONTEXT, old_start), min(_CONTEXT, len(old) - old_end)
    yield f"@@ -{_span(old_start - above, old_end + below)} +{_span(new_start - above, new_end + below)} @@\n"
    position = old_start - above
    for start, end, first, last in hunk:
        yield from _marked(" ", old[position:start])
        yield from _marked("-", old[start:end])
        yield from _marked("+", new[first:last])
        position = end
    yield from _marked(" ", old[position : position + below])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    return (mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for line in lines)
