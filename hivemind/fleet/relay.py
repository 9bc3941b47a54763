"""One whole answer from machines that may fail, stall or fall asleep at any point.

Usually one attempt runs. When it fails, the next machine takes over from what has been said. When it is silent for
too long, another runs beside it, and the first to speak keeps the answer.
"""

from __future__ import annotations

import time
from collections import Counter
from queue import Empty, SimpleQueue
from typing import Generator, Iterator

from hivemind.address import Address
from hivemind.backends.base import Piece
from hivemind.backends.faults import silent
from hivemind.cancel import Cancel
from hivemind.config import Machine
from hivemind.errors import Crashed, HivemindError, MachineError, TooLong, Unreachable
from hivemind.events import Done, Event, Notice, Reply, Retracted, Routed, Text, Waiting
from hivemind.fleet.attempt import Attempt, CannotContinue, Report
from hivemind.fleet.ledger import Ledger
from hivemind.fleet.planner import Choice, Planner, Want
from hivemind.fleet.probes import Probes
from hivemind.fleet.ranking import Candidate, rank
from hivemind.request import Request

_TICK_SECONDS = 0.1
_CHECK_EVERY_SECONDS = 2.0  # of silence: is the machine still there?

# A first token is overdue after the expected wait with this margin, and a next token after a fixed gap.
_OVERDUE_FACTOR, _OVERDUE_SECONDS = 1.5, 1.25
_OVERDUE_GAP_SECONDS = 3.0

_MOST_AT_ONCE = 3
_WAIT_FACTOR_PER_LOST_RACE = 4  # or two slow machines could trade the answer for ever

# A silent machine is given up when it misses this many probes, or is silent for this much longer than the slowest
# healthy one would be. The first figure applies where another model could answer, the second where none can.
_MISSED_PROBES = (2, 8)
_GIVE_UP_SECONDS = (60.0, 1800.0)
_SLOWEST_READ_PACE, _SLOWEST_LOAD_SECONDS = 0.2, 300.0


