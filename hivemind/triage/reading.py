"""Telling the request from what was pasted with it. Only the two ends of a prompt are read, however long it is."""

from __future__ import annotations

from hivemind.triage.lexicon import GROUP_OF, STEM

_END_CHARACTERS = 2000
_END_LINES = 40
_END_WORDS = 60

# Prose is taken for a pasted document when it fills much of the ends of a prompt that is longer than people type.
_TYPED_CHARACTERS = 10_000
_DOCUMENT_CHARACTERS = 1500
_ORDER_CHARACTERS = 500  # the most that is looked for at each end of a document

_SPACED = str.maketrans(dict.fromkeys('!"#$%&()*+,-./:;<=>?@[\\]^`{|}~¿¡«»“”…，。、：；？！（）「」', " "))
_STOPS = str.maketrans(dict.fromkeys("。？！：", "\n"))
_BREAKS = ("\n\n", "\n", ": ", ". ", "? ")  # the strongest first
_NOT_PROSE = b'0123456789#$%&()*+/:;<=>@[\\]^_`{|}~"\t'
_LOG_LEVELS = frozenset(("TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL"))
_OPENERS = frozenset(("asks", "explains", "makes", "design", "weighs", "proof", "chore", "treats", "advises"))
_POINTERS = frozenset(("this", "these", "following", "below", "above", "attached"))
_FIRST_IDEOGRAPH = "\u2e80"


def request_in(prompt: str) -> tuple[str, bool]:
    """The user's own words, and whether anything came with them. Material with no words stands for itself."""
    lines = _ends(prompt.strip("\ufeff\r\n"))
    prose = "\n".join(line if _is_prose(line) else "" for line in _unfenced(lines)).strip()
    if not prose:
        return "\n".join(lines).strip()[:_ORDER_CHARACTERS], len(lines) > 1
    is_document = len(prompt) > _TYPED_CHARACTERS and len(prose) > _DOCUMENT_CHARACTERS
    request = _order_in(prose, is_document) or prose
    return request, len(request.split()) < sum(len(line.split()) for line in lines)


def words_in(text: str) -> list[str]:
    """Lower-case stems, from the ends of a long text. Scripts that have no spaces give each pair of characters."""
    words: list[str] = []
    for word in _clipped(text.lower().replace("’", "'").translate(_SPACED).split(), _END_WORDS):
        if word.isascii() or max(word) < _FIRST_IDEOGRAPH:
            words.append(word.strip("'")[:STEM])
        else:
            words += (word[at : at + 2] for at in range(min(len(word) - 1, _END_WORDS) or 1))
    return _clipped(words, _END_WORDS)


def sentences_in(text: str) -> list[str]:
    for stop in _BREAKS[2:]:
        text = text.replace(stop, "\n")
    return _clipped([line for line in text.translate(_STOPS).split("\n") if line.strip()], 6)


def _clipped(items: list[str], each_end: int) -> list[str]:
    return items if len(items) <= 2 * each_end else items[:each_end] + items[-each_end:]


def _ends(text: str) -> list[str]:
    """The first and last lines. A cut that falls inside a fence closes it, and opens it again."""
    lines = text[: 2 * _END_CHARACTERS].splitlines()
    if len(text) <= 2 * _END_CHARACTERS and len(lines) <= 2 * _END_LINES:
        return lines
    head, tail = text[:_END_CHARACTERS].splitlines(), text[-_END_CHARACTERS:].splitlines()
    head, tail = (head[:-1] or head)[:_END_LINES], (tail[1:] or tail)[-_END_LINES:]  # part of a line would mislead
    close, reopen = (["```"] * (sum(map(_is_fence, end)) % 2) for end in (head, tail))
    return [*head, *close, *reopen, *tail]


def _unfenced(lines: list[str]) -> list[str]:
    outside, kept = True, []
    for line in lines:
        outside ^= _is_fence(line)
        kept.append(line if outside else "")
    return kept


def _is_fence(line: str) -> bool:
    return line.count("```") % 2 == 1


def _is_prose(line: str) -> bool:
    if not line or line.startswith(("  ", "\t", "#!", "//", "```")) or line.endswith((";", "{", "}")):
        return False
    words = line.split(None, 30)
    if not _LOG_LEVELS.isdisjoint(word.strip("[]:") for word in words[:4]) or line[:20].count(":") > 1:
        return False
    data = line.encode(errors="replace")
    plain = len(data.translate(None, _NOT_PROSE)) > 0.88 * len(data)
    return plain or sum(map(str.isalpha, words)) > max(4, len(words) / 2.5)


def _order_in(prose: str, is_document: bool) -> str:
    """The order at either end of a text, if the rest is only what it is about: "Translate this: ..."."""
    head, tail = prose[:_ORDER_CHARACTERS], prose[-_ORDER_CHARACTERS:]
    first = next((head.partition(mark)[0] for mark in _BREAKS if mark in head), head)
    last = next((tail.rpartition(mark)[2] for mark in _BREAKS if mark in tail), tail)
    if is_document:
        return max(first, last, key=_likeness_to_an_order)
    ends = (first, last) if "\n" in prose else ()
    return next((end for end in ends if "treats" in map(GROUP_OF.get, words_in(end)[:3])), "")


def _likeness_to_an_order(text: str) -> tuple[int, int]:
    """Between equals, as in a language that the lexicon lacks, the shorter wins."""
    words = words_in(text)
    openers = [GROUP_OF.get(word, "") for sentence in sentences_in(text) for word in words_in(sentence[:30])[:1]]
    points = not _POINTERS.isdisjoint(text.lower().translate(_SPACED).split())
    signs = 2 * (not _OPENERS.isdisjoint(openers)) + text.endswith(("?", "？")) + points
    return signs, -len(words)
