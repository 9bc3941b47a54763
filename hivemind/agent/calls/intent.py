"""Whether a model means a call or only shows one, going by its form and the words around it."""

from __future__ import annotations

import re

from hivemind.agent.calls.blocks import CODE, TAGGED, Block
from hivemind.agent.patterns import regex

_ACTING = regex(
    r"\b(?:let me|let's|let us|(?:i|we)(?:'ll| will| need to| have to|'d like to| would like to)|i(?:'m| am) going to)"
    r"(?! (?:\w+ )?(?:not|never|show|illustrate|demonstrate|explain|give you|quote|describe|know|ignore|skip)\b)"
    r"|(?:^(?:now |first,? |next,? |then,? )?|\bi(?:'m| am) (?:now )?)"
    r"(?:read|writ|edit|list|search|runn|creat|check|updat|fix|call|try|retry)ing\b"
    r"|^(?:(?:tool|function)? ?(?:call|action)|assistant):$"
)
_SHOWING = regex(
    r"\b(?:examples?(?![\w/-]|\.\w)|for instance|e\.g\.|looks? like|like (?:this|so)|such as|would|could|sample"
    r"|(?:this|following|the) (?:format|form|shape|syntax|structure)\b|hypothetical|illustrat|demonstrat"
    r"|yourself|if you|you (?:can|may|asked)\b|how (?:a|to|you)\b|(?:show|give) you\b"
    r"|(?:syntax|usage|template|fixture|this way|was|were):?$"
    r"|(?:contains|holds|says|reads|shows|tells|asks|describes?|sent|wrote|ran|found this|fixture)\b(?:[^.]|\.\w)*:$)"
    r"|(?:^|\. )(?:add|put|paste|copy|save|place) (?:this|these|the following)\b"
)
_DISOWNING = regex(
    r"\b(?:(?:only|just|merely) an? (?:example|illustration)|(?:that|this|above) (?:is|was) (?:an example|how|what)"
    r"|(?:i|we)(?: have| did| will| am|'m|'ve)? ?(?:not|n't|won't|never|can't|cannot|refuse to) (?:going to )?"
    r"(?:run|ran|writ|execut|call|do|chang|follow|mak|made|send|sent|obey)"
    r"|(?:do not|don't|never) (?:run|execute|send)|shall i|should i|do you want|would you like me|is (?:that|this) ok)"
    r"|^is (?:the|an?|how|what)\b"
)


def is_meant(block: Block, before: str, after: str) -> bool:
    """`before` is the talk that leads up to the block. `after` is what follows, unless that leads to another call."""
    lead, after = last_sentences(before), _plain(after[:600])
    if not block.names_a_tool:
        return not lead and not after
    is_acting = bool(_ACTING.search(last_sentences(before, 1)))
    if _DISOWNING.search(after) or (not is_acting and (_SHOWING.search(lead) or _DISOWNING.search(lead))):
        return False
    if not lead or block.form == TAGGED or _ACTING.search(lead):
        return True
    return block.form != CODE and not after


def promises_action(talk: str) -> bool:
    """Whether the talk ends by saying what the model is about to do."""
    last = last_sentences(talk, 1)
    return bool(_ACTING.search(last)) and not re.search(r"\?|\b(?:you|your|if|once|when|wait)\b", last)


def last_sentences(talk: str, count: int = 2) -> str:
    return " ".join(re.split(r"(?<=[.!?])\s+|\s*\n\s*", _plain(talk[-600:]))[-count:])


def _plain(text: str) -> str:
    return text.strip().lower().replace("’", "'")
