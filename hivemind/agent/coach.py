"""What a model is told when it strays. Small ones lose the task after an error, or describe a change and stop."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Sequence

from hivemind.agent.asking import fault_advice
from hivemind.agent.calls.intent import promises_action
from hivemind.agent.hints import shown_whole
from hivemind.agent.history import clipped
from hivemind.agent.progress import Progress
from hivemind.errors import HivemindError
from hivemind.events import Reply, ToolFinished
from hivemind.request import ToolCall
from hivemind.tools.workspace import Workspace

_MAX_INSISTING = 2  # times in a turn
_FAILURES_BEFORE_ADVICE = 3
_TASK_CHARS = 400
_REWRITABLE_CHARS = 1500  # a model that cannot quote from a file this short can still write it anew

_ORDER = re.compile(
    r"(?:^|[.!:;,\n] *|\b(?:and|then|please|can you|could you) )"
    r"(?:add|append|bump|change|convert|correct|create|delete|edit|fix|implement|insert|make|modify|move|refactor"
    r"|remove|rename|replace|rewrite|set|update|write)\b|\b(?:needs an?|should|must)\b(?![^.]*\?)",
    re.IGNORECASE,
)
_HOLDING_BACK = re.compile(r"\b(?:how (?:do|would|can|to|should)|(?:do not|don't|without) \w+ (?:any|yet|it\b))", re.I)
_REMOVING = re.compile(r"\b(?:remov|delet|drop|renam|replac|rewrit|overwrit|refactor|mov|split|convert)", re.IGNORECASE)
_DEFINITION = re.compile(r"(?m)^(?:[ \t]*(?:(?:export|pub|async) )*(?:def|class|function|func|fn) |(?=[A-Z_]+ =))(\w+)")
_FILE = re.compile(r"[\w./-]+\.[a-z]\w{0,4}\b")


class Coach:
    """For one model's work on one prompt. `may_show` allows files to be shown that the model did not ask for."""

    def __init__(self, prompt: str, workspace: Workspace, may_show: bool) -> None:
        self.progress = Progress()
        self._task, self._workspace = clipped(prompt.strip(), _TASK_CHARS), workspace
        self._room = _REWRITABLE_CHARS if may_show else 0
        self._files = [name for name in _FILE.findall(self._task) if name not in ("e.g", "i.e")]
        self._is_order = bool(_ORDER.search(self._task)) and not _HOLDING_BACK.search(self._task)
        self._insisted = 0
        self._queried: set[str] = set()  # files whose rewriting has been objected to

    @property
    def reminder(self) -> str:
        """To end any advice with. Once a change is made, it would have a small model make it again."""
        return "" if self.progress.has_changed_files else f"\nThe task: {self._task}"

    def objection(self, call: ToolCall) -> str:
        """Why this call would do damage that the model cannot mean, if it would."""
        if call.name == "edit_file" and call == self.progress.last_write:
            return "Nothing was done: you have made this edit already."
        path, content = str(call.arguments.get("path")), str(call.arguments.get("content"))
        if call.name != "write_file" or not self._is_order or _REMOVING.search(self._task) or path in self._queried:
            return ""
        with suppress(HivemindError):
            names = dict.fromkeys(_DEFINITION.findall(self._workspace.read_text(path)))
            lost = ", ".join(name for name in list(names)[:200] if name not in content)
            if lost:
                self._queried.add(path)
                return f"Nothing was done: your content leaves out {clipped(lost, 200)}, which would be deleted."
        return ""

    def after_step(self, reply: Reply, results: Sequence[ToolFinished]) -> str:
        progress = self.progress
        if reply.fault:
            return fault_advice(reply.fault)
        has_failed = not results[-1].ok or (reply.calls[-1].name == "edit_file" and "syntax error" in results[-1].text)
        if has_failed and (way_out := self._way_out(reply)):
            return way_out + self.reminder
        if progress.repeats:
            advice = "You made that call before, with the same result. Do something else, or if you are done, say so."
            return advice + self.reminder
        if progress.failures == _FAILURES_BEFORE_ADVICE:
            return "Your last calls all failed. Read the errors, and try another way." + self.reminder
        return ""

    def after_talk(self, talk: str) -> str:
        """Why a call is due, or nothing if the talk is a fair end to the turn."""
        if self._insisted >= _MAX_INSISTING:
            return ""
        reason = "Do that now, with a tool." if promises_action(talk) else self._missing_change(talk)
        self._insisted += bool(reason)
        return reason and reason + self.reminder

    def _missing_change(self, talk: str) -> str:
        progress = self.progress
        may_be_done = progress.has_changed_files or (progress.has_run_commands and "```" not in talk)
        if self._is_order and (self._files or progress.steps) and not may_be_done and not talk.rstrip().endswith("?"):
            return "No file has been changed yet. Make the change with a tool."
        return ""

    def _way_out(self, reply: Reply) -> str:
        """For an edit that missed, or a failure that leaves an order undone. A command that fails is just news."""
        name, arguments = reply.calls[-1]
        is_lost = self._is_order and not self.progress.has_changed_files and name != "run_command"
        paths = [*([str(arguments.get("path"))] if name == "edit_file" else []), *(self._files if is_lost else [])]
        for path in paths:
            if shown := shown_whole(path, self._workspace, self._room).strip():
                return f"{shown}\nCall write_file with all of {path}: make the change, and keep the rest."
        return ""
