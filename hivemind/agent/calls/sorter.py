"""Sorting a reply, as it arrives, into talk, thinking and calls.

Talk and thinking pass at once. A line that may open a call is held until it proves to be something else; from the
first call on, all is held, since only the whole reply shows whether it is meant.
"""

from __future__ import annotations

import re
from itertools import groupby
from typing import Pattern, Union

from hivemind.agent.calls.blocks import CODE, FENCE, PLAIN, Block, read_block
from hivemind.agent.calls.intent import is_meant
from hivemind.agent.calls.literals import Cursor
from hivemind.agent.calls.naming import Vocabulary
from hivemind.agent.calls.syntaxes import MARKED, OPENER
from hivemind.agent.patterns import regex
from hivemind.events import Text, Thinking
from hivemind.request import ToolCall

Said = Union[Text, Thinking]

_LOOKAHEAD = 200  # more than any opening needs to be recognised
_CONTEXT = 600  # of the talk before a block

_THINKING = regex(
    r"\s*(?:<(?:seed:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)<\|message\|>)"
)
_MADE_UP_RESULT_TAG = regex(r"\s*<tool_(?:result|response)>(?! \w+ )")  # the model plays the tool's part
_THINKING_END = regex(
    r"</(?:seed:)?(?:think|thinking|thought|reasoning|tool_result|tool_response)>|\[/THINK\]|<channel\|>|<\|end\|>"
)
_ANSWER = regex(r"\s*(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>")
_LONE_THINKING_END = regex(r"[ \t]*</think>")  # where the template opened it
_MADE_UP_RESULT = regex(r"^ *(?:<\|?tool_(?:response|result|output)|\[TOOL_RESULTS?\]|Observation:)", re.MULTILINE)
_FIRST_WORD = regex(r"[ \t]*(?:([A-Za-z_][\w.-]*)[ ,']|[^\sA-Za-z_<\[{`~])", re.ASCII)
_HEADER_WORDS = ("assistant", "assistantcommentary", "commentary", "analysis")
_SETTLED = regex(rf"\s*\S(?:.{{{_LOOKAHEAD}}}|.*\n\s*\S(?:.{{16}}|.*\n))")  # an opening may take two lines
_TO_NEXT_STOP = regex(r"[^\n][^\n<\[{]*\n?|\n")
_BLANK_LINES = regex(r"\s*\n")
_REST_OF_LINE = regex(r".*\n?")
_UNFINISHED_WORD = regex(r"\S{1,40}\s*\Z")
_INLINE_OBJECT = regex(r"""\{\s*["']""")


class _Wait(Exception):
    """More text is needed to tell what comes next."""


