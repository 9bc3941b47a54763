"""The agent: it asks the model, runs the tools that it calls, and goes on until it answers."""

from __future__ import annotations

import time
from contextlib import closing
from functools import partial
from typing import Any, Callable, Generator, Iterator, Mapping, Sequence

from hivemind.agent.asking import Asker, Rescue, Stuck
from hivemind.agent.briefing import Briefing, brief
from hivemind.agent.coach import Coach
from hivemind.agent.context import ROOM, Context
from hivemind.agent.hints import file_hint
from hivemind.agent.history import MATERIAL, NUDGE, as_sent, is_prompt, tool_message, user_message
from hivemind.agent.hooks import Hooks
from hivemind.agent.routing import Router
from hivemind.agent.session import Session
from hivemind.cancel import Cancel
from hivemind.errors import HivemindError, UsageError
from hivemind.events import Done, Event, Notice, Reply, Routed, ToolFinished, ToolStarted
from hivemind.fleet import Fleet
from hivemind.request import Request, ToolCall
from hivemind.tools.approval import Approval, Approver, Proposal
from hivemind.tools.toolbox import Toolbox
from hivemind.tools.workspace import Workspace

Events = Generator[Event, None, None]

_HINT_CHARS = 600  # with the prompt; what is left of a first request of 650 tokens
_RESCUE_TOKENS = 3000
_PLANNING = "Plan only: read what you need, change nothing, and answer with a plan."


