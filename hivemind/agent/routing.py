"""Which route a conversation is on. It stays there, since another model would have to read it all again."""

from __future__ import annotations

from contextlib import suppress
from typing import Iterator

from hivemind.agent.session import Session
from hivemind.errors import HivemindError, UsageError, did_you_mean
from hivemind.events import Notice
from hivemind.fleet import Fleet
from hivemind.request import ROUTES, Request


class Router:
    def __init__(self, fleet: Fleet, session: Session, triage: bool, escalate: bool) -> None:
        self._fleet, self._session, self._triage, self._escalate = fleet, session, triage, escalate
        self._is_chosen = bool(session.route or session.model) and not session.messages  # by the user, for what is next

    @property
    def route(self) -> str:
        """Before the first prompt, the likeliest."""
        return self._session.route or (self._fleet.config.triage.default if self._triage else "interactive")

    def use_route(self, route: str | None) -> None:
        """None hands the choice back to triage."""
        if route and route not in ROUTES:
            raise UsageError(f'There is no route "{route}".{did_you_mean(route, ROUTES)}')
        self._session.route, self._session.model, self._is_chosen = route, None, bool(route)

    def use_model(self, model: str) -> None:
        """Raises, and changes nothing, if no machine has it."""
        self._fleet.plan(Request([], model=model))
        self._session.model, self._is_chosen = model, True

    def restart(self) -> None:
        """A new conversation is triaged afresh, unless the user has chosen."""
        if not self._is_chosen:
            self.use_route(None)

    def consider(self, prompt: str, request: Request) -> Iterator[Notice]:
        session = self._session
        if session.model:
            return
        if session.route is None:
            route = self._fleet.triage(prompt).route if self._triage else self.route
            session.route = self._fleet.roomy_enough(request._replace(route=route)).route if self._triage else route
        elif self._escalate and session.messages:
            route = self._fleet.triage(prompt, session.route).route
            if ROUTES.index(route) > ROUTES.index(session.route):
                yield self._move(route, request)

    def stronger(self, request: Request, model: str) -> Notice | None:
        """Move to the next route that has another model than this one, if that is allowed."""
        if self._escalate and not self._session.model:
            for route in ROUTES[ROUTES.index(self.route) + 1 :]:
                with suppress(HivemindError):
                    plan = self._fleet.plan(request._replace(route=route))
                    if plan.route == route and plan.candidates[0].model != model:
                        return self._move(route, request)
        return None

    def _move(self, route: str, request: Request) -> Notice:
        best = self._fleet.plan(request._replace(route=route)).candidates[0]
        self._session.route = route
        return Notice(f"^ Escalating to {best.model} on {best.machine.name} [{route}]")
