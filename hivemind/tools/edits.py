"""Finding the one place that an edit means. Spacing and pasted line numbers are forgiven; other words never are."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import islice
from typing import Callable, Iterator, Sequence

from hivemind.tools.indents import restyled, with_tabs_of
from hivemind.tools.nearest import nearest_lines
from hivemind.tools.reading import numbered
from hivemind.tools.table import ToolError

_MAX_PLACES = 1000
_MAX_SHOWN_LINES, _MAX_SHOWN_CHARS = 20, 200
_NUMBER = re.compile(r" *(\d{1,9})(\||\t|→|: ?)")


def edited(text: str, old: str, new: str, breaks: Callable[[str], object] = lambda _: False) -> str:
    """Raises a `ToolError` that shows the competing places or the nearest lines, unless exactly one place fits."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    readings = [(old, new), *_without_numbers(old, new)]
    for old, new in readings:
        result = _exactly(text, old, new)
        if result is None:
            result = _by_lines(text, old, new)
        elif breaks(result):  # new lines that were written without the indentation of the one they replace
            with suppress(ToolError):
                indented = _by_lines(text, old, new)
                result = result if indented is None or breaks(indented) else indented
        if result is not None:
            return result
    raise _no_place(text, old, new)


def _exactly(text: str, old: str, new: str) -> str | None:
    places = list(islice(_places(text, old), _MAX_PLACES))
    if len(places) > 1:
        raise _many_places(text, [text.count("\n", 0, place) for place in places[:_MAX_SHOWN_LINES]], len(places))
    if not places:
        return None
    start = places[0]
    lead = text[text.rfind("\n", 0, start) + 1 : start]
    if lead.isspace() and old[0] in " \t":  # too little indentation, so the new lines have too little as well
        shifted = _by_lines(text, old, new)
        if shifted is not None:
            return shifted
    new = _without_own_numbers(new, old, text.count("\n", 0, start) + 1)
    return text[:start] + (new if "\t" in old else with_tabs_of(text, new)) + text[start + len(old) :]


def _by_lines(text: str, old: str, new: str) -> str | None:
    """Whole lines that differ only in the space around them."""
    lines, (wanted, given) = text.split("\n"), _trimmed(old, new)
    if not wanted:
        return None
    bare, piece = (f"\n{chr(10).join(map(str.strip, side))}\n" for side in (lines, wanted))
    places = list(islice(_places(bare, piece), _MAX_PLACES))
    starts = [bare.count("\n", 0, place) for place in places[:_MAX_SHOWN_LINES]]
    if len(places) > 1:
        raise _many_places(text, starts, len(places))
    if not places:
        return None
    start, end = starts[0], starts[0] + len(wanted)
    lines[start:end] = restyled(given, wanted, lines[start:end], text)
    return "\n".join(lines)


def _places(text: str, piece: str) -> Iterator[int]:
    """Overlapping ones count too."""
    place = text.find(piece)
    while place >= 0:
        yield place
        place = text.find(piece, place + 1)


def _trimmed(old: str, new: str) -> tuple[list[str], list[str]]:
    """Their lines, less the blank ones around the old text and as many around the new."""
    wanted, given = (text[: len(text) - text.endswith("\n")].split("\n") if text else [] for text in (old, new))
    for end in (0, -1):
        while wanted and not wanted[end].strip():
            del wanted[end]
            if given and not given[end].strip():
                del given[end]
    return wanted, given


def _without_numbers(old: str, new: str) -> list[tuple[str, str]]:
    """Both texts less their line numbers, if every line of the old one has a number."""
    numbers = [_NUMBER.match(line) for line in old.split("\n") if line.strip()]
    if not numbers or not numbers[0] or not all(numbers):
        return []
    prefix = re.compile(rf"^ *\d+{re.escape(numbers[0][2])}", re.MULTILINE)
    old, new = prefix.sub("", old), prefix.sub("", new)
    return [(old, new)] if old.strip() else []


def _without_own_numbers(new: str, old: str, first: int) -> str:
    """The new text may be numbered though the old one is not. Data does not count up from the very line it is on."""
    lines = new.split("\n")
    if _NUMBER.match(old) or not all(line.startswith(f"{n}|") for n, line in enumerate(lines, first) if line):
        return new
    return "\n".join(line.partition("|")[2] for line in lines)


def _many_places(text: str, starts: Sequence[int], count: int) -> ToolError:
    lines, starts = text.split("\n"), list(dict.fromkeys(starts))
    where = ", ".join(str(start + 1) for start in starts) + (" and more" if count > _MAX_SHOWN_LINES else "")
    shown = "\n--\n".join(_shown(lines, range(max(0, start - 1), start + 1)) for start in starts[:4])
    return ToolError(
        f"Nothing was changed: old_text fits {count}{'+' * (count == _MAX_PLACES)} places, on lines {where}. "
        f"Add a neighbouring line to it, so that only one fits.\n{shown}"
    )


def _no_place(text: str, old: str, new: str) -> ToolError:
    lines = text.split("\n")
    near = nearest_lines(lines, old.strip().split("\n"))
    message = "Nothing was changed: old_text is not in the file."
    if len(new.strip()) > 8 and new.strip() in text and new.strip() not in old:
        message += " new_text is, so this edit may have been made already."
    if not near:
        return ToolError(f"{message} Use read_file, and copy the lines exactly.")
    return ToolError(f"{message} The nearest lines are:\n{_shown(lines, near[:_MAX_SHOWN_LINES])}")


def _shown(lines: Sequence[str], indexes: range) -> str:
    rows = numbered(lines, indexes)
    return "\n".join(row if len(row) <= _MAX_SHOWN_CHARS else f"{row[:_MAX_SHOWN_CHARS]} [cut]" for row in rows)
