"""Reading a batch file: a prompt a line, or JSON Lines. It is read a line at a time, and never held whole."""

from __future__ import annotations

import io
import json
import re
from typing import IO, Iterator, NamedTuple

from hivemind.errors import UsageError, did_you_mean
from hivemind.request import ROUTES, Json
from hivemind.shape import Mistake, check, parse_json
from hivemind.storage import is_binary

MAX_FILE_BYTES = 1 << 30
MAX_LINE_CHARACTERS = 8 << 20

_SHAPE = {"prompt": str, "route?": ROUTES, "model?": str, "system?": str}
_OBJECT = re.compile(r"""\{\s*(["'“}]|\w+\s*:)""")
_RECORD = re.compile(r'\{.*"prompt"\s*:')
_ONE_DOCUMENT = re.compile(r'[\[{]$|\[\s*(\{\s*("|$)|".*"\s*\]$)')
_UNDECODED = re.compile("[\udc80-\udcff]")


class Prompt(NamedTuple):
    line: int
    id: object
    prompt: str = ""
    route: str | None = None
    model: str | None = None
    system: str | None = None
    mistake: str = ""  # why the line cannot be run


class Prompts:
    """The lines that are not blank. The source is copied to `spool`, so it may be a pipe, or change meanwhile."""

    def __init__(self, source: IO[bytes], name: str, spool: IO[bytes]) -> None:
        for block in iter(lambda: source.read(1 << 16), b""):
            spool.write(block)
            if spool.tell() > MAX_FILE_BYTES:
                raise UsageError(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Split it.")
        spool.seek(0)
        encoding = json.detect_encoding(spool.read(4))
        self._text = io.TextIOWrapper(spool, encoding, "surrogateescape" if "8" in encoding else "replace")
        self.count = objects = damaged = 0
        for _, line in self._lines():
            if not self.count and _ONE_DOCUMENT.match(line):
                raise UsageError(f"{name} is one JSON document. A batch has an object a line: `jq -c '.[]'` makes one.")
            self.count += 1
            objects += bool(_OBJECT.match(line))
            damaged += is_binary(line) or bool(_UNDECODED.search(line))
        if not self.count or 2 * damaged > self.count:
            problem = "is binary, or text that was not saved as UTF-8" if damaged else "has no prompts"
            raise UsageError(f"{name} {problem}. A batch has a prompt a line, or JSON Lines.")
        # Among JSON, a line of prose is damage. Among prose, a line that starts with a brace is a prompt.
        self._is_json = 2 * objects >= self.count

    def __iter__(self) -> Iterator[Prompt]:
        for number, line in self._lines():
            yield parse_line(number, line, self._is_json or bool(_RECORD.match(line)))

    def _lines(self) -> Iterator[tuple[int, str]]:
        self._text.seek(0)
        for number, line in enumerate(iter(lambda: self._text.readline(MAX_LINE_CHARACTERS + 2), ""), 1):
            rest = line
            while rest and not rest.endswith("\n"):
                rest = self._text.readline(1 << 16)
            # Files that were joined have a byte order mark in the middle.
            text = line if len(line) > MAX_LINE_CHARACTERS + 1 else line.lstrip("\ufeff").strip()
            if text:
                yield number, text


def parse_line(number: int, line: str, is_json: bool) -> Prompt:
    prompt = Prompt(number, number)
    try:
        if len(line) > MAX_LINE_CHARACTERS:
            raise ValueError(f"it is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
        if _UNDECODED.search(line):
            raise ValueError("it is not UTF-8. Save the file as UTF-8.")
        if is_binary(line):
            raise ValueError("it holds a NUL character.")
        if not is_json:
            return prompt._replace(prompt=line)
        record = _record(line)
        prompt = prompt._replace(id=record.get("id", number))
        return prompt._replace(**_fields(record))
    except ValueError as mistake:
        return prompt._replace(mistake=re.sub("^line 1, ", "", str(mistake)))


def _record(line: str) -> Json:
    record = parse_json(line.encode())
    if not isinstance(record, dict):
        raise ValueError('should be an object, such as {"prompt": "..."}.')
    if isinstance(record.get("id"), float) and record["id"] - record["id"] != 0:
        raise Mistake("id", "is not a number that JSON can hold.")
    return {key: value for key, value in record.items() if value is not None}


def _fields(record: Json) -> Json:
    """Other keys are the user's own, such as the answer that they expect."""
    fields = {key: value for key, value in record.items() if key in _SHAPE or f"{key}?" in _SHAPE}
    for key in record.keys() - fields.keys():
        if key.lower() in ("route", "model", "system", "id") and key != "id":
            raise ValueError(f'unknown key "{key}".{did_you_mean(key, [key.lower()])}')
    if "prompt" not in fields:
        raise ValueError(f'"prompt" is missing. The line has: {", ".join(record)[:100] or "nothing"}.')
    check(fields, _SHAPE)
    if not fields["prompt"].strip():
        raise Mistake("prompt", "it is empty.")
    return fields
