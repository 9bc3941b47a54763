"""Getting a reply that can be used, from a model that does not always give one."""

from __future__ import annotations

from contextlib import closing, suppress
from typing import Callable, Generator, Iterator, Optional

from hivemind.agent.calls import recover_calls, understood
from hivemind.agent.calls.blocks import CUT_OFF
from hivemind.agent.calls.naming import Vocabulary
from hivemind.agent.context import Context
from hivemind.agent.dictation import Texts, dictated_texts, dictation_requests
from hivemind.agent.history import NUDGE, as_sent, is_prompt, user_message
from hivemind.agent.session import Session
from hivemind.cancel import Cancel
from hivemind.errors import BadOutput, BadRequest, Cancelled, HivemindError, TooLong
from hivemind.events import Done, Event, Notice, Reply, Retracted, Routed, Text, Thinking
from hivemind.fleet import Fleet
from hivemind.request import Json, Request, ToolCall, assistant_message

Rescue = Generator[Event, None, Optional[Done]]

TRIES = 3

# Under a schema the model can write nothing but calls, so ending the turn has to be one.
_ANSWER: Json = {
    "function": {
        "name": "answer",
        "parameters": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    }
}
_HOW_TO_RESCUE = '\nReply in JSON with "name" and "arguments". If no call is needed, use the name "answer" with "text".'
_LOOP_CHARS, _LOOP_UNIT = 3000, 300


class Stuck(HivemindError):
    """This model is getting nowhere. A stronger one might."""


class _Unusable(Exception):
    def __init__(self, problem: str, advice: str) -> None:
        self.problem, self.advice = problem, advice  # for the user, and for the model


