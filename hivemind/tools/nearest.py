"""Near misses, so that an error can show the model what it probably meant."""

from __future__ import annotations

import heapq
import re
from difflib import SequenceMatcher, get_close_matches
from typing import Sequence

_MAX_LINE_CHARS = 200
_SHORTLIST = 50


def nearest_paths(wanted: str, paths: Sequence[str]) -> list[str]:
    """Files of the same name elsewhere, or else of a similar name."""
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2].lower(), []).append(path)
    name = wanted.replace("\\", "/").rpartition("/")[2].lower()[:_MAX_LINE_CHARS]
    names = [name] if name in by_name else get_close_matches(name, _shortlist(name, list(by_name)), cutoff=0.7)
    candidates = _shortlist(wanted, [path for name in names for path in by_name[name]])
    return heapq.nlargest(3, candidates, key=lambda path: _likeness(path, wanted))


def nearest_lines(lines: Sequence[str], wanted: Sequence[str]) -> range:
    """The stretch of a file that looks most like the wanted lines. Empty if none does."""
    have = [line.strip()[:_MAX_LINE_CHARS] for line in lines]
    want = [line.strip()[:_MAX_LINE_CHARS] for line in wanted[:_SHORTLIST]]
    offset = max(range(len(want)), key=lambda index: len(want[index]))
    similar = set(_shortlist(want[offset], list(dict.fromkeys(have))))
    starts = {max(0, index - offset) for index, line in enumerate(have) if line in similar}
    offsets = {line: index for index, line in enumerate(want) if len(line) > 3}
    starts.update(max(0, index - offsets[line]) for index, line in enumerate(have) if line in offsets)

    def same_lines(start: int) -> int:
        return sum(map(str.__eq__, have[start : start + len(want)], want))

    def likeness(start: int) -> float:
        return sum(map(_likeness, have[start : start + len(want)], want)) / len(want)

    best = max(heapq.nlargest(max(5, _SHORTLIST // len(want)), sorted(starts), same_lines), key=likeness, default=0)
    return range(best, min(best + len(wanted), len(lines))) if likeness(best) >= 0.4 else range(0)


def _shortlist(wanted: str, texts: list[str]) -> list[str]:
    """A cheap first cut by shared runs of letters, since a true comparison with each of thousands takes seconds."""
    if len(texts) <= _SHORTLIST:
        return texts
    runs = re.compile("|".join(re.escape(wanted[index : index + 3]) for index in range(len(wanted[:80]))))
    return heapq.nlargest(_SHORTLIST, texts, lambda text: len(runs.findall(text)) - abs(len(text) - len(wanted)) / 20)


def _likeness(one: str, other: str) -> float:
    return 1 if one == other else SequenceMatcher(None, one, other, autojunk=False).ratio()
