"""Several attempts at one task, each on a machine of its own, until one passes the check. And the report of it."""

from __future__ import annotations

import os
import re
import shutil
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Callable

from hivemind.cancel import Cancel
from hivemind.errors import HivemindError
from hivemind.events import Notice
from hivemind.fleet import Fleet
from hivemind.jobs.attempts import Attempt, Order, Step, outcome
from hivemind.jobs.changes import patch, touching_the_check
from hivemind.jobs.copies import Snapshot
from hivemind.jobs.scratch import scratch_folder
from hivemind.jobs.spread import Task, spread
from hivemind.storage import PRIVATE, project_home, write_atomic
from hivemind.system.processes import kill_all
from hivemind.tools.git import find_top
from hivemind.tools.shell import Finished
from hivemind.tools.table import ToolError
from hivemind.tools.toolbox import Toolbox

USUAL_ATTEMPTS = 3

_KEPT_REPORTS = 20
_COUNTED_FAILURES = re.compile(r"(\d+) (?:failed|failing|failures?|errors?)\b|(?:failures|errors)=(\d+)", re.I)
_FAILURE = re.compile(r"fail|error", re.I)


class Contest:
    """`tell` is called from several threads."""

    def __init__(
        self, fleet: Fleet, project: Toolbox, order: Order, count: int | None, tell: Callable[[Step | Notice], object]
    ) -> None:
        machines = len(fleet.plan(order.request).candidates)
        self.attempts = [Attempt(n + 1, order, project, tell) for n in range(count or min(machines, USUAL_ATTEMPTS))]
        self.winner: Attempt | None = None
        self.last_check: Finished | None = None  # in the project itself
        self._fleet, self._root, self._order, self._tell = fleet, project.workspace.root, order, tell
        self._started = time.monotonic()
        self._folder = project_home(self._root) / "verify" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def best(self) -> Attempt | None:
        ranked = sorted((it for it in self.attempts if it.changes), key=self._badness)
        return self.winner or next(iter(ranked), None)

    def run(self) -> None:
        """However it ends, no copy and no command is left."""
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(scratch_folder())
            cleanup.callback(kill_all)  # a server that a check left running would hold its port against the last one
            snapshot = Snapshot(self._root, folder)

            def work(task: Task, cancel: Cancel) -> ToolError | None:
                try:
                    task.key.run(self._fleet, snapshot, task.request, cancel)
                except ToolError as error:  # no fault of the machine's
                    return error
                return None

            tasks = [Task(attempt, self._order.request) for attempt in self.attempts]
            for item in cleanup.enter_context(closing(spread(self._fleet, tasks, work))):
                if isinstance(item, Notice):
                    self._tell(item)
                elif isinstance(item.result, HivemindError):
                    item.key.trouble = str(item.result)
                elif item.key.has_passed:
                    self.winner = item.key
                    return

    def save_patch(self, attempt: Attempt) -> Path:
        path = self._folder / f"attempt-{attempt.number}.patch"
        # Wherever it is run, `git apply` takes names from the top of the repository.
        within = self._root.relative_to(find_top(self._root) or self._root)
        changes = [change._replace(name=(within / change.name).as_posix()) for change in attempt.changes]
        write_atomic(path, patch(changes), PRIVATE)
        return path

    def save_report(self, ending: str) -> Path:
        task = self._order.request.messages[0]["content"]
        parts = [f"# {ending}", f"Task:\n\n{_indented(task[-2000:])}", f"Check:\n\n{_indented(self._order.command)}"]
        parts += [f"Time: {self.seconds:.1f} s", *map(self._section, self.attempts)]
        if self.last_check:
            parts += [f"## In the project: the check {outcome(self.last_check)}", _indented(self.last_check.output)]
        path = self._folder / "report.md"
        write_atomic(path, ("\n\n".join(parts) + "\n").encode(errors="replace"), PRIVATE)
        for old in sorted(self._folder.parent.iterdir())[:-_KEPT_REPORTS]:
            shutil.rmtree(old, ignore_errors=True)
        return path

    def _section(self, it: Attempt) -> str:
        if not it.machines:
            return f"## Attempt {it.number}: not started"
        facts = {
            "Machines": f"{', then '.join(it.machines)} ({it.model})",
            "Work": f"{it.tokens:,} tokens written in {it.seconds:.1f} s",
            "Checks": str(it.checks),
            "Changed": ", ".join(change.name for change in it.changes) or "nothing",
            "Changed tests": ", ".join(touching_the_check(it.changes, self._order.command)),
            "Trouble": it.trouble,
        }
        title = f"## Attempt {it.number}: {f'the check {outcome(it.check)}' if it.check else 'stopped before a check'}"
        listed = "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact)
        return "\n\n".join((title, listed, *([_indented(it.check.output)] if it.check else [])))

    def _badness(self, it: Attempt) -> tuple[bool, bool, int, int]:
        """Only a guess, as a check's output has no fixed form."""
        status, output = it.check or (None, "")
        counted = [int(one or other) for one, other in _COUNTED_FAILURES.findall(output[-500:])]
        failures = sum(counted) or len(_FAILURE.findall(output))
        return status is None, bool(touching_the_check(it.changes, self._order.command)), failures, len(it.changes)


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.rstrip().split("\n")) if text.strip() else "(no output)"
