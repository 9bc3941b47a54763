"""`hmc --verify`: show the attempts, offer the change that passed, and check it once more in the project."""

from __future__ import annotations

import signal
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from hivemind.agent.context import ROOM
from hivemind.agent.history import clipped
from hivemind.cli.attachments import mentioned, user_message
from hivemind.cli.chat.approval import Gate
from hivemind.cli.keyboard.prompt import Prompt
from hivemind.cli.output.progress import Progress
from hivemind.cli.output.screen import duration, put, say
from hivemind.cli.output.view import View, emit, tell
from hivemind.cli.program import as_failure, join_prompt
from hivemind.config import load_config
from hivemind.errors import HivemindError, UsageError
from hivemind.events import Notice
from hivemind.fleet import Fleet
from hivemind.jobs import changes
from hivemind.jobs.attempts import Attempt, Order, Step, outcome
from hivemind.jobs.verify import Contest
from hivemind.request import Request
from hivemind.system.sandbox import describe_sandbox, sandbox_name
from hivemind.tools.approval import Proposal
from hivemind.tools.git import watch_for_programs
from hivemind.tools.shell import Finished
from hivemind.tools.table import TOOLS
from hivemind.tools.toolbox import Toolbox

MAX_ATTEMPTS = 20

_SHOWN_LINES = 12
_RECALLED_DIFF_CHARS = 3000


def run_verified(args: Namespace, material: str) -> None:
    """Returns only if a change was applied, and the check passes in the project."""
    _check_usage(args, material)
    for name in ("SIGTERM", "SIGHUP"):  # so that the copies are removed
        with suppress(AttributeError):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    while True:
        try:
            return _Verifier(args, material).run()
        except _Redirected as wish:
            material = join_prompt(str(wish), material)


class _Redirected(Exception):
    """The user turned the change down, and said what to do instead. The message tells the next attempts."""


def _check_usage(args: Namespace, material: str) -> None:
    if args.verify is None or not args.verify.strip() or not (args.prompt.strip() or material.strip()):
        raise UsageError('A check and a task are needed. Try: hmc --verify "pytest -q" --best-of 2 "fix the parser"')
    if args.best_of is not None and not 1 <= args.best_of <= MAX_ATTEMPTS:
        raise UsageError(f"--best-of should be from 1 to {MAX_ATTEMPTS}, not {args.best_of}.")
    for flag in ("plan", "resume", "escalate"):
        if getattr(args, flag):
            raise UsageError(f"--verify cannot be used with --{flag}.")


