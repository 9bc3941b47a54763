"""What is done for a model that strays. Small ones lose the task after an error, describe a change and stop, or make
the change and then undo it."""

from __future__ import annotations

from contextlib import suppress
from os.path import isfile
from posixpath import normpath
from typing import Sequence

from hivemind.agent.asking import fault_advice
from hivemind.agent.calls.intent import promises_action
from hivemind.agent.dictation import Texts, short_files
from hivemind.agent.hints import is_test, likeliest_sources, matches_files
from hivemind.agent.history import clipped
from hivemind.agent.order import Order
from hivemind.agent.progress import WRITING_TOOLS, Progress
from hivemind.errors import HivemindError
from hivemind.events import Reply, ToolFinished
from hivemind.request import ToolCall
from hivemind.tools.table import TOOLS
from hivemind.tools.workspace import Workspace

_MAX_INSISTING = 2  # times in a turn
_FAILURES_BEFORE_ADVICE = 3
_MAX_IDLE = 2
_REMINDER_CHARS = 400
_MADE_ALREADY = "Nothing was done: you have made this change already."


class Coach:
    """For one model's work on one prompt. `may_show` allows files to be shown that the model did not ask for."""

    def __init__(self, prompt: str, workspace: Workspace, may_show: bool) -> None:
        self.progress = Progress()
        self.has_stumbled = False  # in its last step
        self.idle = 0  # unusable replies and repeats since the last new change or command
        self._order, self._workspace = Order(prompt), workspace
        self._may_dictate = may_show and self._order.wants_change
        self._insisted = 0
        self._touched: list[str] = []
        self._queried: set[str] = set()  # files whose rewriting has been objected to
        self._dictated: set[str] = set()
        self._originals: dict[str, str] = {}  # the short files as they were before the first change

    @property
    def reminder(self) -> str:
        """To end any advice with. Once a change is made, it would have a small model make it again."""
        return "" if self.progress.changed else f"\nThe task: {clipped(self._order.text, _REMINDER_CHARS)}"

    @property
    def floundering(self) -> str:
        """Why to stop a model that has made a change and cannot find the way out: pressing it would spoil the work."""
        if not self._seems_done or self.idle < _MAX_IDLE:
            return ""
        changed = ", ".join(dict.fromkeys(self.progress.changed))
        return f"the model changed {changed}, but never said that this is all, so check it"

    def objection(self, call: ToolCall) -> str:
        """Why this call would do damage that the model cannot mean, if it would."""
        path = normpath(str(call.arguments.get("path", "")))
        self._touched.append(path)
        if call.name not in WRITING_TOOLS:
            return ""
        if self._may_dictate and not self.progress.changed:
            self._originals = self._short_files()
        is_whole = call.name == "write_file"
        is_redone = self.idle and self._seems_done and path in self.progress.changed
        if (is_redone and (is_whole or path in self._dictated)) or (not is_whole and call == self.progress.last_write):
            return _MADE_ALREADY
        if is_whole and path not in self._queried:
            with suppress(HivemindError):
                if lost := self._order.lost(self._workspace.read_text(path), str(call.arguments.get("content"))):
                    self._queried.add(path)
                    return f"Nothing was done: your content leaves out {lost}, which would be deleted."
        return ""

    def after_step(self, reply: Reply, results: Sequence[ToolFinished]) -> str:
        progress, last = self.progress, results[-1]
        is_writing = last.name in WRITING_TOOLS
        if progress.repeats or last.text == _MADE_ALREADY:
            self.idle += 1
        elif last.name == "run_command" or (is_writing and last.ok):
            self.idle = int(is_writing and bool(self._dictated))  # a dictation is of the whole change
        has_missed = not (last.ok and self._seems_done) if is_writing else not (last.ok or last.name in TOOLS)
        self.has_stumbled = has_missed or progress.repeats > 0 or (progress.failures > 1 and last.name != "run_command")
        if reply.fault:
            return fault_advice(reply.fault)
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
        if promises_action(talk):
            reason = "Do that now, with a tool."
        elif self._lacks_change(talk):
            reason, self.has_stumbled = "No file has been changed yet. Make the change with a tool.", True
        else:
            return ""
        self._insisted += 1
        return reason + self.reminder

    def files_to_dictate(self) -> dict[str, str]:
        """Once in a turn: if nothing is changed yet, or to start again from edits that look like guesses."""
        progress, last = self.progress, self.progress.last_write
        is_guess = last and (progress.is_broken or (self.idle and last.name == "edit_file"))
        if not self._may_dictate or (progress.changed and (not is_guess or progress.has_run_commands)):
            return {}
        texts = self._originals if progress.changed else self._short_files()
        if not texts.keys() >= set(progress.changed):
            return {}
        self._may_dictate = not texts
        return texts

    def to_write(self, new: Texts, old: Texts) -> Texts:
        """Nothing, unless the dictated texts are fit to be proposed. A test that a guess has changed is put back."""
        if not new or any(self._order.is_spoilt(path, old[path], new[path]) for path in new):
            return {}
        self._dictated, self.idle = set(new), 0
        return {**{path: old[path] for path in self.progress.changed if is_test(path) and old[path]}, **new}

    @property
    def _seems_done(self) -> bool:
        return self._order.wants_change and bool(self.progress.changed) and not self.progress.is_broken

    def _short_files(self) -> dict[str, str]:
        """All that the prompt names or the model has looked at, since a dictation shows it nothing else."""
        order, workspace = self._order, self._workspace
        paths = [*order.files, *self._touched]
        if not order.new_files and all(is_test(path) or not isfile(workspace.root / path) for path in paths):
            paths = [*likeliest_sources(order.text, workspace), *paths]
        return short_files(paths, order.new_files, workspace)

    def _lacks_change(self, talk: str) -> bool:
        progress = self.progress
        may_be_done = progress.changed or (progress.has_run_commands and "```" not in talk)
        if not self._order.wants_change or may_be_done or talk.rstrip().endswith("?"):
            return False
        return bool(self._order.files or progress.steps or matches_files(self._order.text, self._workspace))