class Relay:
    def __init__(self, request: Request, planner: Planner, probes: Probes, ledger: Ledger) -> None:
        self._request, self._planner, self._probes, self._ledger = request, planner, probes, ledger
        self._inbox: SimpleQueue[Report] = SimpleQueue()
        self._attempts: list[Attempt] = []
        self._speaker: Attempt | None = None
        self._said: list[str] = []
        self._failures: dict[tuple[Address, str], HivemindError] = {}
        self._crashed: set[Address] = set()
        self._races_lost: Counter[Machine] = Counter()
        self._route, self._note, self._last_failure = request.route, "", ""
        self._waiting = ""
        self._checked = self._next_hedge = self._started = time.monotonic()

    def run(self, cancel: Cancel) -> Generator[Event, None, None]:
        try:
            while True:
                cancel.check()
                if not self._attempts:
                    yield from self._take_over()
                try:
                    attempt, item = self._inbox.get(timeout=_TICK_SECONDS)
                except Empty:
                    yield from self._endure_silence()
                    continue
                if attempt not in self._attempts:
                    continue
                if isinstance(item, Exception):
                    yield from self._fail(attempt, item)
                    continue
                yield from self._hear(attempt, item)
                if isinstance(item, Reply):
                    return
        finally:
            for attempt in self._attempts:
                attempt.stop()

    def _take_over(self) -> Iterator[Event]:
        try:
            choice = self._planner.choose(self._want())
        except HivemindError as error:
            if any(self._said):
                raise HivemindError(f"The answer is incomplete. {error}") from None
            raise
        attempt = self._begin(choice)
        if self._last_failure:
            yield Notice(f"{self._last_failure}; trying {attempt.candidate.model} on {attempt.candidate.machine.name}.")
        if choice.note != self._note and choice.note:
            yield Notice(choice.note)
        self._note = choice.note
        yield self._routed(attempt)
        yield from self._tell_wait(attempt)

    def _begin(self, choice: Choice) -> Attempt:
        """Rank and take the lease under one lock, so that runs which start together see each other."""
        ledger = self._ledger
        with ledger.editing():
            best = rank(choice.offers, self._request, ledger.state, time.time())[0]
            attempt = Attempt(best, self._request, self._said, self._probes, ledger, self._inbox)
        self._route = choice.route
        self._attempts.append(attempt)
        attempt.start()
        return attempt

    def _hear(self, attempt: Attempt, piece: Piece) -> Iterator[Event]:
        if len(self._attempts) > 1:
            yield from self._end_race(attempt)
        if attempt is not self._speaker and attempt.restarts:
            self._said.clear()
            yield Retracted(f"{attempt.candidate.machine.name} cannot continue the answer, so it starts again")
        self._speaker = attempt
        if isinstance(piece, Reply):
            self._attempts.clear()
            yield Done(
                piece._replace(text="".join(self._said)), self._routed(attempt), time.monotonic() - self._started
            )
        elif piece.text:
            self._waiting = ""
            if isinstance(piece, Text):
                self._said.append(piece.text)
            yield piece
        elif self._request.tools and not self._said:
            yield from self._say_waiting("writing a tool call")

    def _end_race(self, winner: Attempt) -> Iterator[Event]:
        runners, self._attempts = self._attempts, [winner]
        for loser in runners:
            if loser is not winner:
                self._races_lost[loser.candidate.machine] += 1
                # Being busy with our own requests is no fault, and nor is having been asked later.
                loser.stop(bench=loser.started < winner.started and not loser.candidate.ahead)
        if winner is not runners[0]:
            slow, fast = runners[0].candidate.machine, winner.candidate.machine
            yield Notice(f"{slow.name} was slow to answer; {fast.name} took over.")
            yield self._routed(winner)

    def _fail(self, attempt: Attempt, error: Exception) -> Iterator[Event]:
        if not isinstance(error, (MachineError, TooLong)):
            raise error
        machine, was_first = attempt.candidate.machine, attempt is self._attempts[0]
        attempt.stop(bench=not isinstance(error, (TooLong, CannotContinue)))
        self._attempts.remove(attempt)
        self._last_failure = f"{machine.name}: {str(error).rstrip('.')}"
        if isinstance(error, Unreachable):
            self._probes.report(machine, error)
        if isinstance(error, Crashed) and machine.address not in self._crashed:
            self._crashed.add(machine.address)  # on the bench, it is tried again only after the others
        else:
            whole_machine = isinstance(error, (Unreachable, Crashed))
            self._failures[machine.address, "" if whole_machine else attempt.candidate.offer.key] = error
        if self._attempts and was_first:
            yield self._routed(self._attempts[0])

    def _endure_silence(self) -> Iterator[Event]:
        attempt, now = self._attempts[0], time.monotonic()
        silence = now - attempt.heard
        if len(self._attempts) < _MOST_AT_ONCE and now > self._next_hedge:
            self._hedge(self._attempts[-1], now)
        if now - max(self._checked, attempt.heard) > _CHECK_EVERY_SECONDS:
            self._checked = now
            self._probes.start([attempt.candidate.machine])
            trouble = self._hopeless(attempt, silence)
            if trouble:
                yield from self._fail(attempt, trouble)
            elif attempt is not self._speaker or silence > 2 * _OVERDUE_GAP_SECONDS:
                yield from self._tell_wait(attempt)

    def _overdue(self, attempt: Attempt) -> float:
        if attempt is self._speaker:
            return _OVERDUE_GAP_SECONDS
        return _OVERDUE_SECONDS + _OVERDUE_FACTOR * attempt.candidate.first_token

    def _hedge(self, latest: Attempt, now: float) -> None:
        """Ask an idle machine with the same model too."""
        silence, overdue = now - latest.heard, self._overdue(latest) * len(self._attempts)
        is_queued = latest.candidate.ahead and latest is not self._speaker and silence > _OVERDUE_SECONDS
        if silence <= overdue and not is_queued:
            return
        self._next_hedge = now + _CHECK_EVERY_SECONDS / 4
        choice = self._alternative(latest.candidate.offer.key)
        # A machine that must load the model is asked only once that looks cheaper than the wait.
        load_allowance = max(silence - 2 * overdue, 0) if self._is_loaded(latest.candidate) else 0

        def is_worth_asking(it: Candidate) -> bool:
            is_due = silence > overdue * _WAIT_FACTOR_PER_LOST_RACE ** self._races_lost[it.machine]
            beats_the_queue = is_queued and not it.benched and it.seconds < latest.candidate.seconds - silence
            return not it.ahead and it.load <= load_allowance and bool(is_due or beats_the_queue)

        candidates = rank(choice.offers, self._request, self._ledger.read(), time.time()) if choice else []
        ready = [it.offer for it in candidates if is_worth_asking(it)]
        if ready:
            self._begin(Choice(self._route, ready))

    def _hopeless(self, attempt: Attempt, silence: float) -> MachineError | None:
        it = attempt.candidate
        column = 0 if self._request.machine or len(self._attempts) > 1 or self._alternative() else 1
        if self._probes.misses[it.machine] >= _MISSED_PROBES[column]:
            return silent()
        slowest = (it.prompt_tokens + len(self._said)) * _SLOWEST_READ_PACE
        if attempt is not self._speaker:
            slowest += 4 * it.queue + (_SLOWEST_LOAD_SECONDS if it.load else 0)
        elif not self._request.tools:  # no queue, and no call that is held back, can explain this silence
            column = 0
        if silence > slowest + _GIVE_UP_SECONDS[column]:
            return MachineError(f"it said nothing for {silence:.0f} s")
        return None

    def _alternative(self, model: str = "") -> Choice | None:
        """On the machines that have not been asked."""
        asked = {(attempt.candidate.machine.address, ""): silent() for attempt in self._attempts}
        return self._planner.choose_now(self._want()._replace(failures={**self._failures, **asked}, only_model=model))

    def _want(self) -> Want:
        # Finding out whether a model can continue means loading it, which is too dear to do down every route.
        in_mid_answer = any(self._said) and not self._request.retractable
        request = self._request._replace(route=self._route) if in_mid_answer else self._request
        return Want(request, self._failures, borrow=not in_mid_answer)

    def _is_loaded(self, candidate: Candidate) -> bool:
        inventory = self._probes.survey([candidate.machine]).up.get(candidate.machine)
        size = inventory.loaded.get(candidate.offer.key) if inventory else None
        return not candidate.load or (size is not None and candidate.context in (0, size))

    def _tell_wait(self, attempt: Attempt) -> Iterator[Event]:
        it = attempt.candidate
        if attempt is self._speaker or self._probes.misses[it.machine]:
            what = f"waiting for {it.machine.name}"
        elif it.ahead and time.monotonic() - attempt.started < it.queue:
            what = f"queued on {it.machine.name}"
        elif self._is_loaded(it):
            what = f"reading the prompt with {it.model} on {it.machine.name}"
        else:
            what = f"loading {it.model} on {it.machine.name}"
        return self._say_waiting(what)

    def _say_waiting(self, what: str) -> Iterator[Event]:
        if what != self._waiting:
            self._waiting = what
            yield Waiting(what)

    def _routed(self, attempt: Attempt) -> Routed:
        it = attempt.candidate
        return Routed(self._route, it.machine.name, it.model, attempt.context, it.reason)
