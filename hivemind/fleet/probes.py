"""Who is up, and what they have. Each machine is asked on a thread of its own, which nobody has to wait for."""

from __future__ import annotations

import threading
import time
from collections import Counter
from typing import Iterable, Mapping, NamedTuple, Sequence

from hivemind.backends import connect
from hivemind.backends.base import Backend, Inventory
from hivemind.backends.faults import silent
from hivemind.config import Machine
from hivemind.errors import HivemindError
from hivemind.fleet.ledger import Ledger

PROBE_SECONDS = 3.0

_RECHECK_SECONDS = 1.0  # an older finding is checked again, in the background
_TRUST_SECONDS = 15.0  # an older one is not used meanwhile
_RECHECK_WAIT_SECONDS = 0.05
_SLOW_FAILURE_SECONDS = 0.15  # a failure that takes longer is worth not waiting for next time


class Survey(NamedTuple):
    """Each machine asked about is in one of the three."""

    up: Mapping[Machine, Inventory]
    down: Mapping[Machine, HivemindError]
    pending: Mapping[Machine, float]  # since when, on the monotonic clock

    def trouble(self, machine: Machine) -> HivemindError:
        return self.down.get(machine) or silent()


class Probes:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._news = threading.Condition()
        self._backends: dict[Machine, Backend] = {}
        self._found: dict[Machine, tuple[float, Inventory | HivemindError]] = {}
        self._asked: dict[Machine, float] = {}
        self.misses: Counter[Machine] = Counter()  # failures in a row

    def backend(self, machine: Machine) -> Backend:
        with self._news:
            if machine not in self._backends:
                self._backends[machine] = connect(machine)
            return self._backends[machine]

    def start(self, machines: Iterable[Machine]) -> None:
        """Ask those that have not been heard from lately."""
        now = time.monotonic()  # one for all, or a large fleet would be waited for longer than a small one
        for machine in machines:
            with self._news:
                age = now - self._found[machine][0] if machine in self._found else _TRUST_SECONDS
                if machine in self._asked or age < _RECHECK_SECONDS:
                    continue
                if age >= _TRUST_SECONDS or isinstance(self._found[machine][1], HivemindError):
                    self._found.pop(machine, None)
                self._asked[machine] = now
            # Not a pool: its workers would hold up the exit for as long as a name takes not to resolve.
            threading.Thread(target=self.look, args=(machine,), daemon=True).start()

    def refresh(self, machines: Sequence[Machine]) -> None:
        """`start`, and a moment for old findings to be renewed: a context that is out of date costs a reload."""
        self.start(machines)
        with self._news:
            asked = {it: self._asked[it] for it in machines if it in self._asked and it in self._found}
            deadline = max(asked.values(), default=0) + _RECHECK_WAIT_SECONDS
            self._news.wait_for(lambda: self._asked.keys().isdisjoint(asked), deadline - time.monotonic())

    def look(self, machine: Machine) -> Inventory | None:
        """Ask now, on this thread."""
        started = time.monotonic()
        try:
            inventory = self.backend(machine).inventory()
        except HivemindError as error:
            self.report(machine, error)
            if time.monotonic() - started > _SLOW_FAILURE_SECONDS:
                self._ledger.set_asleep([machine.address], True)
            return None
        self.report(machine, inventory)
        if str(machine.address) in self._ledger.read().asleep:
            self._ledger.set_asleep([machine.address], False)
        return inventory

    def report(self, machine: Machine, finding: Inventory | HivemindError) -> None:
        with self._news:
            self._found[machine] = time.monotonic(), finding
            self.misses[machine] = 0 if isinstance(finding, Inventory) else self.misses[machine] + 1
            self._asked.pop(machine, None)
            self._news.notify_all()

    def survey(self, machines: Iterable[Machine]) -> Survey:
        """What is known so far of machines that `start` was given."""
        up, down, pending = {}, {}, {}
        with self._news:
            for machine in machines:
                _, finding = self._found.get(machine, (0, None))
                if finding is None:
                    pending[machine] = self._asked.get(machine, 0)
                elif isinstance(finding, Inventory):
                    up[machine] = finding
                else:
                    down[machine] = finding
        return Survey(up, down, pending)

    def await_any(self, machines: Iterable[Machine], deadline: float) -> bool:
        """False if none of them has been heard from by then."""
        with self._news:
            return self._news.wait_for(lambda: not self._found.keys().isdisjoint(machines), deadline - time.monotonic())

    def await_all(self, machines: Iterable[Machine], seconds: float = PROBE_SECONDS) -> Survey:
        machines = list(machines)
        self.start(machines)
        while True:
            survey = self.survey(machines)
            if not survey.pending or not self.await_any(survey.pending, max(survey.pending.values()) + seconds):
                return survey
