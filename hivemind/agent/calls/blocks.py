"""A block is a stretch of a reply that has the form of calls. Whether they are meant is judged later."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from hivemind.agent.calls.literals import Cursor, Unreadable
from hivemind.agent.calls.naming import Vocabulary
from hivemind.agent.calls.syntaxes import CLOSER, MARKED, OPENER, SYNTAXES, read_json
from hivemind.agent.patterns import regex
from hivemind.request import ToolCall

CUT_OFF = "was cut off before its end"
MALFORMED = "was not valid JSON"

# How sure the form alone makes it that a call is meant.
CODE, PLAIN, TAGGED = range(3)

FENCE = regex(r"[ \t]*(`{3,}|~{3,})[ \t]*([\w-]*)")
_FENCE_FORMS = {
    **dict.fromkeys(("", "json", "json5", "jsonc", "xml", "text", "plaintext"), PLAIN),
    **dict.fromkeys(("tool", "tool_code", "tool_call", "tool_calls", "tool_use", "function", "function_call"), PLAIN),
    **dict.fromkeys(("python", "py", "js", "javascript", "bash", "sh", "shell"), CODE),
}
_SPACE = regex(r"\s*")
_END = regex(r"\s*\Z")
_LINE_END = regex(r"[ \t\r]*(?:\n|\Z)")
_NAMED = regex(r"""["']?(?:name|tool|function|action)["']?\s*:\s*["']([\w.-]+)["']\s*(,\s*["']?(?:arg|param|input))?""")
_FIRST_KEY = regex(r"""[\[\s]*\{\s*["']([\w.-]+)["']\s*:\s*\{""")
_PROSE = regex(r"(?: [a-z]+){2} ")
_VERB_NOUN = regex(r"[a-z]+(?:_[a-z]+)+")


class Block(NamedTuple):
    text: str
    form: int
    calls: Sequence[ToolCall]
    fault: str = ""  # why the call after these cannot be run
    names_a_tool: bool = True


def read_block(cursor: Cursor, tools: Vocabulary) -> Block | None:
    """The block at the cursor, if there is one. If not, the cursor is past what is known to be something else."""
    reader = _BlockReader(cursor, tools)
    block = reader.read()
    if block is None:
        cursor.at = max(cursor.at, reader.reach)
    return block


class _BlockReader:
    def __init__(self, cursor: Cursor, tools: Vocabulary) -> None:
        self.cursor, self.tools = cursor, tools
        self.start = self.reach = cursor.at
        self.calls: list[ToolCall] = []
        self.is_tagged = False

    def read(self) -> Block | None:
        cursor = self.cursor
        fence = cursor.take(FENCE)
        if fence and fence[2].lower() not in _FENCE_FORMS:
            return None
        fault = self._read_calls(is_fenced=bool(fence))
        if not self.calls and not fault:
            return None
        if fence and not fault and not cursor.take(regex(rf"\s*(?:{fence[1][0]}{{3,}}|\Z)")):
            return None  # a program that happens to begin with a call
        if not (fence or fault or self.is_tagged or _LINE_END.match(cursor.text, cursor.at)):
            return None  # a sentence that begins with one
        known = self.is_tagged or all(self.tools.find(call.name) for call in self.calls)
        if not known and not all(_VERB_NOUN.fullmatch(call.name) for call in self.calls):
            return None
        form = _FENCE_FORMS[fence[2].lower()] if fence else TAGGED if self.is_tagged else PLAIN
        return Block(cursor.text[self.start : cursor.at], form, self.calls, fault, known)

    def _read_calls(self, is_fenced: bool) -> str:
        """Read for as long as calls follow each other, and stop right after the last. Returns any fault."""
        cursor = self.cursor
        while True:
            end = cursor.at
            is_announced = self._read_openers()
            start = cursor.at
            inner_fence = is_announced and not is_fenced and cursor.take(FENCE)
            try:
                found = self._read_one(is_announced)
            except Unreadable:
                found, is_announced = [], is_announced or self._names_a_tool(start)
                if is_announced:
                    return self._fault()
            if not found:
                if is_announced and (not self.calls or cursor.at > start):
                    return self._fault()
                self.reach, cursor.at = cursor.at, end
                return ""
            self.calls += found
            if inner_fence:
                cursor.take(regex(r"\s*`{3,}"))
            self._read_closers()

    def _read_openers(self) -> bool:
        is_announced = False
        while self.cursor.take(_SPACE) and self.cursor.take(OPENER):
            is_announced = not _PROSE.match(self.cursor.text, self.cursor.at)  # or it is a sentence about the tag
        is_announced = is_announced or bool(MARKED.match(self.cursor.text, self.cursor.at))
        self.is_tagged = self.is_tagged or is_announced
        return is_announced

    def _read_one(self, is_announced: bool) -> list[ToolCall]:
        self.cursor.take(_SPACE)
        for opening, reader in SYNTAXES:
            match = opening.match(self.cursor.text, self.cursor.at)
            # Without a tag, only a tool's very name opens a call: `search(x)` is more likely a line of a program.
            if match and (is_announced or reader is read_json or self.tools.find(match["name"], by_synonym=False)):
                self.cursor.at = match.end()
                return reader(self.cursor, match, self.tools)
        return []

    def _read_closers(self) -> None:
        while True:
            ahead = Cursor(self.cursor.text, self.cursor.at)
            ahead.take(_SPACE)
            if OPENER.match(ahead.text, ahead.at) or MARKED.match(ahead.text, ahead.at) or not ahead.take(CLOSER):
                return
            self.cursor.at = ahead.at

    def _names_a_tool(self, start: int) -> bool:
        """Whether what could not be read was a call: an object that names a tool, or anything else that ran out."""
        text = self.cursor.text[start : min(start + 300, self.cursor.at + 1)]
        if not text.startswith(("{", "[")) or text[1:2].isalpha():
            return self._ran_out()
        first_key = _FIRST_KEY.match(text)
        if first_key and first_key[1] in ("arguments", *self.tools.parameters):
            return True
        return any(self.tools.find(name, by_synonym=bool(arguments)) for name, arguments in _NAMED.findall(text))

    def _ran_out(self) -> bool:
        return bool(_END.match(self.cursor.text, self.cursor.at))

    def _fault(self) -> str:
        """Where a broken call ends cannot be known, so it takes the rest of the reply."""
        fault = CUT_OFF if self._ran_out() else MALFORMED
        self.cursor.at = len(self.cursor.text)
        return fault
