"""Running a shell command in the project so that it cannot hang, flood or outlive Hivemind."""

from __future__ import annotations

import codecs
import os
import re
import time
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Generator, Mapping, NamedTuple

from hivemind.cancel import Cancel
from hivemind.config import Commands
from hivemind.events import ToolOutput
from hivemind.system.processes import Running, shell_command
from hivemind.system.sandbox import Sandbox, find_sandbox
from hivemind.tools.writable import writable_places

MAX_OUTPUT_CHARS = 10_000
_LIVE_CHARS_PER_SECOND = 100_000

_ENVIRONMENT = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    # Python would run the old code after an edit of the same size, made in the second in which it was compiled.
    "PYTHONDONTWRITEBYTECODE": "1",
}
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Finished(NamedTuple):
    status: int | None  # None if it met the time limit; negative if a signal ended it
    output: str  # stdout and stderr together


class Transcript:
    """The start and the end of an output of any length."""

    def __init__(self, max_chars: int = MAX_OUTPUT_CHARS) -> None:
        self._half = (max_chars - 60) // 2  # the rest is for the mark between them
        self._head = self._tail = ""
        self._length = 0

    def add(self, text: str) -> None:
        room = self._half - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._half :]
        self._length += len(text)

    @property
    def text(self) -> str:
        gap = self._length - len(self._head) - len(self._tail)
        mark = f"\n[... {gap} characters left out ...]\n" if gap else ""
        return _COLOUR.sub("", self._head + mark + self._tail).replace("\r\n", "\n")


class Shell:
    """It neither asks nor consults the blocklist: those are for a model's commands, not the user's."""

    def __init__(self, root: Path, commands: Commands, sandbox: bool = True) -> None:
        self.root, self.commands, self._confined = root, commands, sandbox

    @cached_property
    def sandbox(self) -> Sandbox | None:
        """Settled once, so that no command can widen it for the next."""
        if not self._confined:
            return None
        return find_sandbox(writable_places(self.root, self.commands.writable), self.commands.network)

    def stream(
        self,
        command: str,
        cancel: Cancel | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        transcript: Transcript | None = None,
    ) -> Generator[ToolOutput, None, Finished]:
        """Yield the output as it comes. Closing the generator, cancelling and Ctrl-C end the command and its children.

        What it leaves in the background runs on until Hivemind exits.
        """
        transcript, live = transcript or Transcript(), _Throttle()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with closing(self._start(command, env or {}, stdin)) as running:
            for data in running.output(self.commands.timeout, cancel or Cancel()):
                text = decoder.decode(data)
                transcript.add(text)
                shown = live.admit(text)
                if shown:
                    yield ToolOutput(shown)
        transcript.add(decoder.decode(b"", final=True))
        return Finished(running.status, transcript.text)

    def run(
        self, command: str, cancel: Cancel | None = None, env: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> Finished:
        """`stream`, for a caller that shows nothing meanwhile."""
        events = self.stream(command, cancel, env, stdin)
        while True:
            try:
                next(events)
            except StopIteration as end:
                finished: Finished = end.value
                return finished

    def _start(self, command: str, env: Mapping[str, str], stdin: bytes) -> Running:
        environment = {**os.environ, **_ENVIRONMENT, "PWD": str(self.root), **env}
        return Running(shell_command(command), self.root, environment, stdin, self.sandbox)


class _Throttle:
    """Nobody can read a flood, and drawing it would slow the command to the terminal's pace."""

    def __init__(self) -> None:
        self._until, self._room = 0.0, 0

    def admit(self, text: str) -> str:
        if time.monotonic() > self._until:
            self._until, self._room = time.monotonic() + 1, _LIVE_CHARS_PER_SECOND
        room, self._room = self._room, self._room - len(text)
        if room < 0:
            return ""
        return text if len(text) <= room else f"{text[:room]}\n[... too fast to show ...]\n"
