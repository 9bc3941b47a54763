"""Many tasks over the whole fleet. A machine takes the next task when it is free, so the faster ones take more.

The fleet says who can serve a task and how fast. One thread decides; each task in flight has a thread that only works.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, Callable, Generator, Hashable, Iterable, Iterator, NamedTuple, Sequence, Tuple

from hivemind.address import Address
from hivemind.cancel import Cancel
from hivemind.errors import BadOutput, BadRequest, HivemindError, MachineError, TooLong, UsageError
from hivemind.events import Done, Notice, Text, Thinking
from hivemind.fleet import Fleet
from hivemind.fleet.ranking import Candidate
from hivemind.jobs import pacing
from hivemind.jobs.pacing import Going, Trouble
from hivemind.request import Request

# How far ahead tasks are read. Within this, those for one model are done together.
LOOKAHEAD_TASKS, LOOKAHEAD_TOKENS = 1000, 4_000_000

_TICK_SECONDS = 0.1
_TRIES_IN_ONE_PLACE = 2

Place = Tuple[Address, str]  # a model on a machine


class Task(NamedTuple):
    key: Any  # the caller's, handed back with the result
    request: Request


class Finished(NamedTuple):
    key: Any
    result: Any  # what the work returned, or the `HivemindError` that is this task's alone


# Gets the task with its request pinned to a machine. A `HivemindError` moves the task, unless the request is at fault.
Work = Callable[[Task, Cancel], Any]


def spread(fleet: Fleet, tasks: Iterable[Task], work: Work | None = None) -> Generator[Finished | Notice, None, None]:
    """Yield one `Finished` a task, as they end. Closing the generator stops them all.

    By default the result is the `Done` of the request, and idle machines repeat the stragglers. Other `work` may have
    effects, so it starts on any free machine, runs in one place at a time, and is waited for when it is stopped.
    """
    return _Spread(fleet, iter(tasks), work).run()


class _Ticket:
    """A task, and what has happened to it."""

    def __init__(self, task: Task) -> None:
        self.task, self.tokens = task, task.request.tokens
        self.failed_in: list[Place] = []
        self.barred: dict[Place, HivemindError] = {}
        self.is_over = False

    @property
    def kind(self) -> Hashable:
        """Tasks of a kind have the same machines open to them."""
        return self.task.request.route, self.task.request.model, frozenset(self.barred)


class _Run:
    """A task on one machine."""

    def __init__(self, ticket: _Ticket, candidate: Candidate, work: Callable[[_Run], None]) -> None:
        self.ticket, self.candidate, self.cancel = ticket, candidate, Cancel()
        self.started = time.monotonic()
        self.heard = self.started + 2 * candidate.first_token
        self.thread = threading.Thread(target=work, args=(self,), daemon=True)

    def going(self, candidates: Sequence[Candidate] = ()) -> Going:
        """By the latest estimate: the one that it started with may have been a guess."""
        latest = next((it for it in candidates if _place(it) == _place(self.candidate)), self.candidate)
        now = time.monotonic()
        return Going(now - self.started, self.candidate.load + pacing.work_seconds(latest), now - self.heard)


class _Opening(NamedTuple):
    """A free machine, and a queue that it could serve."""

    reluctance: tuple[bool, bool, int]  # to change model, to load one, and to do what many others could
    candidate: Candidate
    queue: deque[_Ticket]


class _Spread:
    def __init__(self, fleet: Fleet, tasks: Iterator[Task], work: Work | None) -> None:
        self._fleet, self._tasks = fleet, tasks
        self._work, self._has_effects = work, work is not None
        self._queues: dict[Hashable, deque[_Ticket]] = {}
        self._tokens_held = 0
        self._runs: dict[Address, _Run] = {}
        self._last_model: dict[Address, str] = {}
        self._troubles: dict[Place, Trouble] = {}
        self._unserved_since: dict[Hashable, float] = {}
        self._inbox: SimpleQueue[tuple[Address, Any]] = SimpleQueue()
        self._news: deque[Finished | Notice] = deque()
        self._said: set[str] = {""}
        self._started = time.monotonic()

    def run(self) -> Generator[Finished | Notice, None, None]:
        try:
            while self._read_ahead():
                self._dispatch()
                with suppress(Empty):
                    self._settle(*self._inbox.get(timeout=0 if self._news else _TICK_SECONDS))
                while self._news:
                    yield self._news.popleft()
        finally:
            for run in self._runs.values():
                run.cancel.set()
            for run in self._runs.values():
                if self._has_effects and run.thread.is_alive():
                    run.thread.join()

    def _read_ahead(self) -> bool:
        """False when nothing is left to do."""
        while self._tokens_held < LOOKAHEAD_TOKENS and sum(map(len, self._queues.values())) < LOOKAHEAD_TASKS:
            task = next(self._tasks, None)
            if task is None:
                break
            ticket = _Ticket(task)
            self._queues.setdefault(ticket.kind, deque()).append(ticket)
            self._tokens_held += ticket.tokens
        self._queues = {kind: queue for kind, queue in self._queues.items() if queue}
        return bool(self._queues) or not all(run.ticket.is_over for run in self._runs.values())

    def _dispatch(self) -> None:
        while any(machine.address not in self._runs for machine in self._fleet.machines):
            if self._repeat_a_straggler(only_stalled=True):  # results that are wanted in order wait for it
                continue
            openings = [opening for queue in self._queues.values() if queue for opening in self._openings(queue)]
            if openings:
                _, candidate, queue = min(openings, key=lambda opening: opening.reluctance)
                self._start(self._take(queue, _place(candidate)), candidate)
            elif not self._repeat_a_straggler():
                return

    def _openings(self, queue: deque[_Ticket]) -> list[_Opening]:
        try:
            candidates = self._plan(queue[0])
        except HivemindError as error:
            self._refuse(queue, error)
            return []
        loaded = [it for it in candidates if not it.load and _place(it) not in self._troubles]
        goings = [self._runs[it.machine.address].going(loaded) for it in loaded if it.machine.address in self._runs]
        return [
            _Opening((self._last_model.get(it.machine.address) != it.model, bool(it.load), len(candidates)), it, queue)
            for it in filter(self._is_free, candidates)
            if self._has_effects or pacing.worth_loading(it, len(queue), loaded, goings)
        ]

    def _plan(self, ticket: _Ticket) -> Sequence[Candidate]:
        now = time.monotonic()
        out = {place: trouble.error for place, trouble in self._troubles.items() if trouble.is_out(now)}
        # Once work is under way, waiting here for a sleeping machine would keep the others idle.
        plan = self._fleet.plan(ticket.task.request, bool(self._last_model), {**out, **ticket.barred})
        self._say(plan.note)
        return plan.candidates

    def _is_free(self, candidate: Candidate) -> bool:
        trouble = self._troubles.get(_place(candidate))
        return candidate.machine.address not in self._runs and not (trouble and trouble.rests(time.monotonic()))

    def _take(self, queue: deque[_Ticket], place: Place) -> _Ticket:
        """A machine that has just failed gets another task, which shows whether it or the task was at fault."""
        ticket = next((it for it in queue if place not in self._troubles or place not in it.failed_in), queue[0])
        queue.remove(ticket)
        return ticket

    def _refuse(self, queue: deque[_Ticket], error: HivemindError) -> None:
        """Nobody can serve the first of the queue. Unless that is its own fault, machines get time to come back."""
        if isinstance(error, TooLong):
            self._finish(queue.popleft(), error)
            return
        now = time.monotonic()
        since = self._unserved_since.setdefault(queue[0].kind, now)
        never_served = not self._last_model or (isinstance(error, UsageError) and not self._troubles)
        if never_served or queue[0].barred or now - since > pacing.patience(since - self._started):
            while queue:
                self._finish(queue.popleft(), error)
        elif since == now:
            self._news.append(Notice("No machine can go on. Waiting for one to come back."))

    def _repeat_a_straggler(self, only_stalled: bool = False) -> bool:
        for ticket in dict.fromkeys(run.ticket for run in self._runs.values() if not run.ticket.is_over):
            if self._has_effects or (only_stalled and not all(run.going().is_stalled for run in self._runs_of(ticket))):
                continue
            with suppress(HivemindError):
                candidates = self._plan(ticket)
                goings = [run.going(candidates) for run in self._runs_of(ticket)]
                for candidate in filter(self._is_free, candidates):
                    if _place(candidate) not in ticket.failed_in and pacing.worth_repeating(candidate, goings):
                        self._start(ticket, candidate)
                        return True
        return False

    def _start(self, ticket: _Ticket, candidate: Candidate) -> None:
        run = self._runs[candidate.machine.address] = _Run(ticket, candidate, self._perform)
        self._last_model[candidate.machine.address] = candidate.model
        run.thread.start()

    def _perform(self, run: _Run) -> None:
        (key, request), machine = run.ticket.task, run.candidate.machine
        pinned = request._replace(machine=machine.name, model=run.candidate.model)
        try:
            result = self._work(Task(key, pinned), run.cancel) if self._work else self._answer(pinned, run)
        except Exception as error:  # acted on, or raised again, by the reader of the inbox
            result = error
        self._inbox.put((machine.address, result))

    def _answer(self, request: Request, run: _Run) -> Done:
        with closing(self._fleet.chat(request._replace(retractable=True), run.cancel)) as events:
            while not isinstance(event := next(events), Done):
                if isinstance(event, (Text, Thinking)):
                    run.heard = time.monotonic()
            return event

    def _settle(self, address: Address, result: Any) -> None:
        run = self._runs.pop(address)
        if isinstance(result, Exception) and not isinstance(result, HivemindError):
            raise result
        if run.ticket.is_over:
            return
        if isinstance(result, HivemindError) and not isinstance(result, (BadRequest, BadOutput)):
            self._move(run, result)
            return
        self._troubles.pop(_place(run.candidate), None)
        self._unserved_since.pop(run.ticket.kind, None)
        self._finish(run.ticket, result)

    def _move(self, run: _Run, error: HivemindError) -> None:
        ticket, place = run.ticket, _place(run.candidate)
        name = run.candidate.machine.name
        if not isinstance(error, TooLong):
            error = MachineError(str(error).split(f"{name}: ", 1)[-1].rstrip("."))
        ticket.failed_in.append(place)
        if isinstance(error, TooLong) or ticket.failed_in.count(place) >= _TRIES_IN_ONE_PLACE:
            ticket.barred[place] = error
        if not isinstance(error, TooLong):
            strikes = self._troubles[place].strikes if place in self._troubles else 0
            self._troubles[place] = Trouble(strikes + 1, error, time.monotonic())
            if not strikes:
                self._say(f"{name} failed ({error}); its work is tried again.")
        if not self._runs_of(ticket):
            self._queues.setdefault(ticket.kind, deque()).appendleft(ticket)

    def _finish(self, ticket: _Ticket, result: Any) -> None:
        ticket.is_over = True
        self._tokens_held -= ticket.tokens
        for run in self._runs_of(ticket):
            if not run.going().is_stalled:  # freed, it would only hold up another task; and it may be loading
                run.cancel.set()
        self._news.append(Finished(ticket.task.key, result))

    def _runs_of(self, ticket: _Ticket) -> list[_Run]:
        return [run for run in self._runs.values() if run.ticket is ticket]

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._news.append(Notice(text))


def _place(candidate: Candidate) -> Place:
    return candidate.machine.address, candidate.offer.key
