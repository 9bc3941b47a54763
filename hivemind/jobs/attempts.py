"""One attempt at a task: an agent in a copy of the project, told of the check's failures until it passes."""

from __future__ import annotations

import time
from contextlib import closing
from typing import Callable, Mapping, NamedTuple, Sequence

from hivemind.agent.asking import Stuck
from hivemind.agent.briefing import brief
from hivemind.agent.history import clipped
from hivemind.agent.loop import Agent
from hivemind.agent.session import Session
from hivemind.cancel import Cancel
from hivemind.errors import BadRequest, TooLong
from hivemind.events import Done, Event, ToolStarted, Waiting
from hivemind.fleet import Fleet
from hivemind.jobs.changes import Change
from hivemind.jobs.copies import Copy, Snapshot
from hivemind.request import Request
from hivemind.system.processes import Running
from hivemind.tools.approval import Approval, Proposal, unattended
from hivemind.tools.history import History
from hivemind.tools.shell import Finished, Shell
from hivemind.tools.toolbox import Toolbox

REPAIRS = 3

_FEEDBACK_CHARS = 3000
_GOAL = "Afterwards this check is run for you, and must pass: {command}"
_FAILED = (
    "The check `{command}` {outcome}:\n{output}\n\nFix the cause in the code. Do not weaken the check or the tests."
)
_UNCHANGED = "No file has been changed yet. Do the task with the tools."
_ONLY_THE_CHECK = "Only the check can be run here. Use the file tools."


class Order(NamedTuple):
    """What all attempts are to do."""

    request: Request  # the task is its one message
    command: str
    trust: bool  # the model may run commands other than the check
    sandbox: bool


class Step(NamedTuple):
    """What an attempt is doing. A milestone is worth a line of its own."""

    attempt: Attempt
    text: str
    is_milestone: bool = False


def outcome(check: Finished) -> str:
    if check.status is None:
        return 'met the time limit ("commands.timeout" in the config)'
    return f"failed with exit status {check.status}" if check.status else "passed"


class Attempt:
    def __init__(self, number: int, order: Order, project: Toolbox, tell: Callable[[Step], object]) -> None:
        self.number = number
        self.machines: list[str] = []
        self.model = self.answer = self.trouble = ""
        self.tokens = self.checks = 0
        self.seconds = 0.0
        self.changes: Sequence[Change] = ()
        self.check: Finished | None = None  # of those changes
        self._order, self._project, self._tell = order, project, tell
        self._session = Session()
        self._copy: Copy | None = None
        self._prompt = f"{order.request.messages[0]['content']}\n\n{_GOAL.format(command=order.command)}"

    @property
    def has_passed(self) -> bool:
        return bool(self.changes and self.check and self.check.status == 0)

    def run(self, fleet: Fleet, snapshot: Snapshot, pinned: Request, cancel: Cancel) -> None:
        """If the machine fails, this raises, and can be called again to go on with another."""
        started = time.monotonic()
        self.machines.append(pinned.machine or "")
        self._session.route, self._session.model = pinned.route, pinned.model
        self.model = pinned.model or ""
        self._tell(Step(self, f"working with {self.model} on {pinned.machine}", is_milestone=True))
        copy = self._copy = self._copy or Copy(snapshot, snapshot.root.with_name(f"attempt-{self.number}"))
        toolbox = _CopyToolbox(copy, self._project, fleet, self._order.sandbox)
        briefing = brief(self._project.workspace)  # the user's memory is kept by the project's path
        agent = Agent(
            fleet,
            toolbox,
            self._session,
            self._approve,
            triage=False,
            machine=pinned.machine,
            briefing=lambda _: briefing,
        )
        agent.think = pinned.think
        try:
            while not self.has_passed and self.checks <= REPAIRS and not self.trouble:
                self._turn(agent, cancel)
                self._check(copy, toolbox.shell, cancel)
        finally:
            self.tokens += agent.asker.tokens
            self.seconds += time.monotonic() - started

    def _turn(self, agent: Agent, cancel: Cancel) -> None:
        images = () if self._session.messages else self._order.request.messages[0].get("images", ())
        try:
            with closing(agent.turn(self._prompt, images, cancel)) as events:
                for event in events:
                    self._follow(event)
        except Stuck:  # what it has done may pass all the same, and the check's output may get it going again
            self.answer = ""
        except (TooLong, BadRequest) as error:
            self.trouble = str(error)

    def _follow(self, event: Event) -> None:
        if isinstance(event, Done):
            self.answer = event.reply.text
        elif isinstance(event, Waiting):
            self._tell(Step(self, event.what))
        elif isinstance(event, ToolStarted):
            self._tell(Step(self, f"{event.name} {next(iter(event.arguments.values()), '')}"))

    def _check(self, copy: Copy, shell: Shell, cancel: Cancel) -> None:
        command, changes = self._order.command, copy.changes()
        self._tell(Step(self, f"running {command}"))
        check = shell.run(command, cancel)
        copy.restore(changes)  # what the check writes is no part of the work
        self.changes, self.check, self.checks = changes, check, self.checks + 1
        output = clipped(check.output.replace(str(copy.root), ".").strip(), _FEEDBACK_CHARS)
        failed = _FAILED.format(command=command, outcome=outcome(check), output=output)
        self._prompt = _UNCHANGED if check.status == 0 else failed
        self._tell(Step(self, f"the check {outcome(check)}{'' if changes else ', with nothing changed'}", True))

    def _approve(self, proposal: Proposal) -> Approval:
        """Writes to the copy are approved later, as one diff. A command's effects could not wait for that."""
        if proposal.kind == "command" and not self._order.trust and proposal.subject.strip() != self._order.command:
            return Approval(False, "verify", _ONLY_THE_CHECK)
        return unattended("verify")(proposal)


class _CopyShell(Shell):
    def __init__(self, copy: Copy, fleet: Fleet, sandbox: bool) -> None:
        super().__init__(copy.root, fleet.config.commands, sandbox)
        self._copy = copy

    def _start(self, command: str, env: Mapping[str, str], stdin: bytes) -> Running:
        return super()._start(self._copy.localised(command), {**self._copy.environment, **env}, stdin)


class _CopyToolbox(Toolbox):
    def __init__(self, copy: Copy, project: Toolbox, fleet: Fleet, sandbox: bool) -> None:
        super().__init__(copy.root, fleet.config.commands, sandbox)
        self.shell = _CopyShell(copy, fleet, sandbox)
        self.history = History(self.workspace, copy.root.with_name(".undo"))  # it goes with the copy
        self._project = project

    def record(self, proposal: Proposal, approval: Approval) -> None:
        """In the project's record, which outlasts the copy."""
        self._project.record(proposal, approval)