class Agent:
    """For one thread at a time. To force a route or a model from the start, set it on the session."""

    repairs = True  # the benchmark switches them off to measure them

    def __init__(
        self,
        fleet: Fleet,
        toolbox: Toolbox,
        session: Session,
        approve: Approver,
        *,
        triage: bool = True,
        escalate: bool = False,
        machine: str | None = None,  # this one alone, with no failover
        options: Mapping[str, Any] = {},  # Ollama's, such as temperature
        briefing: Callable[[Workspace], Briefing] = brief,  # makes the system prompt
    ) -> None:
        self.fleet, self.toolbox, self.session = fleet, toolbox, session
        self.think: bool | str | None = None
        self.read_only = False  # plan mode: every change and command is refused
        self.router = Router(fleet, session, triage, escalate)
        self.context = Context(fleet, session, self.request)
        self.asker = Asker(fleet, session, self.context, self.request)
        self._approve, self._machine, self._options = approve, machine, options
        self._hooks = Hooks(fleet.config.hooks, toolbox)
        self._brief, self._briefing = briefing, briefing(toolbox.workspace)
        self._told: set[str] = set()
        self._was_refused = False

    def turn(self, prompt: str, images: Sequence[str] = (), cancel: Cancel | None = None, words: str = "") -> Events:
        """Ends in `Done` or raises. However it ends, the session is saved and every call in it has a result.

        `words` is the part of the prompt that the user typed, if the rest is attached material.
        """
        started, words = time.monotonic(), words or prompt
        try:
            yield from self._begin(prompt, words, images)
            done = yield from self._work(words, cancel or Cancel())
            yield from self._news()
            yield done._replace(seconds=time.monotonic() - started)
        finally:
            self.session.close_open_calls()

    def retry(self, cancel: Cancel | None = None) -> Events:
        """The last prompt again, without what followed it. Files stay as they are."""
        messages = self.session.messages
        last = next((index for index in reversed(range(len(messages))) if is_prompt(messages[index])), None)
        if last is None:
            raise UsageError("There is no prompt to retry.")
        self.session.rewrite(messages[:last])
        return self.turn(messages[last]["content"], messages[last].get("images", ()), cancel)

    def compact(self, cancel: Cancel | None = None) -> Events:
        """Like a turn, it ends in `Done`."""
        started = time.monotonic()
        if not (yield from self.context.compact(cancel or Cancel())):
            raise HivemindError("There is nothing to compact.")
        routed = self.asker.routed._replace(context=self.context.window)
        yield Done(Reply(prompt_tokens=self.context.used), routed, time.monotonic() - started)

    def add_material(self, text: str) -> None:
        """Show the model something, such as a command's output, along with the next prompt."""
        self.session.add(user_message(text, MATERIAL))

    def clear(self) -> None:
        self.session.clear()
        self.router.restart()

    def warm(self) -> None:
        """Have the model loaded and the conversation so far read, in the background."""
        self.fleet.warm(self.request())

    def request(self) -> Request:
        """What the model would be sent now."""
        return Request(
            [{"role": "system", "content": self._briefing.text}, *map(as_sent, self.session.messages)],
            self.router.route,
            self.session.model,
            self._machine,
            self.toolbox.schemas,
            think=self.think,
            options={**self.context.options, **self._options},
            room=ROOM,
            retractable=True,
        )

    @property
    def _is_coached(self) -> bool:
        """A model is never urged towards a change that the user does not want."""
        return self.repairs and not self.read_only and not self._was_refused and "write_file" in self.toolbox.tools

    @property
    def _may_show_files(self) -> bool:
        return self.repairs and not self._hooks.guard("read_file")

    def _begin(self, prompt: str, words: str, images: Sequence[str]) -> Iterator[Event]:
        if not prompt.strip():
            raise UsageError("The prompt is empty.")
        self._briefing, self._was_refused = self._brief(self.toolbox.workspace), False
        self.asker.routed = Routed("", "", "")
        self.toolbox.history.begin_prompt()
        message = {**user_message(prompt), **({"images": list(images)} if images else {})}
        request = self.request()
        yield from self.router.consider(words, request._replace(messages=[request.messages[0], message]))
        if not self.session.messages:
            room = _HINT_CHARS - len(prompt) if self._may_show_files else 0
            if hint := file_hint(prompt, self.toolbox.workspace, room):
                self.add_material(hint)
        if self.read_only:
            self.add_material(_PLANNING)
        self.session.add(message)
        yield from self._news()

    def _work(self, prompt: str, cancel: Cancel) -> Generator[Event, None, Done]:
        while True:
            try:
                return (yield from self._steps(Coach(prompt, self.toolbox.workspace, self._may_show_files), cancel))
            except Stuck as reason:
                yield self._escalate(reason)

    def _steps(self, coach: Coach, cancel: Cancel) -> Generator[Event, None, Done]:
        while not coach.progress.dead_end:
            if (yield from self.context.make_room(cancel)):
                coach.progress.forget()
            done = yield from self._ask(coach, cancel)
            if not done.reply.calls:
                return done
            results = yield from self._act(done.reply, coach, cancel)
            coach.progress.note(done.reply.calls, results)
            if self._is_coached and (advice := coach.after_step(done.reply, results)):
                self.session.add(user_message(advice, NUDGE))
        raise Stuck(coach.progress.dead_end)

    def _ask(self, coach: Coach, cancel: Cancel) -> Generator[Event, None, Done]:
        if not self.repairs:
            return (yield from self.asker.ask_plainly(cancel))
        if rescued := (yield from self._rescue(coach, cancel)):
            return rescued
        done = yield from self.asker.ask(coach.reminder, partial(self._rescue, coach, cancel, is_idle=True), cancel)
        if not done.reply.calls and self._is_coached and (reason := coach.after_talk(done.reply.text)):
            return (yield from self._rescue(coach, cancel)) or (yield from self.asker.insist(reason, cancel)) or done
        return done

    def _rescue(self, coach: Coach, cancel: Cancel, is_idle: bool = False) -> Rescue:
        """Only early in a conversation: a dictation would cost a long one its cache, and miss what it has learned."""
        coach.idle += is_idle
        is_due = (is_idle or coach.has_stumbled) and self._is_coached
        if not is_due or self.context.used > _RESCUE_TOKENS or self.request().has_images:
            return None
        texts = coach.files_to_dictate()
        if texts and (done := (yield from self.asker.dictate(texts, coach.to_write, cancel))):
            return done
        if coach.floundering:
            raise Stuck(coach.floundering)
        return None

    def _act(self, reply: Reply, coach: Coach, cancel: Cancel) -> Generator[Event, None, list[ToolFinished]]:
        """The calls are in the saved session already, so after a crash they are known to have been begun."""
        results = []
        for call in reply.calls:
            yield ToolStarted(*call)
            with closing(self._run(call, coach, self.context.result_chars(len(reply.calls)), cancel)) as events:
                for event in events:
                    if isinstance(event, ToolFinished):
                        self.session.add(tool_message(call.name, event.text))
                        results.append(event)
                    yield event
        return results

    def _run(self, call: ToolCall, coach: Coach, max_chars: int, cancel: Cancel) -> Events:
        if self.repairs and (objection := coach.objection(call)):
            yield ToolFinished(call.name, False, objection)
        else:
            yield from self._hooks.around(call, self.toolbox.run(call, self._decide, cancel, max_chars), cancel)

    def _decide(self, proposal: Proposal) -> Approval:
        if self.read_only and proposal.kind != "read":
            return Approval(False, "plan", _PLANNING)
        approval = self._approve(proposal)
        self._was_refused |= not approval.granted
        return approval

    def _escalate(self, reason: Stuck) -> Notice:
        request = self.request()
        notice = self.router.stronger(request._replace(messages=request.messages[:1]), self.asker.routed.model)
        if notice is None:
            kept = "The session is saved: say" if self.session.save() else "Say"
            raise Stuck(f"Stopped: {reason}. {kept} how to go on, or use a stronger model.") from None
        return notice

    def _news(self) -> Iterator[Notice]:
        fresh = [problem for problem in self._briefing.problems if problem not in self._told]
        self._told.update(fresh)
        return map(Notice, filter(None, (*fresh, self.session.take_news())))
