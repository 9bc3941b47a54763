"""From a request to the machines that can serve it: the route's order picks the model, among those that are up."""

from __future__ import annotations

import time
from typing import Callable, Mapping, NamedTuple, Sequence, Tuple

from hivemind.address import Address, local_address
from hivemind.backends.base import Installed
from hivemind.config import IN_THE_CLOUD, Config, Machine, is_cloud_model
from hivemind.errors import HivemindError, Refused, TooLong, Unreachable, UsageError
from hivemind.fleet import routes
from hivemind.fleet.ledger import Ledger, State
from hivemind.fleet.local import start_ollama
from hivemind.fleet.probes import PROBE_SECONDS, Probes, Survey
from hivemind.fleet.ranking import Offer, rank
from hivemind.fleet.record import Record
from hivemind.fleet.routes import Option
from hivemind.fleet.window import LEAST_ANSWER_TOKENS
from hivemind.request import Request

# How long a machine that has not answered its probe is waited for, by what it could bring.
_FOR_A_BETTER_MODEL = 2.0
_FOR_THE_SAME_MODEL = (0.12, 1.0)  # between these, as long as it could save
_FOR_A_SLEEPER = 0.2  # and only when there is nothing else

_AFTER_A_HANG_SECONDS = 300.0  # a machine that hung on describing one model is asked about no other

# What has failed during one request. A model of "" stands for the whole machine.
Failures = Mapping[Tuple[Address, str], HivemindError]


class Want(NamedTuple):
    request: Request
    failures: Failures
    borrow: bool = True  # from other routes
    capability: str = "completion"
    only_looking: bool = False  # so no server is started, and no sleeping machine waited for
    only_model: str = ""  # of those that the route lists
    last_resort: bool = False  # so even a machine that lately hung on describing its model is asked


class Choice(NamedTuple):
    """One model, and the machines that offer it."""

    route: str
    offers: Sequence[Offer]
    note: str = ""  # why it is not what was asked for


