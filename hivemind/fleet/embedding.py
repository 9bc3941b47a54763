"""Embeddings, with failover. They come in one piece, so only a probe tells a busy machine from a sleeping one."""

from __future__ import annotations

import threading
import time

from hivemind.address import Address
from hivemind.backends.faults import silent
from hivemind.cancel import Cancel
from hivemind.errors import Cancelled, HivemindError, MachineError
from hivemind.fleet.ledger import Ledger
from hivemind.fleet.planner import Planner, Want
from hivemind.fleet.probes import Probes
from hivemind.fleet.ranking import Candidate, rank
from hivemind.request import Json, Request

_CHECK_EVERY_SECONDS = 2.0
_MISSED_PROBES = 2


def embed(model: str, body: Json, planner: Planner, probes: Probes, ledger: Ledger, cancel: Cancel) -> Json:
    request = Request([], model=model)
    failures: dict[tuple[Address, str], HivemindError] = {}
    while True:
        offers = planner.choose(Want(request, failures, capability="embedding")).offers
        best = rank(offers, request, ledger.read(), time.time())[0]
        try:
            return _while_awake(best, body, probes, cancel)
        except MachineError as error:
            failures[best.machine.address, ""] = error


def _while_awake(candidate: Candidate, body: Json, probes: Probes, cancel: Cancel) -> Json:
    machine, hang_up, finished = candidate.machine, Cancel(), threading.Event()

    def watch() -> None:
        while not finished.wait(_CHECK_EVERY_SECONDS):
            probes.start([machine])
            if probes.misses[machine] >= _MISSED_PROBES:
                hang_up.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with cancel.waking(hang_up.set):
            return probes.backend(machine).embed(candidate.model, body, hang_up)
    except Cancelled:
        cancel.check()
        raise silent() from None
    finally:
        finished.set()
