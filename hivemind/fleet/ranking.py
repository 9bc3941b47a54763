"""Which machine will finish first. A pure function of what is known, so `--explain` shows the real decision."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

from hivemind.backends.base import Installed, Traits
from hivemind.config import Machine, model_key
from hivemind.fleet.ledger import Lease, State
from hivemind.fleet.record import Record
from hivemind.fleet.window import DEFAULT, Window, answer_limit
from hivemind.request import Request

# Guesses for a model that no machine has been measured with, between a CPU and a gaming GPU.
_WRITE_PACE_PER_BILLION = 0.007
_READ_TO_WRITE_PACE = 0.1
_LOAD_BYTES_PER_SECOND = 1e9
_ANSWER_TOKENS = 300

_BENCH_SECONDS = 30.0  # added to a machine that failed lately
_MOVING_SECONDS = 0.25  # added to leaving a conversation's cache, so that noise moves none
_CHEAP_TRIAL_TOKENS = 2000
_THINKING_ROOM = 8192


class Offer(NamedTuple):
    """A machine that is up and has the model."""

    machine: Machine
    installed: Installed
    traits: Traits
    loaded: int | None  # the context that it is loaded with; 0 if the server does not say
    pinned: int = 0

    @property
    def key(self) -> str:
        return model_key(self.installed.name)

    @property
    def limit(self) -> int:
        return min(self.pinned or self.traits.context, self.traits.context)


class Candidate(NamedTuple):
    """An offer, with what the request is expected to cost there, in seconds."""

    offer: Offer
    window: Window
    context: int
    prompt_tokens: int
    cached_tokens: int
    ahead: int  # requests in flight
    queue: float
    load: float
    read: float
    write: float
    measured: bool
    benched: bool
    trial: bool = False

    @property
    def machine(self) -> Machine:
        return self.offer.machine

    @property
    def model(self) -> str:
        return self.offer.installed.name

    @property
    def limit(self) -> int:
        return self.offer.limit

    @property
    def first_token(self) -> float:
        return self.queue + self.load + self.read

    @property
    def seconds(self) -> float:
        return self.first_token + self.write

    @property
    def reason(self) -> str:
        cold = "not loaded" if self.offer.loaded is None else "loaded with another context"
        facts = (
            (True, f"{cold} (about {self.load:.1f} s)" if self.load else "loaded"),
            (True, f"{self.ahead} ahead (about {self.queue:.1f} s)" if self.ahead else "idle"),
            (self.cached_tokens, "has read this conversation"),
            (not self.measured, "not measured yet" + (", so it gets a try" if self.trial else "")),
            (self.benched, "failed lately"),
        )
        return ", ".join(words for holds, words in facts if holds)


def rank(offers: Sequence[Offer], request: Request, state: State, now: float) -> list[Candidate]:
    """Best first. The offers are of one model, in the route's order, which breaks ties."""
    records = [state.record(offer.machine.address, offer.key) for offer in offers]
    typical = _typical(records, offers[0].installed)
    candidates = [
        _estimate(offer, record, typical, state.leases_on(offer.machine.address), request, now)
        for offer, record in zip(offers, records)
    ]
    under_way = any(message["role"] == "assistant" for message in request.messages)
    if not under_way and not any(_holds_conversation(candidate) for candidate in candidates):
        candidates = _with_trials(candidates)
    return sorted(candidates, key=_cost)


def _cost(candidate: Candidate) -> tuple[bool, float]:
    extra = _BENCH_SECONDS * candidate.benched - _MOVING_SECONDS * _holds_conversation(candidate)
    return not candidate.trial, round(candidate.seconds + extra, 2)


def _holds_conversation(candidate: Candidate) -> bool:
    return 0 < candidate.cached_tokens < candidate.prompt_tokens


def _with_trials(candidates: list[Candidate]) -> list[Candidate]:
    """Only a try shows whether an unmeasured machine is the fast one. It gets one when that risks little."""
    all_cold = all(candidate.load for candidate in candidates)

    def is_cheap(it: Candidate) -> bool:
        return (all_cold or not it.load) and not it.ahead and it.prompt_tokens <= _CHEAP_TRIAL_TOKENS

    return [it._replace(trial=is_cheap(it) and not it.measured and not it.benched) for it in candidates]


def _estimate(
    offer: Offer, record: Record, typical: Record, leases: Sequence[Lease], request: Request, now: float
) -> Candidate:
    tokens = record.tokens_in(request)
    window = Window.around(tokens, request, offer.limit, pinned=bool(offer.pinned))
    # A model that is still loading is listed nowhere, and a request in flight decides what the next one finds.
    coming = [lease.context for lease in leases if lease.model == offer.key]
    loaded = (coming[-1] or offer.loaded or DEFAULT) if coming else offer.loaded
    thinks = "thinking" in offer.traits.capabilities and request.think is not False
    room = request.room or (_THINKING_ROOM if thinks and loaded is None else 0)
    context = window.choose(loaded or 0, room, record.memory_context if now < record.memory_until else 0)
    is_warm = context == loaded
    cached = record.cached_tokens if is_warm and record.holds_start_of(request) else 0
    write_pace = record.write_pace or typical.write_pace
    read_pace = record.read_pace or typical.read_pace or write_pace * _READ_TO_WRITE_PACE
    return Candidate(
        offer,
        window,
        context,
        tokens,
        cached,
        ahead=len(leases),
        queue=_queue_seconds(leases, now),
        load=0 if is_warm else record.load_seconds or typical.load_seconds,
        read=(tokens - cached) * read_pace,
        write=min(typical.answer_tokens, answer_limit(request)) * write_pace,
        measured=record.is_measured(now),
        benched=now < record.benched_until,
    )


def _queue_seconds(leases: Sequence[Lease], now: float) -> float:
    """Requests to any model count, as they share the processor. One that is overdue is not over."""
    if not leases:
        return 0
    work = sum(lease.seconds for lease in leases)
    return min(max(max(lease.ends for lease in leases) - now, work / 2), work) + 0.05 * len(leases)


def _typical(records: Sequence[Record], model: Installed) -> Record:
    """Stands in for what a machine has not shown yet."""
    return Record(
        load_seconds=_mean(record.load_seconds for record in records) or 1 + model.size / _LOAD_BYTES_PER_SECOND,
        read_pace=_mean(record.read_pace for record in records),
        write_pace=_mean(record.write_pace for record in records) or _WRITE_PACE_PER_BILLION * (model.billions or 7),
        answer_tokens=_mean(record.answer_tokens for record in records) or _ANSWER_TOKENS,
    )


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if value]
    return sum(known) / len(known) if known else 0