class Asker:
    """Adds each reply to the session, along with whatever the model had to be told to give it."""

    def __init__(self, fleet: Fleet, session: Session, context: Context, request: Callable[[], Request]) -> None:
        self._fleet, self._session, self._context, self._request = fleet, session, context, request
        self.routed = Routed("", "", "")
        self.prompt_tokens = self.tokens = 0  # in all requests so far

    def ask(self, reminder: str, rescue: Callable[[], Rescue], cancel: Cancel) -> Generator[Event, None, Done]:
        """`rescue` comes before each new try. The last is under a JSON schema, which admits only a whole call."""
        for tries_left in reversed(range(TRIES)):
            try:
                done = yield from self._try(cancel, under_schema=not tries_left)
                return self._keep(done)
            except _Unusable as failure:
                problem = failure.problem
                if rescued := (yield from rescue()):
                    return rescued
                if tries_left:
                    yield Notice(f"{self.routed.model} {problem}; asking again.")
                    self._session.add(
                        user_message(failure.advice + reminder + _HOW_TO_RESCUE * (tries_left == 1), NUDGE)
                    )
        raise Stuck(f"{self.routed.model} {problem} ({TRIES} tries)")

    def ask_plainly(self, cancel: Cancel) -> Generator[Event, None, Done]:
        """With no repair at all, to measure what the repairs are worth."""
        request = self._request()
        return self._keep((yield from self._relay(request, self._fleet.chat(request, cancel))))

    def insist(self, reason: str, cancel: Cancel) -> Rescue:
        """For talk where a call seems due. If the model has none to make, its answer stands and no trace is left."""
        nudge, request = user_message(reason + _HOW_TO_RESCUE, NUDGE), self._request()
        request = request._replace(messages=[*request.messages, as_sent(nudge)])
        with suppress(BadOutput, BadRequest, TooLong):
            done = yield from self._under_schema(request, cancel)
            if done.reply.calls:
                self._session.add(nudge)
                return self._keep(done)
        return None

    def dictate(self, texts: Texts, to_write: Callable[[Texts, Texts], Texts], cancel: Cancel) -> Rescue:
        """A reply that writes these files anew, if the model gives texts that will do. If not, no trace is left."""
        yield Notice(f"Asking {self.routed.model} to write out {', '.join(texts)} in full.")
        task, usual = "\n".join(it["content"] for it in self._session.messages if is_prompt(it)), self._request()
        with suppress(BadOutput, BadRequest, TooLong, _Unusable):
            for request in dictation_requests(usual, task, texts):
                done = yield from self._relay(request, self._fleet.chat(request, cancel), is_shown=False)
                if "```" not in done.reply.text:  # within a block, what looks like a call is the file's text
                    calls = understood(done.reply, usual.tools).calls
                elif new := to_write(dictated_texts(done.reply.text, texts), texts):
                    calls = [ToolCall("write_file", {"path": path, "content": new[path]}) for path in new]
                else:
                    continue
                if not calls:
                    break
                self._session.add(user_message("Make the change now.", NUDGE))
                return self._keep(done._replace(reply=Reply(calls=calls)))
        return None

    def _try(self, cancel: Cancel, under_schema: bool) -> Generator[Event, None, Done]:
        try:
            try:
                done = yield from self._once(cancel, under_schema)
            except TooLong as error:
                self._context.resize(error.context)
                if not (yield from self._context.compact(cancel)):
                    raise
                done = yield from self._once(cancel, under_schema)
        except BadOutput:
            advice = "Your reply could not be read, so nothing was done. Try again, with valid JSON in any call."
            raise _Unusable("wrote something that the server could not read", advice) from None
        _check(done.reply)
        return done

    def _once(self, cancel: Cancel, under_schema: bool) -> Generator[Event, None, Done]:
        request = self._request()
        if not under_schema:
            return (yield from self._relay(request, recover_calls(self._fleet.chat(request, cancel), request.tools)))
        done = yield from self._under_schema(request, cancel)
        if done.reply.text:
            yield Text(done.reply.text)
        return done

    def _under_schema(self, request: Request, cancel: Cancel) -> Generator[Event, None, Done]:
        """Yields no text. The tools stay in the request, so that it is read from the cache."""
        tools = [*request.tools, _ANSWER]
        request = request._replace(format=Vocabulary(tools).schema())
        events = recover_calls(self._fleet.chat(request, cancel), tools)
        done = yield from self._relay(request, events, is_shown=False)
        answers = [str(call.arguments.get("text", "")) for call in done.reply.calls if call.name == "answer"]
        return done._replace(reply=done.reply._replace(text=answers[0], calls=())) if answers else done

    def _relay(
        self, request: Request, events: Generator[Event, None, None], is_shown: bool = True
    ) -> Generator[Event, None, Done]:
        talk: list[str] = []
        try:
            with closing(events):
                for event in _stopping_loops(events):
                    if isinstance(event, Done):
                        self._context.learn(request, event)
                        self.prompt_tokens += event.reply.prompt_tokens
                        self.tokens += event.reply.tokens
                        return event
                    if isinstance(event, Retracted):
                        talk.clear()
                    if isinstance(event, Text) and is_shown:
                        talk.append(event.text)
                    if self._is_news(event) and (is_shown or not isinstance(event, Text)):
                        yield event
        except (KeyboardInterrupt, GeneratorExit, Cancelled):
            if talk:  # the user has seen it, and may refer to it
                self._session.add(assistant_message("".join(talk) + " [interrupted]"))
            raise
        raise HivemindError("The reply broke off.")

    def _is_news(self, event: Event) -> bool:
        if not isinstance(event, Routed):
            return True
        earlier, self.routed = self.routed, event
        return event[:3] != earlier[:3]

    def _keep(self, done: Done) -> Done:
        self._session.add(assistant_message(done.reply.text.strip(), done.reply.calls))
        return done


def fault_advice(fault: str) -> str:
    smaller = " If it was long, do the work in smaller pieces." if fault == CUT_OFF else ""
    return f"Your last tool call {fault}, so it was not run. Make it again.{smaller}"


def _check(reply: Reply) -> None:
    if reply.fault and not reply.calls:
        raise _Unusable(f"wrote a tool call that {reply.fault}", fault_advice(reply.fault))
    if not reply.calls and not reply.text.strip():
        raise _Unusable(
            "gave an empty reply", "Your reply was empty. If the task is done, say so. If not, call a tool."
        )


def _stopping_loops(events: Iterator[Event]) -> Iterator[Event]:
    """A model that repeats one phrase would go on to its token limit, for minutes."""
    recent = ""
    for event in events:
        yield event
        if isinstance(event, (Text, Thinking)):
            recent += event.text
            if len(recent) >= _LOOP_CHARS:
                period = recent.find(recent[:_LOOP_UNIT], 1)
                if 0 < period <= _LOOP_UNIT and recent[period:] == recent[:-period]:
                    yield Retracted("it repeats itself, so it was cut")
                    raise _Unusable("kept repeating itself and was cut off", "You were repeating yourself. Be brief.")
                recent = ""
