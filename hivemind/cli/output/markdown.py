"""Markdown, rendered as it streams.

Nothing that is on the screen is ever redrawn, so scrollback and resizing cannot garble it. Text is held back only
until its look is certain: a word until it ends, a span until it closes, a line of code, a table.
"""

from __future__ import annotations

import re
import sys
from textwrap import dedent
from typing import TextIO

from hivemind.cli.output.highlight import highlight
from hivemind.cli.output.markdown_inline import CODE, Span, take_spans
from hivemind.cli.output.screen import glyph, has_colour, paint, screen_size, visible, width, write

_MAX_HELD_CODE = 200  # a longer line of code streams as it is

_UNDECIDED = re.compile(r"[\s#>*+\-_`~\d.)]{0,200}$|\s*(?:```|~~~|\|)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})\s*(\S*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_BLOCK = re.compile(r"(?P<heading>#{1,6} +)|(?P<indent>\s*)(?P<quote>(?:> ?)*)(?P<item>[-*+] |\d{1,9}[.)] )?")
_COMMAND = re.compile(r"\s*[a-z$/]| {4}|\t")
_TABLE_RULE = re.compile(r":?-+:?")
_WORDS = re.compile(r"( +|[\u2e80-\u9fff\uff00-\uff60])")  # Chinese and Japanese may break after any character


class Markdown:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._out: list[str] = []
        self._held = ""  # the part of this line that is not rendered yet
        self._prose: Prose | None = None
        self._fence = self._language = ""
        self._spilled = False  # the start of this line of code is already out
        self._table: list[str] = []
        self._blank = True  # the last line was empty, or there was none

    def add(self, text: str) -> None:
        *lines, rest = text.split("\n")
        for line in lines:
            self._end_line((self._held + line).rstrip("\r"))
        self._held += rest
        returns = len(self._held) - len(self._held.rstrip("\r"))  # they may be half of a line end
        self._held = self._continue_line(self._held.rstrip("\r")) + "\r" * returns
        self._flush()

    def end(self) -> None:
        if self._held or self._prose or self._spilled:
            self._end_line(self._held.rstrip("\r"))
        self._end_table()
        self._flush()

    def _continue_line(self, text: str) -> str:
        """Render what can be. Returns the rest."""
        if self._fence:
            self._spilled = self._spilled or len(text) > _MAX_HELD_CODE
            self._out.append(visible(text) if self._spilled else "")
            return "" if self._spilled else text
        if not self._prose and _UNDECIDED.match(text):
            return text
        return self._add_prose(text, last=False)

    def _end_line(self, text: str) -> None:
        self._held = ""
        if self._fence:
            self._code_line(text)
        elif self._prose or not self._whole_line(text):
            self._add_prose(text, last=True)

    def _whole_line(self, line: str) -> bool:
        """Render the line if it is of a kind that is only known at its end."""
        if line.lstrip().startswith("|"):
            self._table.append(line)
            return True
        self._end_table()
        fence = _FENCE.match(line)
        if fence:
            self._fence, self._language = fence.groups()
            self._rule(line[fence.start(2) :].rstrip())
        elif len(line) <= 200 and _RULE.fullmatch(line):
            self._rule()
        elif line.strip():
            return False
        elif not self._blank:
            self._out.append("\n")
        self._blank = not line.strip()
        return True

    def _code_line(self, line: str) -> None:
        if self._spilled or len(line) > _MAX_HELD_CODE:
            self._out.append(visible(line) + "\n")
        elif _closes(line, self._fence):
            self._fence = ""
            self._rule()
        else:
            self._out.append(self._painted(highlight(visible(line), self._language)) + "\n")
        self._spilled = False

    def _add_prose(self, text: str, last: bool) -> str:
        if not self._prose:
            self._end_table()
            block = _BLOCK.match(text)
            assert block  # all of it is optional
            self._prose, self._blank, text = Prose(block, self._stream), False, text[block.end() :]
        rendered, rest = self._prose.add(text, last)
        self._out.append(rendered)
        self._prose = None if last else self._prose
        return rest

    def _rule(self, label: str = "") -> None:
        line = glyph("─", "-")
        text = f"{line * 2} {visible(label)} " if label else ""
        self._out.append(self._painted([(text.ljust(min(40, screen_size(self._stream).columns), line), "dim")]) + "\n")

    def _end_table(self) -> None:
        lines, self._table = self._table, []
        if not lines:
            return
        self._blank = False
        cells = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))] for line in lines]
        if len(cells) < 3 or len({len(row) for row in cells}) > 1 or not all(map(_TABLE_RULE.fullmatch, cells[1])):
            self._out += [visible(line) + "\n" for line in lines]
            return
        header, rules, *body = ([cell.replace("\\|", "|") for cell in row] for row in cells)
        rows = _aligned([header, *body], rules, has_colour(self._stream))
        if sum(width(text) for text, _ in rows[0]) <= screen_size(self._stream).columns:
            self._out += [self._painted(row) + "\n" for row in rows]
            return
        for row in body:  # too wide, so each row becomes an item of a list
            for index, (name, cell) in enumerate(zip(header, row)):
                self._add_prose(f"{'  ' * bool(index)}- {name and f'{name}: '}{cell}", last=True)

    def _painted(self, spans: list[Span]) -> str:
        return "".join(paint(text, style, self._stream) for text, style in spans)

    def _flush(self) -> None:
        text, self._out = "".join(self._out), []
        write(text, self._stream)


