"""What the gateway asks of the fleet, in no dialect."""

from __future__ import annotations

import threading
from contextlib import closing
from typing import Generator, Sequence

from hivemind.agent.calls import recover_calls
from hivemind.agent.calls.naming import Vocabulary
from hivemind.backends import connect
from hivemind.backends.base import Installed, Traits
from hivemind.cancel import Cancel
from hivemind.config import model_key
from hivemind.errors import BadOutput, UnknownModel, did_you_mean
from hivemind.events import Done, Event, Reply, Routed
from hivemind.fleet import Fleet
from hivemind.gateway.activity import Activity
from hivemind.gateway.dialects import Ask
from hivemind.gateway.verbatim import generate
from hivemind.request import ROUTES, Json, Request

AUTO = "auto"

_VIRTUAL = {model_key(name): name for name in (AUTO, *ROUTES)}
_CONVERSATIONS_KEPT = 1000


class Service:
    def __init__(self, fleet: Fleet, activity: Activity) -> None:
        self.fleet, self.activity = fleet, activity
        self._lock = threading.Lock()
        self._routes: dict[int, str] = {}  # by how each conversation opened, the latest last

    def answer(self, ask: Ask, cancel: Cancel) -> Generator[Event, None, None]:
        """The fleet's events, with every tool call in the reply of `Done`, however the model wrote it."""
        if ask.verbatim:
            yield from generate(self.fleet, self._named(ask.model, ask.request), ask.verbatim, cancel)
            return
        request, why = self._addressed(ask.model, ask.request._replace(retractable=not ask.stream))
        if ask.must_call:
            request = request._replace(format=_schema_of_calls(request.tools))
        events = self.fleet.chat(request, cancel)
        with closing(recover_calls(events, request.tools) if request.tools else events) as events:
            for event in events:
                if isinstance(event, Routed) and why:
                    event = event._replace(reason=f"{why}; {event.reason}")
                yield event._replace(reply=_usable(event.reply, ask)) if isinstance(event, Done) else event

    def load(self, name: str) -> None:
        request = self._named(name, Request([]))
        self.fleet.plan(request)  # raises if nothing can serve it
        self.fleet.warm(request)

    def catalogue(self) -> dict[str, Installed]:
        """Every name that a client may give as its model."""
        found = {it.name: it for has in self.fleet.survey(patient=False).up.values() for it in has.models.values()}
        return {**{name: Installed(name) for name in _VIRTUAL.values()}, **dict(sorted(found.items()))}

    def loaded(self) -> dict[Installed, int]:
        inventories = self.fleet.survey(patient=False).up.values()
        return {it.models[key]: size for it in inventories for key, size in it.loaded.items() if key in it.models}

    def describe(self, name: str) -> tuple[Installed, Traits]:
        """A route is described by the model that would serve it now."""
        key = model_key(name)
        if key in _VIRTUAL:
            best = self.fleet.plan(self._named(name, Request([]))).candidates[0]
            return best.offer.installed, best.offer.traits._replace(context=best.limit)
        for machine, inventory in self.fleet.survey(patient=False).up.items():
            if key in inventory.models:
                return inventory.models[key], connect(machine).traits(inventory.models[key].name)
        raise UnknownModel(f'No machine that is up has the model "{name}".{did_you_mean(name, self.catalogue())}')

    def _named(self, name: str, request: Request) -> Request:
        route = _VIRTUAL.get(model_key(name))
        if route is None:
            return request._replace(model=name)
        return request._replace(route=self.fleet.config.triage.default if route == AUTO else route)

    def _addressed(self, name: str, request: Request) -> tuple[Request, str]:
        """The request with its route or model, and the reason if that was triage's choice."""
        prompts = [message["content"] for message in request.messages if message["role"] == "user"]
        if model_key(name) != model_key(AUTO) or not prompts:
            return self._named(name, request), ""
        opening = hash((request.messages[0]["content"], prompts[0]))
        turns = [message for message in request.messages if message["role"] in ("assistant", "tool")]
        previous = self._routes.get(opening) if turns else None
        if previous and turns[-1]["role"] == "tool":  # whatever reminders the client has added after the results
            route, why = previous, "in the middle of a task"
        else:
            route, why = self.fleet.triage(_own_words(prompts[-1]), previous)[:2]
        request = self.fleet.roomy_enough(request._replace(route=route))
        self._remember(opening, request.route)
        return request, why if request.route == route else f"too long for {route}"

    def _remember(self, opening: int, route: str) -> None:
        with self._lock:
            self._routes.pop(opening, None)
            self._routes[opening] = route
            if len(self._routes) > _CONVERSATIONS_KEPT:
                del self._routes[next(iter(self._routes))]


def _own_words(prompt: str) -> str:
    """Claude Code puts pages of its own ahead of what the user typed."""
    return prompt.rpartition("</system-reminder>")[2].strip() or prompt


def _schema_of_calls(tools: Sequence[Json]) -> Json:
    """Ollama cannot be told to call a tool, but it can be held to a schema, and the call is then read from the text."""
    vocabulary = Vocabulary(tools)
    schema = vocabulary.schema()
    for parameters in vocabulary.parameters.values():
        for key in ("$defs", "definitions"):  # a $ref is a path from the root
            if isinstance(parameters.get(key), dict):
                schema.setdefault(key, {}).update(parameters[key])
    return schema


def _usable(reply: Reply, ask: Ask) -> Reply:
    """A failed call must not pass for a finished answer. A reply that met its limit says so itself."""
    if not reply.calls and not reply.cut and (reply.fault or ask.must_call):
        raise BadOutput("The model wrote no usable tool call. Try again, or use another model.")
    return reply._replace(calls=reply.calls[:1]) if ask.one_call else reply
