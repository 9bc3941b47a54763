"""A text file as the model sees it, with what it takes to write it back in the file's own form."""

from __future__ import annotations

import codecs
import re

from hivemind.storage import is_binary
from hivemind.tools.lines import changes, split_lines
from hivemind.tools.table import ToolError

# UTF-32's mark starts like UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class Document:
    """`text` has no byte order mark, and its lines end in a plain newline."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self._mark = next(mark for mark in _MARKS if data.startswith(mark))
        self._encoding, self._errors = _MARKS[self._mark], "strict"
        self.raw = self._decode(data[len(self._mark) :])
        if is_binary(self.raw):
            raise ToolError(f"{name} is a binary file.")
        self.text = self.raw.replace("\r\n", "\n")

    @property
    def shown(self) -> str:
        return self.text if self._errors == "strict" else _STRAY_BYTE.sub("\ufffd", self.text)

    def encode(self, text: str) -> bytes:
        """The file's bytes once it holds this text. A text that brings its own CRLF keeps its line ends."""
        if self._errors != "strict" and text.count("\ufffd") > self.text.count("\ufffd"):
            raise ToolError(f"\ufffd stands for bytes of {self.name} that it would destroy. Edit around them.")
        if self._mark and text.startswith("\ufeff"):
            text = text[1:]
        if self.raw != self.text and ("\r\n" not in text or "\r\n" in self.text):
            text = self._with_line_ends(text)
        try:
            return self._mark + text.encode(self._encoding, self._errors)
        except UnicodeEncodeError as error:
            letter = ascii(text[error.start])
            raise ToolError(f"{self.name} is in {self._encoding}, which cannot hold {letter}. Leave it out.") from None

    def _decode(self, data: bytes) -> str:
        try:
            return data.decode(self._encoding)
        except UnicodeDecodeError:
            if self._encoding != "utf-8":
                raise ToolError(f"{self.name} is a binary file.") from None
        # Both ways keep every byte. They differ in how new letters are written.
        if not self._mark and data.decode(errors="ignore").isascii():
            self._encoding = "latin-1"
        else:
            self._errors = "surrogateescape"
        return data.decode(self._encoding, self._errors)

    def _with_line_ends(self, text: str) -> str:
        """A line keeps its end, or that of the line it replaces. A new one gets the end that most lines have."""
        crlf, ends = self.raw.count("\r\n"), self.raw.count("\n")
        if crlf == ends:
            return text.replace("\n", "\r\n")
        old, new = split_lines(self.text), split_lines(text)
        is_crlf = [line.endswith("\r\n") or (line[-1] != "\n" and 2 * crlf > ends) for line in split_lines(self.raw)]
        for start, end, first, last in reversed(changes(old, new)):
            is_crlf[start:end] = (is_crlf[start:end] + [2 * crlf > ends] * (last - first))[: last - first]
        return "".join(line.replace("\n", "\r\n") if wide else line for line, wide in zip(new, is_crlf))
