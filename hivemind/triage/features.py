"""What the classifier sees of a request: its words, the groups that they belong to, and its shape."""

from __future__ import annotations

from typing import Iterable

from hivemind.triage.lexicon import DEMANDING, GROUP_OF
from hivemind.triage.reading import sentences_in, words_in

# A count turns on one feature for each step that it reaches, so its effect can bend and has a limit.
_STEPS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 50, 70, 100)
_LETTERS = 400


def features(request: str, has_material: bool) -> dict[str, float]:
    words = words_in(request)
    sentences = sentences_in(request)
    openings = [words_in(sentence[:40])[:2] for sentence in sentences]
    closing = words_in(sentences[-1][-200:]) if len(sentences) > 1 else []
    counts = {
        **_group_counts(words),
        "always": 1,
        "material": has_material,
        "sentences": len(sentences),
        "commas": sum(map(request.count, ",，、")),
        "ands": words.count("and"),
        "questions": request.count("?"),
        "quotes": request.count('"') // 2,
        "bullets": request.count("\n- "),
    }
    lengths = {"words": len(words), "long words": sum(len(word) > 8 for word in request.split(None, 120)[:120])}
    return {
        **_sharing(1.0, words),
        **_sharing(0.7, _pairs(words)),
        **_sharing(1.0, _runs_of_letters(request)),
        **_sharing(0.7, (f"${GROUP_OF.get(word, word)}" for word in closing)),
        **{f"^{' '.join(opening[:size])}": 0.7 for opening in openings for size in (1, 2)},
        **{f"^~{GROUP_OF.get(word)}": 0.7 for opening in openings for word in opening[:1]},
        **_stepped(1.0, counts),
        **_stepped(0.5, lengths),  # length says more about the writer than about the task
    }


def _group_counts(words: list[str]) -> dict[str, int]:
    groups = [GROUP_OF[word] for word in set(words) if word in GROUP_OF]
    return {"demanding": sum(group in DEMANDING for group in groups), **{it: groups.count(it) for it in set(groups)}}


def _stepped(strength: float, counts: dict[str, int]) -> dict[str, float]:
    return {f"#{name} {step}": strength for name, count in counts.items() for step in _STEPS if count >= step}


def _pairs(words: list[str]) -> Iterable[str]:
    return map(" ".join, zip(["", *words], words))


def _runs_of_letters(request: str) -> Iterable[str]:
    """They say something of a word that training never met, and of notation."""
    text = f" {request[:_LETTERS].lower()}"
    return (f"*{text[at : at + 4]}" for at in range(len(text) - 3))


def _sharing(strength: float, names: Iterable[str]) -> dict[str, float]:
    """The more there are, the less each counts, so that a long request is not judged more surely than a short one."""
    found = dict.fromkeys(names)
    return dict.fromkeys(found, 4 * strength / (len(found) + 4) ** 0.5)