class Planner:
    def __init__(self, config: Config, ledger: Ledger, probes: Probes) -> None:
        self._config, self._ledger, self._probes = config, ledger, probes

    @property
    def local(self) -> Machine:
        return Machine("local", local_address())

    @property
    def machines(self) -> list[Machine]:
        return list(self._config.machines.values()) or [self.local]

    def choose(self, want: Want) -> Choice:
        """Try the fleet, then this computer, then the machines that were thought to be asleep. Raises if all fail."""
        if is_cloud_model(want.request.model or ""):
            raise UsageError(IN_THE_CLOUD.format(want.request.model))
        choice = self._settle(want, self.machines, self._fleet_options) or self._fall_back(want)
        patience = 0 if want.only_looking else PROBE_SECONDS
        if choice is None:
            self._probes.await_all(self.machines, patience)
            choice = self.choose_now(want._replace(last_resort=not want.only_looking))
        if choice is None:
            from hivemind.fleet.diagnosis import diagnose

            survey = self._probes.await_all(self._considered(want), patience)
            raise diagnose(want.request, want.failures, survey, self._config)
        return choice

    def choose_now(self, want: Want) -> Choice | None:
        """Among the machines of the fleet that have answered, waiting for none."""
        self._probes.start(self.machines)
        survey = self._probes.survey(self.machines)
        choice = self._pick(want, self._fleet_options(want, survey), survey, self._ledger.read())
        return choice if isinstance(choice, Choice) else None

    def _considered(self, want: Want) -> list[Machine]:
        machines = self.machines
        if want.request.machine:
            return [machine for machine in (*machines, self.local) if machine.name == want.request.machine][:1]
        return machines if any(it.address == self.local.address for it in machines) else [*machines, self.local]

    def _fleet_options(self, want: Want, survey: Survey) -> list[Option]:
        options = routes.on_fleet(want.request, self.machines, survey.up, self._config, want.borrow)
        return [option for option in options if want.only_model in ("", option.model)]

    def _local_options(self, want: Want, survey: Survey) -> list[Option]:
        return routes.on_local(want.request, self.local, survey.up, self._config)

    def _fall_back(self, want: Want) -> Choice | None:
        local = self.local
        if want.request.machine not in (None, local.name) or (local.address, "") in want.failures:
            return None
        fleet = self._probes.survey(self.machines)
        nobody_answers = all((machine.address, "") in want.failures for machine in fleet.up)
        if nobody_answers and not want.only_looking and self._start_local():
            choice = self.choose_now(want)  # this computer may be one of the fleet
            if choice:
                return choice
        if not self._config.machines:
            return None
        choice = self._settle(want, [local], self._local_options)
        why = "No machine of the fleet answers" if nobody_answers else "No machine of the fleet can serve this"
        return choice and choice._replace(note=f"{why}; using {choice.offers[0].installed.name} on the local Ollama.")

    def _start_local(self) -> bool:
        local = self.local
        if not local.address.is_loopback:
            return False
        if not isinstance(self._probes.await_all([local]).down.get(local), Refused):
            return False
        its_names = {local, *(machine for machine in self.machines if machine.address == local.address)}
        try:
            start_ollama(local.address)
        except Unreachable as error:
            for machine in its_names:
                self._probes.report(machine, error)
            return False
        for machine in its_names:
            self._probes.look(machine)
        return True

    def _settle(
        self, want: Want, machines: Sequence[Machine], list_options: Callable[[Want, Survey], list[Option]]
    ) -> Choice | None:
        """Pick again as each machine answers, until none that is still silent could change the choice."""
        machines = [machine for machine in machines if want.request.machine in (None, machine.name)]
        self._probes.refresh(machines)
        while True:
            survey, state = self._probes.survey(machines), self._ledger.read()
            options = list_options(want, survey)
            choice = self._pick(want, options, survey, state)
            patience = {it: self._patience(it, want, choice, options, state) for it in survey.pending}
            awaited = [machine for machine in patience if patience[machine]]
            if not awaited:
                break
            if not self._probes.await_any(survey.pending, max(survey.pending[it] + patience[it] for it in awaited)):
                self._ledger.set_asleep([machine.address for machine in awaited], True)
                break
        if isinstance(choice, TooLong):
            raise choice
        return choice

    def _patience(
        self, machine: Machine, want: Want, choice: Choice | TooLong | None, options: list[Option], state: State
    ) -> float:
        if (machine.address, "") in want.failures:
            return 0
        if str(machine.address) in state.asleep:
            return 0 if choice or want.only_looking else _FOR_A_SLEEPER
        if not isinstance(choice, Choice):
            return PROBE_SECONDS
        best = choice.offers[0]
        places = [(option.route, option.machine, option.model) for option in options]
        earlier = options[: places.index((choice.route, best.machine, best.key))]
        listed = want.request.model or any(self._config.routes.values())
        if not listed or any(option.machine == machine and option.model != best.key for option in earlier):
            return _FOR_A_BETTER_MODEL
        if (choice.route, machine, best.key) not in places:
            return 0
        at_its_best = best._replace(machine=machine, loaded=best.limit, pinned=0)
        seconds = {
            it.machine: it.seconds for it in rank([*choice.offers, at_its_best], want.request, state, time.time())
        }
        least, most = _FOR_THE_SAME_MODEL
        its_seconds = seconds.pop(machine)
        return min(max(min(seconds.values()) - its_seconds, least), most)

    def _pick(self, want: Want, options: list[Option], survey: Survey, state: State) -> Choice | TooLong | None:
        """The first option that can be served names the model. Too long a prompt borrows from no other route."""
        too_long: list[TooLong] = []
        for index, option in enumerate(options):
            if too_long and option.route != options[index - 1].route:
                break
            offer = self._offer(want, option, survey, state)
            if isinstance(offer, TooLong):
                too_long.append(offer)
            elif offer:
                same = [it for it in options[index + 1 :] if (it.route, it.model) == (option.route, option.model)]
                offers = {offer.machine.address: offer}  # a machine that is listed twice counts as first listed
                for other in (self._offer(want, it, survey, state) for it in same):
                    if isinstance(other, Offer):
                        offers.setdefault(other.machine.address, other)
                asked = want.request.route
                note = f"Nothing can serve the {asked} route; borrowing from {option.route}."
                return Choice(option.route, list(offers.values()), note if option.route != asked else "")
        return max(too_long, key=lambda error: error.context) if too_long else None

    def _offer(self, want: Want, option: Option, survey: Survey, state: State) -> Offer | TooLong | None:
        request, machine, inventory = want.request, option.machine, survey.up.get(option.machine)
        failure = want.failures.get((machine.address, "")) or want.failures.get((machine.address, option.model))
        if failure or not inventory or option.model not in inventory.models:
            return failure if isinstance(failure, TooLong) else None
        if request.machine not in (None, machine.name):
            return None
        installed = inventory.models[option.model]
        record = self._described(want, option, installed, inventory.version, state)
        needs = {want.capability, option.needs, "vision" if request.has_images else ""} - {""}
        if record is None or not needs.issubset(record.traits.capabilities):
            return None
        pinned = option.num_ctx or machine.num_ctx
        offer = Offer(machine, installed, record.traits, inventory.loaded.get(option.model), pinned)
        tokens = record.tokens_in(request)
        return too_long_for(offer, tokens) if tokens + LEAST_ANSWER_TOKENS > offer.limit else offer

    def _described(self, want: Want, option: Option, installed: Installed, version: str, state: State) -> Record | None:
        """The model's record, with its traits. They change only with the model or the server."""
        machine, digest = option.machine, f"{installed.digest} {version}"
        record = state.record(machine.address, option.model)
        if record.digest == digest and record.most_context:
            return record
        if time.time() < self._ledger.read().record(machine.address, "").benched_until and not want.last_resort:
            return None
        try:
            traits = self._probes.backend(machine).traits(installed.name)
        except HivemindError as error:
            if isinstance(error, Unreachable):
                self._probes.report(machine, error)
                hung = Record(benched_until=time.time() + _AFTER_A_HANG_SECONDS)
                self._ledger.update(machine.address, "", lambda _: hung)
            return None
        return self._ledger.update(machine.address, option.model, lambda it: it.described(digest, traits))


def too_long_for(offer: Offer, tokens: int) -> TooLong:
    size = f"about {tokens:,} tokens" if tokens + LEAST_ANSWER_TOKENS > offer.limit else "too long"
    holds = f"{offer.installed.name} on {offer.machine.name} holds {offer.limit:,} tokens"
    return TooLong(f"The prompt is {size}, and {holds}. Shorten it, or use a model with a larger context.", offer.limit)
