"""Text as a list of lines, and where two such lists differ."""

from __future__ import annotations

import re
from typing import Sequence, Tuple

_MAX_COMPARED_LINES = 3000  # difflib's time grows with the square of this

# The lines of the old text from the first index to the second became those of the new from the third to the fourth.
Change = Tuple[int, int, int, int]


def split_lines(text: str) -> list[str]:
    """With their ends. Unlike `str.splitlines`, it agrees with editors that a form feed ends no line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def changes(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    """A very long stretch between the first difference and the last counts as one change."""
    from difflib import SequenceMatcher

    most = min(len(old), len(new))
    head = next((index for index in range(most) if old[index] != new[index]), most)
    tail = next((index for index in range(most - head) if old[~index] != new[~index]), most - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MAX_COMPARED_LINES**2:
        return [(head, head + len(old), head, head + len(new))]
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return [(head + a, head + b, head + c, head + d) for step, a, b, c, d in steps if step != "equal"]
