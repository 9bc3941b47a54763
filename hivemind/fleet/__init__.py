"""Route -> a stream of events. Every front end calls `Fleet`, and so gets the same scheduling and failover."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Generator, NamedTuple, Sequence

from hivemind.cancel import Cancel
from hivemind.config import Config, Machine
from hivemind.errors import HivemindError, TooLong
from hivemind.events import Event
from hivemind.fleet.ledger import shared_ledger
from hivemind.fleet.planner import Failures, Planner, Want
from hivemind.fleet.probes import Probes, Survey
from hivemind.fleet.ranking import Candidate, rank
from hivemind.fleet.relay import Relay
from hivemind.request import ROUTES, Json, Request

if TYPE_CHECKING:
    from hivemind.triage import Odds, Verdict

_FITS_ANY_MODEL_TOKENS = 1500


class Plan(NamedTuple):
    route: str
    candidates: Sequence[Candidate]  # best first; all have the same model
    note: str = ""  # why it is not the route that was asked for


class Fleet:
    """Safe to share between threads."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.ledger = shared_ledger()
        self._probes = Probes(self.ledger)
        self._planner = Planner(config, self.ledger, self._probes)

    @property
    def machines(self) -> Sequence[Machine]:
        return self._planner.machines

    def chat(self, request: Request, cancel: Cancel | None = None) -> Generator[Event, None, None]:
        """The last event is `Done`. Closing the generator hangs up."""
        return Relay(request, self._planner, self._probes, self.ledger).run(cancel or Cancel())

    def plan(self, request: Request, only_looking: bool = False, failures: Failures | None = None) -> Plan:
        """Where `chat` would send the request now. With `only_looking`, the local Ollama is not started for it."""
        choice = self._planner.choose(Want(request, failures or {}, only_looking=only_looking))
        return Plan(choice.route, rank(choice.offers, request, self.ledger.read(), time.time()), choice.note)

    def triage(self, prompt: str, previous: str | None = None) -> Verdict:
        """`previous` is the route of the conversation so far."""
        self._probes.start(self.machines)
        from hivemind.triage import triage

        return triage(prompt, self.config.triage, previous, self._ask_triage_model)

    def roomy_enough(self, request: Request) -> Request:
        """Move a triaged request up to the first route that can hold it. One that none can hold is left as it is."""
        if request.tokens > _FITS_ANY_MODEL_TOKENS and not request.model:
            for route in ROUTES[ROUTES.index(request.route) :]:
                with suppress(TooLong):
                    self.plan(request._replace(route=route))
                    return request._replace(route=route)
        return request

    def warm(self, request: Request) -> None:
        """Have the model loaded and these messages read, in the background. A failure is left to the real request."""

        def ask_for_one_token() -> None:
            with suppress(HivemindError):
                machine = self.plan(request).candidates[0].machine.name
                deque(self.chat(request._replace(machine=machine, options={"num_predict": 1})), maxlen=0)

        threading.Thread(target=ask_for_one_token, daemon=True).start()

    def embed(self, model: str, body: Json, cancel: Cancel | None = None) -> Json:
        """The body and the result have the shape of Ollama's /api/embed."""
        from hivemind.fleet.embedding import embed

        return embed(model, body, self._planner, self._probes, self.ledger, cancel or Cancel())

    def survey(self, patient: bool = True) -> Survey:
        """Who is up. Unless `patient`, machines that are remembered as asleep are not waited for."""
        machines = self.machines
        self._probes.start(machines)
        asleep = frozenset() if patient else self.ledger.read().asleep
        silent = self._probes.await_all(it for it in machines if str(it.address) not in asleep).pending
        self.ledger.set_asleep([machine.address for machine in silent], True)
        return self._probes.survey(machines)

    def models(self) -> list[str]:
        inventories = self.survey(patient=False).up.values()
        return sorted({model.name for inventory in inventories for model in inventory.models.values()})

    def _ask_triage_model(self, prompt: str) -> Odds | None:
        if not self.config.triage.model:
            return None
        from hivemind.fleet.referee import consult

        return consult(prompt, self.config, self._probes, self.ledger)
