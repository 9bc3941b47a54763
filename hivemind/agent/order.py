"""What a prompt asks for, as far as its English words tell: whether files are to change, and which."""

from __future__ import annotations

import re

from hivemind.agent.history import clipped

_MAX_CHARS = 2000
_MAX_DEFINITIONS = 200

_ORDER = re.compile(
    r"(?:^|[.!:;,\n] *|\b(?:and|then|please|can you|could you) )"
    r"(?:add|adjust|append|bump|change|complete|convert|correct|create|decrease|delete|disable|drop|edit|enable|extend"
    r"|extract|fill|finish|fix|give|handle|implement|increase|insert|lower|make|modify|move|put|raise|refactor|remove"
    r"|rename|repair|replace|rewrite|set|swap|switch|turn|update|write)\b(?! (?:me|us|sure|an? (?:summary|overview))\b)"
    r"|\b(?:needs (?:an?|to)|should|must|i (?:want|need)|instead of"  # a wish, or the report of a fault
    r"|fails|crashes|ignores|forgets|wrong|broken|missing|an? (?:bug|typo)|does(?: not|n't))\b(?![^?]*\?)",
    re.IGNORECASE,
)
_HOLDING_BACK = re.compile(
    r"\bhow (?:do|would|can|to|should)\b|\b(?:do not|don't|without) (?:chang|edit|modif|touch|writ|appl|fix|mak)\w* "
    r"(?:anything(?! else)|any (?:files?|code|changes?)|yet|it)\b"
    r"|^(?:please )?(?:explain|describe|review|summari[sz]e|suggest|show|tell|what|why|which|where)\b"
    r"(?!.*(?:\. |\band |\bthen )(?:fix|correct|change|add|update)\b)",
    re.IGNORECASE | re.DOTALL,
)
_REMOVING = re.compile(r"\b(?:remov|delet|drop|renam|replac|rewrit|overwrit|refactor|mov|split|convert)", re.IGNORECASE)
_DEFINITION = re.compile(r"(?m)^(?:[ \t]*(?:(?:export|pub|async) )*(?:def|class|function|func|fn) |(?=[A-Z_]+ =))(\w+)")
_FILE = re.compile(r"[\w./-]+\.[a-z]\w{0,4}\b")
_NEW_FILE = re.compile(
    rf"\b(?i:create|write|make|new|called|named)(?: (?:an?|the|new|file|module|script))* `?({_FILE.pattern})(?!\()"
)


class Order:
    def __init__(self, prompt: str) -> None:
        self.text = clipped(prompt.strip(), _MAX_CHARS)
        self.wants_change = bool(_ORDER.search(self.text)) and not _HOLDING_BACK.search(self.text)
        self.files: list[str] = [name for name in _FILE.findall(self.text) if name not in ("e.g", "i.e")]
        self.new_files: list[str] = _NEW_FILE.findall(self.text)

    def lost(self, old: str, new: str) -> str:
        """The functions, classes and constants that a file's new text drops, though nobody asked for that."""
        names = list(dict.fromkeys(_DEFINITION.findall(old)))[:_MAX_DEFINITIONS] if self.wants_change else []
        if _REMOVING.search(self.text):  # those that it names may go; if it names none, any may
            words = set(re.findall(r"\w+", self.text))
            names = [name for name in names if name not in words] if words.intersection(names) else []
        return clipped(", ".join(name for name in names if name not in new), 200)

    def is_spoilt(self, path: str, old: str, new: str) -> bool:
        """Whether a file's new text is broken, or is only a part of it."""
        from hivemind.tools.mistakes import syntax_warning

        is_fragment = 2 * new.count("\n") < old.count("\n") and not _REMOVING.search(self.text)
        return is_fragment or bool(self.lost(old, new) or syntax_warning(path, old, new))
