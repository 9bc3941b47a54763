"""The ways to serve a request, in order of preference. Whether each is up is for the planner to find out."""

from __future__ import annotations

import math
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from hivemind.backends.base import Installed, Inventory
from hivemind.config import Config, Machine, model_key
from hivemind.fleet.local import recommended_model
from hivemind.request import ROUTES, Request

LOCAL_FAVOURITES = ("gpt-oss:20b", "phi4:14b", "qwen2.5-coder:7b", "qwen2.5-coder:3b")

# The size that suits each route when routes are derived. For quality, it is the largest there is.
_BILLIONS = {"quick": 3.5, "interactive": 10, "quality": 1e4}


class Option(NamedTuple):
    route: str
    machine: Machine
    model: str  # as a `model_key`
    num_ctx: int = 0
    needs: str = ""  # a capability without which this option is passed over


def on_fleet(
    request: Request, machines: Sequence[Machine], up: Mapping[Machine, Inventory], config: Config, borrow: bool
) -> list[Option]:
    if request.model or not any(config.routes.values()):
        return _unlisted([None if config.machines else recommended_model()], request, machines, up, config)
    options = list(_configured(config, _borrowing_order(request.route) if borrow else [request.route]))
    return options + _derived(request, machines, up, config) if request.has_images else options


def on_local(request: Request, local: Machine, up: Mapping[Machine, Inventory], config: Config) -> list[Option]:
    return _unlisted([recommended_model(), *LOCAL_FAVOURITES], request, [local], up, config)


def _unlisted(
    favourites: Sequence[str | None],
    request: Request,
    machines: Sequence[Machine],
    up: Mapping[Machine, Inventory],
    config: Config,
) -> list[Option]:
    """The model that the request names; else the favourites, and then whatever is installed."""
    if request.model:
        return list(_anywhere([request.model], request.route, machines, config))
    first = _anywhere(filter(None, favourites), request.route, machines, config)
    return [*first, *_derived(request, machines, up, config)]


def _borrowing_order(route: str) -> list[str]:
    """A stronger model costs time and a weaker one costs the answer, so the stronger come first."""
    index = ROUTES.index(route)
    return [*ROUTES[index:], *reversed(ROUTES[:index])]


def _configured(config: Config, routes: Iterable[str]) -> Iterator[Option]:
    for route in routes:
        for entry in config.routes.get(route, ()):
            yield Option(route, config.machines[entry.machine], model_key(entry.model), entry.num_ctx)


def _anywhere(models: Iterable[str], route: str, machines: Iterable[Machine], config: Config) -> Iterator[Option]:
    """These models on every machine, with any context that the config pins for the pair."""
    pins = {(option.machine, option.model): option.num_ctx for option in _configured(config, ROUTES) if option.num_ctx}
    for model in map(model_key, models):
        for machine in machines:
            yield Option(route, machine, model, pins.get((machine, model), 0))


def _derived(
    request: Request, machines: Iterable[Machine], up: Mapping[Machine, Inventory], config: Config
) -> list[Option]:
    """Every installed model, the one whose size suits the route first. For tools, those that know them come before."""
    installed = {key: model for inventory in up.values() for key, model in inventory.models.items()}
    models = sorted(installed, key=lambda key: (_misfit(installed[key], request.route), key))
    options = list(_anywhere(models, request.route, machines, config))
    return [option._replace(needs="tools") for option in options if request.tools] + options


def _misfit(model: Installed, route: str) -> float:
    billions = model.billions or model.size / 6e8 or 7  # about 0.6 bytes a parameter, at the usual quantisation
    distance = math.log(max(billions, 0.01) / _BILLIONS[route])
    return max(distance, -1.5 * distance) - 0.3 * ("code" in model.name.lower())
