"""Noticing that a turn's steps lead nowhere."""

from __future__ import annotations

from posixpath import normpath
from typing import Sequence

from hivemind.agent.patterns import regex
from hivemind.events import ToolFinished
from hivemind.request import ToolCall, compact

MAX_STEPS = 100
MAX_REPEATS = 4  # steps in a row that showed nothing new
MAX_FAILURES = 8  # steps in a row in which every call failed

WRITING_TOOLS = ("write_file", "edit_file")
_NO_CHANGE = "so nothing changed."
_NOISE = regex(r"\d+[.:]\d+|\d+ ?ms\b|0x[0-9a-f]+")  # times and addresses, which differ from run to run


class Progress:
    """A call that gives the result it gave before is a repeat, unless a file was changed in a new way meanwhile."""

    def __init__(self) -> None:
        self.steps = 0
        self.changed: list[str] = []  # the path of each write that changed something
        self.has_run_commands = False
        self.is_broken = False  # by the last write's syntax, or as the last command saw it
        self.last_write: ToolCall | None = None  # unless a command may have changed the file since
        self._writes: set[str] = set()
        self.forget()

    def forget(self) -> None:
        """For when the model no longer has the earlier results, and may fairly ask again."""
        self._seen: set[int] = set()
        self.repeats = self.failures = 0

    def note(self, calls: Sequence[ToolCall], results: Sequence[ToolFinished]) -> None:
        news = [self._is_news(call, result) for call, result in zip(calls, results)]
        self.steps += 1
        self.repeats = 0 if any(news) else self.repeats + 1
        self.failures = 0 if any(result.ok for result in results) else self.failures + 1

    @property
    def dead_end(self) -> str:
        """Why this model should not go on."""
        if self.repeats >= MAX_REPEATS:
            return "the model keeps repeating the same calls"
        if self.failures >= MAX_FAILURES:
            return f"the model's last {MAX_FAILURES} steps all failed"
        return f"the model has taken {MAX_STEPS} steps without finishing" if self.steps >= MAX_STEPS else ""

    def _is_news(self, call: ToolCall, result: ToolFinished) -> bool:
        key = compact([call.name, sorted(call.arguments.items())]).replace(" ", "")  # a loop often drifts in spacing
        if call.name == "run_command":
            self.has_run_commands, self.last_write = self.has_run_commands or result.ok, None
            self.is_broken = not result.ok
        if result.ok and call.name in WRITING_TOOLS and not result.text.endswith(_NO_CHANGE):
            self.changed.append(normpath(str(call.arguments["path"])))
            self.last_write, self.is_broken = call, "syntax error" in result.text
            if key in self._writes:
                return False
            self._writes.add(key)
            self._seen.clear()
        outcome = hash((key, _NOISE.sub("", result.text)))
        is_news = outcome not in self._seen
        self._seen.add(outcome)
        return is_news
