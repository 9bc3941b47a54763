"""Whether a reply that only talks should have been a call. Small models describe a change and take it for made."""

from __future__ import annotations

import re

from hivemind.agent.calls.intent import promises_action
from hivemind.agent.progress import Progress

_ORDER = re.compile(
    r"(?:^|[.!:;,\n] *|\b(?:and|then|please|can you|could you) )"
    r"(?:add|append|change|convert|correct|create|delete|edit|fix|implement|insert|make|modify|move|refactor|remove"
    r"|rename|replace|rewrite|set|update|write)\b",
    re.IGNORECASE,
)
_FILE = re.compile(r"\w\w\.[a-z]\w{0,4}\b")
_HOLDING_BACK = re.compile(r"\b(?:how (?:do|would|can|to|should)|(?:do not|don't|without) \w+ (?:any|yet|it\b))", re.I)


def call_due(prompt: str, talk: str, progress: Progress) -> str:
    """What to tell the model, or nothing if its talk is a fair end to the turn."""
    if promises_action(talk):
        return "Do that now, with a tool."
    request = prompt[:2000]
    is_ordered = _ORDER.search(request) and not _HOLDING_BACK.search(request)
    is_about_files = _FILE.search(request) or progress.steps
    may_be_done = progress.has_changed_files or (progress.has_run_commands and "```" not in talk)
    if is_ordered and is_about_files and not may_be_done and not talk.rstrip().endswith("?"):
        return "No file has been changed yet. Make the change with a tool."
    return ""