class Prose:
    """One line of Markdown, wrapped between words and under its own bullet or quote mark."""

    def __init__(self, block: re.Match[str], stream: TextIO) -> None:
        self._stream = stream
        # A line that does not start like a sentence may be a command, which a newline of ours would break when copied.
        is_command = not any(block.group("heading", "quote", "item")) and _COMMAND.match(block.string)
        self._columns = sys.maxsize if is_command else screen_size(stream).columns
        self._longest_word = screen_size(stream).columns
        self._style = "bold magenta" if block["heading"] else ""
        indent = visible(block["indent"] or "").expandtabs(4)
        quote = glyph("│ ", "> ") * (block["quote"] or "").count(">")
        item = re.sub(r"[-*+]", glyph("•", "-"), block["item"] or "")
        margin = len(indent + quote + item)
        self._margin = margin if margin < self._columns // 2 else 0
        self._hanging = indent + paint(quote, "dim", stream) + " " * len(item) if self._margin else ""
        self._out = [indent, paint(quote, "dim", stream), paint(item, "cyan", stream)]
        self._column = margin
        self._before = " "  # the character ahead of the text that comes next
        self._gap = ""
        self._word: list[Span] = []

    def add(self, text: str, last: bool) -> tuple[str, str]:
        """What can be shown now, and the text to offer again when there is more."""
        spans, rest = take_spans(text, self._before, last, has_colour(self._stream))
        self._before = text[: len(text) - len(rest)][-1:] or self._before
        for span, style in spans:
            shown = visible(span).replace("\t", "    ")
            for piece in [shown] if style.endswith(CODE) else filter(None, _WORDS.split(shown)):
                if not piece.strip(" "):
                    self._end_word()
                    self._gap += piece
                    continue
                self._word.append((piece, f"{self._style} {style}".strip()))
                if _WORDS.fullmatch(piece) or sum(width(part) for part, _ in self._word) > self._longest_word:
                    self._end_word()
        if last:
            self._end_word()
            self._out.append("\n")
        rendered, self._out = "".join(self._out), []
        return rendered, rest

    def _end_word(self) -> None:
        """A word that is wider than the screen is left for the terminal to wrap, so that a link stays in one piece."""
        if not self._word:
            return
        size = sum(width(text) for text, _ in self._word)
        unbroken = self._column > self._columns and not self._gap
        if self._column > self._margin and self._column + len(self._gap) + size > self._columns and not unbroken:
            self._out.append("\n" + self._hanging)
            self._column, self._gap = self._margin, ""
        self._out += [self._gap, *(paint(text, style, self._stream) for text, style in self._word)]
        self._column += len(self._gap) + size
        self._gap, self._word = "", []


def _aligned(cells: list[list[str]], rules: list[str], coloured: bool) -> list[list[Span]]:
    to_the_right = [rule.endswith(":") and not rule.startswith(":") for rule in rules]
    grid = [[take_spans(visible(cell), " ", True, coloured)[0] for cell in row] for row in cells]
    sizes = [[sum(width(text) for text, _ in cell) for cell in row] for row in grid]
    widest = [max(column) for column in zip(*sizes)]
    rows: list[list[Span]] = []
    for row, row_sizes in zip(grid, sizes):
        spans: list[Span] = []
        for cell, size, room, right in zip(row, row_sizes, widest, to_the_right):
            padding = [(" " * (room - size), "")]
            spans += [*(padding + cell if right else cell + padding), ("  ", "")]
        rows.append(spans[:-1])
    header = [(text, f"bold {style}" if text.strip() else "") for text, style in rows[0]]
    return [header, [("  ".join(glyph("─", "-") * room for room in widest), "dim")], *rows[1:]]


def code_blocks(text: str) -> list[str]:
    blocks: list[list[str]] = []
    fence = ""
    for line in text.split("\n"):
        opening = _FENCE.match(line)
        if not fence and opening:
            fence = opening[1]
            blocks.append([])
        elif fence and _closes(line, fence):
            fence = ""
        elif fence:
            blocks[-1].append(line)
    return [dedent("\n".join(block)) for block in blocks]


def _closes(line: str, fence: str) -> bool:
    return line.strip().startswith(fence) and not line.strip().strip(fence[0])
