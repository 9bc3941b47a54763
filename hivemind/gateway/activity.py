"""What the gateway is doing and has done. No prompt or answer is kept, nor an error that might quote one."""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager
from typing import Callable, Iterable, Iterator

from hivemind.events import Done, Event, Notice, Reply, Routed, Text, Thinking, Waiting
from hivemind.gateway.metrics import Totals, observe
from hivemind.gateway.refusal import HUNG_UP, as_refusal
from hivemind.request import Json

_RECENT_VISITS = 30
_OUTCOMES = {
    200: "answered",
    400: "bad request",
    404: "unknown model",
    HUNG_UP: "client left",
    502: "unusable answer",
    503: "no machine could answer",
}


class Visit:
    """One request to a model."""

    def __init__(self, dialect: str, asked: str) -> None:
        self.dialect, self.asked = dialect, asked[:100]
        self.routes: list[Routed] = []  # more than one after a failover
        self.notices: list[str] = []
        self.state = "choosing a machine"
        self.status = 0  # until it is over
        self.reply = Reply()  # the counters only
        self.first_token: float | None = None
        self._at, self._started, self._ended = time.time(), time.monotonic(), 0.0

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    def follow(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, (Text, Thinking)):
                self.state = "writing" if isinstance(event, Text) else "thinking"
                self.first_token = self.first_token or self.seconds
            elif isinstance(event, Routed):
                self.routes.append(event)
            elif isinstance(event, Waiting):
                self.state = event.what
            elif isinstance(event, Notice):
                self.notices.append(event.text)
            elif isinstance(event, Done):
                self.reply = Reply(prompt_tokens=event.reply.prompt_tokens, tokens=event.reply.tokens)
            yield event

    def end(self, status: int, code: str | None = None) -> None:
        self.status, self._ended = status, time.monotonic()
        self.state = "prompt too long" if code == "context_length_exceeded" else _OUTCOMES.get(status, "failed")

    def as_json(self) -> Json:
        routed = self.routes[-1] if self.routes else Routed("", "", "")
        return {
            "at": self._at,
            "dialect": self.dialect,
            "asked": self.asked,
            **routed._asdict(),
            "failovers": len(self.routes[1:]),
            "notices": list(self.notices),
            "state": self.state,
            "status": self.status,
            "seconds": round(self.seconds, 3),
            "prompt_tokens": self.reply.prompt_tokens,
            "tokens": self.reply.tokens,
        }


class Activity:
    def __init__(self, on_finish: Callable[[Visit], object]) -> None:
        self._on_finish = on_finish
        self._lock = threading.Lock()
        self._in_flight: list[Visit] = []
        self._recent: deque[Visit] = deque(maxlen=_RECENT_VISITS)
        self._totals: Totals = defaultdict(int)

    @contextmanager
    def visit(self, dialect: str, asked: str) -> Iterator[Visit]:
        visit = Visit(dialect, asked)
        with self._lock:
            self._in_flight.append(visit)
        try:
            yield visit
            visit.end(200)
        except Exception as error:
            refusal = as_refusal(error)
            visit.end(refusal.status, refusal.code)
            raise
        finally:
            with self._lock:
                self._in_flight.remove(visit)
                self._recent.appendleft(visit)
                self._count(visit)
            self._on_finish(visit)

    def report(self) -> Json:
        with self._lock:
            return {
                "in_flight": [visit.as_json() for visit in self._in_flight],
                "recent": [visit.as_json() for visit in self._recent],
            }

    def totals(self) -> Totals:
        with self._lock:
            return {**self._totals, ("requests_in_flight", ()): len(self._in_flight)}

    def _count(self, visit: Visit) -> None:
        """No label holds a client's words, so a client cannot make the series grow without end."""
        routed = visit.routes[-1] if visit.routes else Routed("", "", "")
        where = (routed.machine, routed.model)
        self._totals["requests_total", (visit.dialect, *where, str(visit.status))] += 1
        for left in visit.routes[:-1]:
            self._totals["failovers_total", (left.machine,)] += 1
        if visit.routes and visit.status == 200:
            self._totals["prompt_tokens_total", where] += visit.reply.prompt_tokens
            self._totals["answer_tokens_total", where] += visit.reply.tokens
            observe(self._totals, "request_seconds", visit.seconds)
            observe(self._totals, "first_token_seconds", visit.first_token or visit.seconds)
