"""Running one call: check its arguments, let the tool propose and act, and turn any failure into a result."""

from __future__ import annotations

import json
import os
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Generator, Iterable, NamedTuple

from hivemind.cancel import Cancel
from hivemind.config import Commands
from hivemind.errors import Cancelled, HivemindError
from hivemind.events import Event, ToolFinished
from hivemind.request import Json, ToolCall
from hivemind.storage import PRIVATE, project_home
from hivemind.tools.approval import Approval, Approver, Proposal
from hivemind.tools.history import History
from hivemind.tools.table import TOOLS, Tool, ToolError
from hivemind.tools.workspace import Workspace

if TYPE_CHECKING:
    from hivemind.tools.shell import Shell

MAX_CHARS = 50_000
_MIN_CHARS = 500  # room for a tool to say how to get the rest
_MAX_RECORD_BYTES = 5_000_000


class Toolbox:
    """The tools at work in one project. Several threads may run calls at once."""

    def __init__(
        self,
        root: Path,
        commands: Commands,
        sandbox: bool = True,
        extra: Callable[[], Iterable[Tool]] = tuple,  # asked each time, as servers may be slow to start
    ) -> None:
        self.workspace = Workspace(root)
        self.history = History(self.workspace)
        self._commands, self._sandbox, self._extra = commands, sandbox, extra

    @cached_property
    def shell(self) -> Shell:
        from hivemind.tools.shell import Shell

        return Shell(self.workspace.root, self._commands, self._sandbox)

    @property
    def tools(self) -> dict[str, Tool]:
        return {**TOOLS, **{tool.name: tool for tool in self._extra() if tool.name not in TOOLS}}

    @property
    def schemas(self) -> list[Json]:
        return [tool.schema for tool in self.tools.values()]

    def run(
        self, call: ToolCall, approve: Approver, cancel: Cancel | None = None, max_chars: int = MAX_CHARS
    ) -> Generator[Event, None, None]:
        """Yield `ToolOutput` and `Notice`, and last `ToolFinished`, whose text has at most `max_chars`.

        Cancelling and Ctrl-C raise. A command that they stop first yields a `ToolFinished` with its output so far.
        """
        use = Use(self, approve, cancel or Cancel(), max(_MIN_CHARS, min(max_chars, MAX_CHARS)))
        try:
            use.cancel.check()
            tool = self._named(call.name)
            outcome = tool.run(use, **tool.checked(call.arguments))
            ok, text = True, outcome if isinstance(outcome, str) else (yield from outcome)
        except Cancelled:
            raise
        except HivemindError as error:
            ok, text = False, str(error)
        except OSError as error:
            ok, text = False, f"{call.name} failed: {error.strerror or error}."
        yield ToolFinished(call.name, ok, _fitted(text, use.max_chars))

    def record(self, proposal: Proposal, approval: Approval) -> None:
        """Add a line to the record of actions, which is kept where a confined command cannot change it."""
        entry = {"time": time.strftime("%Y-%m-%dT%H:%M:%S%z"), "tool": proposal.tool, "subject": proposal.subject}
        line = json.dumps({**entry, "granted": approval.granted, "how": approval.how})
        path = project_home(self.workspace.root) / "actions.jsonl"
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, PRIVATE)) as file:
                file.write(f"{line}\n".encode())
            if path.stat().st_size > _MAX_RECORD_BYTES:
                path.replace(path.with_name("actions.old.jsonl"))
        except OSError as error:
            raise ToolError(f"Nothing was done, as it cannot be recorded in {path}: {error.strerror}.") from None

    def _named(self, name: str) -> Tool:
        tools = self.tools
        if name not in tools:
            raise ToolError(f'There is no tool "{name[:80]}". The tools are: {", ".join(tools)}.')
        return tools[name]


class Use(NamedTuple):
    """What a tool is given beside its arguments."""

    toolbox: Toolbox
    approve: Approver
    cancel: Cancel
    max_chars: int

    @property
    def workspace(self) -> Workspace:
        return self.toolbox.workspace

    def permit(self, proposal: Proposal) -> None:
        """Return only if the tool may go ahead."""
        approval = self.approve(proposal)
        self.cancel.check()
        self.toolbox.record(proposal, approval)
        if not approval.granted:
            advice = approval.reason or "The user said no. Do not try it another way; ask what they want instead."
            raise ToolError(f"Refused, so nothing was done. {advice}")


def _fitted(text: str, max_chars: int) -> str:
    """Within the limit, and valid Unicode even where a file's name or bytes are not."""
    if len(text) > max_chars:
        text = f"{text[: max_chars - 60]}\n[cut: {len(text) - max_chars + 60} more characters]"
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