class _Verifier:
    def __init__(self, args: Namespace, material: str) -> None:
        prompt = Prompt(on_key=lambda: None)
        if not args.trust and not prompt.is_attended:
            raise HivemindError("The task is not done: changes need --trust, or a terminal to ask on.")
        fleet = Fleet(load_config(args.config))
        self._as_json, self._command = args.json, args.verify.strip()
        self._gate = Gate(prompt, View(), args.trust)  # no events are being shown, so there is nothing to pause
        self._toolbox = Toolbox(Path.cwd(), fleet.config.commands, sandbox=not args.no_sandbox)
        self._progress = Progress("")
        if args.no_sandbox or sandbox_name() is None:
            self._say(describe_sandbox(args.no_sandbox), "yellow")
        order = Order(_request(fleet, args, material), self._command, args.trust, not args.no_sandbox)
        self._contest = Contest(fleet, self._toolbox, order, args.best_of, self._tell)

    def run(self) -> None:
        contest, count = self._contest, len(self._contest.attempts)
        self._say(
            f"{count} attempt{'s' * (count > 1)}, in {'copies' if count > 1 else 'a copy'} of the project.", "dim"
        )
        try:
            with self._progress:
                contest.run()
            winner = contest.winner or self._give_up()
            self._offer(winner)
        except (HivemindError, OSError, KeyboardInterrupt) as error:
            failure, best = as_failure(error), contest.best
            kept = f"\nAttempt {best.number} is kept: git apply {contest.save_patch(best)}" if best else ""
            failure.args = (f"{failure}{kept}\nReport: {contest.save_report(str(failure))}",)
            raise failure from None
        self._finish(winner, contest.save_report(f"Attempt {winner.number} passed, and was applied."))

    def _give_up(self) -> Attempt:
        attempts = self._contest.attempts
        best = self._contest.best or attempts[0]
        if best.check and best.check.status != 0:
            self._show_output(best.check)
        why = "No attempt passed" if self._contest.best else "No attempt changed anything"
        troubles = dict.fromkeys(it.trouble for it in attempts if it.trouble)
        raise HivemindError(" ".join([f"{why}. The project is as it was.", *troubles]))

    def _offer(self, winner: Attempt) -> None:
        toolbox, names = self._toolbox, [change.name for change in winner.changes]
        self._say(f"Attempt {winner.number} passed, on {winner.machines[-1]}.", "green")
        if tests := changes.touching_the_check(winner.changes, self._command):
            self._say(f"It changes the tests or the check itself: {', '.join(tests)}. Look at those first.", "yellow")
        diff = changes.diff(winner.changes)
        is_secret = any(toolbox.workspace.is_secret(name, diff) for name in names)
        subject = ", ".join(names) if len(names) <= 3 else f"{len(names)} files"
        proposal = Proposal("verify", "write", subject, diff, is_secret)
        approval = self._gate(proposal)
        toolbox.record(proposal, approval)
        if approval.reason and not is_secret:
            refused = clipped(diff, _RECALLED_DIFF_CHARS)
            raise _Redirected(f"This change was turned down, and is not in the files:\n{refused}\n{approval.reason}")
        if not approval.granted:
            raise HivemindError("The change was not applied.")
        changes.apply(winner.changes, toolbox)
        self._check_in_project()

    def _check_in_project(self) -> None:
        toolbox, check, but = self._toolbox, None, ""
        planted = watch_for_programs(toolbox.workspace.root)  # the check runs code that the model wrote
        try:
            with self._progress:
                self._progress.update("project", 0, note=f"running {self._command}")
                check = self._contest.last_check = toolbox.shell.run(self._command)
        finally:
            for warning in planted():
                self._say(warning, "yellow")
            if (not check or check.status != 0) and (left := toolbox.history.take_back().refused):
                but = f", except in {', '.join(left)}: changed again meanwhile"
        if check.status != 0:
            self._show_output(check)
            raise HivemindError(f"In the project itself the check {outcome(check)}, so the change was taken back{but}.")

    def _finish(self, winner: Attempt, report: Path) -> None:
        tokens, seconds = sum(it.tokens for it in self._contest.attempts), self._contest.seconds
        names = [change.name for change in winner.changes]
        if self._as_json:
            emit("text", text=winner.answer)
            facts = {"machine": winner.machines[-1], "model": winner.model, "changed": names, "report": str(report)}
            emit("done", tokens=tokens, seconds=round(seconds, 3), **facts)
            return
        put(winner.answer.strip() or f"Changed {', '.join(names)}.")
        say("Applied, and the check passes in the project too. /undo or hmc --undo takes it back.", "green")
        say(f"[{tokens:,} tokens, {duration(seconds)}; report: {report}]", "dim")

    def _tell(self, news: Step | Notice) -> None:
        if isinstance(news, Notice):
            self._say(news.text, "yellow")
            return
        name = f"attempt {news.attempt.number}"
        self._progress.update(name, 0, note=f"{news.attempt.machines[-1]}: {news.text}")
        if news.is_milestone:
            self._say(f"{name.capitalize()}: {news.text}.", "dim")

    def _show_output(self, check: Finished) -> None:
        if check.output.strip():
            self._say("\n".join(f"  {line}" for line in check.output.rstrip().split("\n")[-_SHOWN_LINES:]), "dim")

    def _say(self, text: str, style: str) -> None:
        tell(text, style, self._as_json, self._progress.say)


def _request(fleet: Fleet, args: Namespace, material: str) -> Request:
    message = user_message(join_prompt(args.prompt, material), mentioned(args.prompt))
    tools = [tool.schema for tool in TOOLS.values()]
    request = Request([message], args.route or "interactive", args.model, tools=tools, think=args.think, room=ROOM)
    if args.route or args.model or args.no_triage:
        return request
    return fleet.roomy_enough(request._replace(route=fleet.triage(args.prompt.strip() or material).route))