class Sorter:
    def __init__(self, tools: Vocabulary) -> None:
        self.calls: list[ToolCall] = []
        self.fault = ""
        self._tools = tools
        self._unread: list[str] = []
        self._patience = 0  # characters to collect before another look, so that held text is read O(1) times
        self._is_whole = False
        self._parts: list[Said | Block] = []
        self._thoughts: list[Said | Block] = []  # earlier parts that turned out to be thinking
        self._passed = ""  # the end of the talk that has been handed out
        self._line = ""  # the end of the current line so far
        self._is_quoted = False  # the current line is a quotation, or is within backticks
        self._is_thinking = False
        self._fence_end: Pattern[str] | None = None
        self._data_left = 0  # characters known to hold no block

    def feed(self, text: str) -> list[Said]:
        self._unread.append(text)
        self._patience -= len(text)
        if self._patience > 0:
            return []
        self._scan()
        said = [part for part in self._take_parts() if not isinstance(part, Block)]
        self._passed = (self._passed + "".join(part.text for part in said if isinstance(part, Text)))[-_CONTEXT:]
        return said

    def finish(self) -> list[Said]:
        """The rest of what was said. `calls` and `fault` are now known."""
        self._is_whole = True
        self._scan()
        parts = self._take_parts()
        meant = _meant_blocks(parts, self._passed)
        said: list[Said] = []
        is_acting = is_dreaming = False
        for index, part in enumerate(parts):
            if isinstance(part, Block) and index in meant and not is_dreaming:
                self.calls += part.calls
                self.fault, is_acting = part.fault, True
            elif is_acting or isinstance(part, Thinking):
                # What follows a call was written without its result, so it is no answer.
                said.append(Thinking(part.text))
                is_dreaming = is_dreaming or (is_acting and bool(_MADE_UP_RESULT.search(part.text)))
            else:
                said.append(Text(part.text))
        return [part for part in said if isinstance(part, Text) or part.text.strip()]

    def _take_parts(self) -> list[Said | Block]:
        parts: list[Said | Block] = []
        for kind, run in groupby(self._thoughts + self._parts, type):
            alike = list(run)
            parts += alike if kind is Block else [kind("".join(part.text for part in alike))]
        self._thoughts, self._parts = [], []
        return [part for part in parts if part.text]

    def _scan(self) -> None:
        cursor = Cursor("".join(self._unread))
        start = 0
        try:
            while start < len(cursor.text):
                self._read_thinking(cursor) if self._is_thinking else self._read_next(cursor)
                self._data_left -= cursor.at - start
                start = cursor.at
        except _Wait:
            pass
        self._unread = [cursor.text[start:]]
        self._patience = (len(cursor.text) - start - _LOOKAHEAD) // 4

    def _read_thinking(self, cursor: Cursor) -> None:
        end = _THINKING_END.search(cursor.text, cursor.at)
        stop = end.start() if end else len(cursor.text) - (0 if self._is_whole else len("</seed:reasoning>"))
        if stop <= cursor.at and not end:
            raise _Wait
        self._parts.append(Thinking(cursor.text[cursor.at : stop]))
        cursor.at = end.end() if end else stop
        self._is_thinking = not end

    def _read_next(self, cursor: Cursor) -> None:
        if self._fence_end:
            self._read_fenced(cursor, self._fence_end)
        elif self._line:
            self._read_within_line(cursor)
        elif blank := cursor.take(_BLANK_LINES):
            self._say(blank[0])
        else:
            self._read_line_start(cursor)

    def _read_fenced(self, cursor: Cursor, fence_end: Pattern[str]) -> None:
        if not self._line and regex(r"[ \t`~\r]*\Z").match(cursor.text, cursor.at):
            self._wait()
        if not self._line and fence_end.match(cursor.text, cursor.at):
            self._fence_end = None
        self._say(cursor.need(_REST_OF_LINE)[0])

    def _read_line_start(self, cursor: Cursor) -> None:
        text, start = cursor.text, cursor.at
        word = _FIRST_WORD.match(text, start)
        is_prose = word and not (word[1] and (word[1] in _HEADER_WORDS or self._tools.find(word[1], by_synonym=False)))
        if not is_prose:
            self._settle(text, start)
            if self._read_marker(cursor) or self._read_block(cursor, is_inline=False):
                return
            fence = FENCE.match(text, start)
            if fence and "`" not in Cursor(text, fence.end()).need(_REST_OF_LINE)[0]:
                self._fence_end = regex(rf"[ \t]*{fence[1]}+[ \t\r]*(?:\n|\Z)")
        self._say(cursor.need(_TO_NEXT_STOP)[0])

    def _read_marker(self, cursor: Cursor) -> bool:
        is_first = not self._passed.strip() and not self._parts
        if cursor.take(_THINKING) or (is_first and cursor.take(_MADE_UP_RESULT_TAG)):
            self._is_thinking = True
        elif cursor.take(_LONE_THINKING_END):
            self._thoughts += [Thinking(part.text) for part in self._parts]
            self._parts, self._passed = [], ""
        else:
            return bool(cursor.take(_ANSWER))
        return True

    def _read_within_line(self, cursor: Cursor) -> None:
        """Some models run a call on to the sentence before it."""
        text, start = cursor.text, cursor.at
        if text[start] in "<[{" and not self._is_quoted:
            if _UNFINISHED_WORD.match(text, start):
                self._wait()
            openings = (OPENER, MARKED, _INLINE_OBJECT) if self._ends_sentence else (OPENER, MARKED)
            if any(opening.match(text, start) for opening in openings) and self._read_block(cursor, is_inline=True):
                return
        self._say(cursor.need(_TO_NEXT_STOP)[0])

    def _read_block(self, cursor: Cursor, is_inline: bool) -> bool:
        if self._data_left > 0:
            return False
        ahead = Cursor(cursor.text, cursor.at)
        block = read_block(ahead, self._tools)
        if block is None:
            self._settle(ahead.text, ahead.at)
            self._data_left = ahead.at - cursor.at
            return False
        self._wait()
        if is_inline and Cursor(ahead.text, ahead.at).need(_REST_OF_LINE)[0].strip():
            self._data_left = ahead.at - cursor.at
            return False
        is_indented = block.text.startswith(("    ", "\t"))  # Markdown's other way of showing code
        if is_inline or is_indented:
            block = block._replace(form=PLAIN if block.form > PLAIN and (is_indented or self._ends_sentence) else CODE)
        self._parts.append(block)
        cursor.at, self._line = ahead.at, ""
        return True

    @property
    def _ends_sentence(self) -> bool:
        return self._line.rstrip().endswith((".", ":", "!", "。"))

    def _say(self, text: str) -> None:
        self._parts.append(Text(text))
        opens_quotation = not self._line.strip() and text.lstrip().startswith(">")
        self._is_quoted = not text.endswith("\n") and self._is_quoted ^ (opens_quotation or text.count("`") % 2 == 1)
        self._line = "" if text.endswith("\n") else (self._line + text)[-20:]

    def _settle(self, text: str, at: int) -> None:
        """Wait, unless so much follows this place that more could not change how it reads."""
        if not self._is_whole and not _SETTLED.match(text, at):
            raise _Wait

    def _wait(self) -> None:
        if not self._is_whole:
            raise _Wait


def _meant_blocks(parts: list[Said | Block], before: str) -> set[int]:
    leads = {}
    for index, part in enumerate(parts):
        if isinstance(part, Text):
            before = (before + part.text)[-_CONTEXT:]
        leads[index] = before
    meant, after = set(), ""
    for index, part in reversed(list(enumerate(parts))):
        if isinstance(part, Text):
            after = (part.text + after)[:_CONTEXT]
        elif isinstance(part, Block) and is_meant(part, leads[index], "" if index + 2 in meant else after):
            meant.add(index)
    return meant
