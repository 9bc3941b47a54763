"""How full the model's window is, and making room in it.

Every request extends the last, so the server reads only what is new. Compaction breaks that and makes it read all
again, so it comes late and cuts deep.
"""

from __future__ import annotations

from contextlib import closing, suppress
from typing import Callable, Generator

from hivemind.agent.calls import recover_calls
from hivemind.agent.compaction import compacted, latest_work
from hivemind.agent.history import user_message
from hivemind.agent.session import Session
from hivemind.cancel import Cancel
from hivemind.errors import BadOutput, TooLong
from hivemind.events import Done, Event, Notice, Waiting
from hivemind.fleet import Fleet
from hivemind.request import Json, Request, message_tokens

ROOM = 16_384  # asked for from the start, because each change of size reloads the model
_MOST_RESERVE = 4096
_NOTES_TOKENS = 300
_ASK_FOR_NOTES = "Summarise briefly what you have found out and what is left to do. Call no tool."


class Context:
    def __init__(self, fleet: Fleet, session: Session, request: Callable[[], Request]) -> None:
        self._fleet, self._session, self._request = fleet, session, request
        self._windows: dict[str, int] = {}  # by route or model
        self._thinkers: set[str] = set()
        self._scale = 1.0  # the server's count of tokens, over our estimate

    @property
    def window(self) -> int:
        return self._windows.get(self._key, ROOM)

    @property
    def options(self) -> Json:
        """Bounded output, and little chance in it: an edit must copy text exactly. Reasoning needs its own setting."""
        return {"num_predict": self.window // 2, **({} if self._key in self._thinkers else {"temperature": 0.2})}

    @property
    def used(self) -> int:
        return round(self._request().tokens * self._scale)

    def result_chars(self, calls: int) -> int:
        """The room for each result of a step: together about a third of the window."""
        return self.window // min(calls, 8)

    def learn(self, request: Request, done: Done) -> None:
        self.resize(done.routed.context)
        if done.reply.prompt_tokens:
            # Old servers leave the cached part out of their count, so a low one is not believed.
            self._scale = min(max(done.reply.prompt_tokens / request.tokens, 0.7), 3.0)

    def resize(self, window: int) -> None:
        if window:
            self._windows[self._key] = window

    def make_room(self, cancel: Cancel) -> Generator[Event, None, bool]:
        """Compact if too little is left for a reply. Returns whether it did."""
        if self._key not in self._windows:
            request = self._request()
            best = self._fleet.plan(request._replace(messages=request.messages[:1])).candidates[0]
            self.resize(best.context)
            self._thinkers.update([self._key] if "thinking" in best.offer.traits.capabilities else [])
        if self.used <= self.window - min(self.window // 4, _MOST_RESERVE):
            return False
        return (yield from self.compact(cancel, keep=self.window // 5, least_gain=self.window // 8))

    def compact(self, cancel: Cancel, keep: int = 0, least_gain: int = 1) -> Generator[Event, None, bool]:
        """Keep about `keep` tokens of the latest work. Returns False, and does nothing, if too little would be won."""
        messages, window, before = self._session.messages, round(self.window / self._scale), self.used
        start = latest_work(messages, round(keep / self._scale))
        gain = sum(map(message_tokens, messages)) - sum(map(message_tokens, compacted(messages, start, "", window)))
        if gain * self._scale < least_gain:
            return False
        yield Waiting("compacting the conversation")
        notes = self._notes(cancel) if before + 2 * _NOTES_TOKENS < self.window else ""
        self._session.rewrite(compacted(messages, start, notes, window))
        yield Notice(f"Compacted the conversation from about {before:,} tokens to {self.used:,}.")
        return True

    @property
    def _key(self) -> str:
        return self._session.model or self._session.route or ""

    def _notes(self, cancel: Cancel) -> str:
        """The request keeps the tools, so that it extends the last one and is read from the cache."""
        request = self._request()
        options = {**request.options, "num_predict": _NOTES_TOKENS}
        messages = [*request.messages, user_message(_ASK_FOR_NOTES)]
        asked = self._fleet.chat(request._replace(messages=messages, options=options, think=False), cancel)
        with suppress(BadOutput, TooLong), closing(recover_calls(asked, request.tools)) as events:
            return "".join(event.reply.text for event in events if isinstance(event, Done)).strip()
        return ""
