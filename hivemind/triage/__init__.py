"""Prompt -> route. The classifier in this process decides; a small model is asked only to break a tie."""

from __future__ import annotations

from typing import Callable, NamedTuple

from hivemind.config import Triage
from hivemind.request import ROUTES
from hivemind.triage.classifier import Odds, classify

__all__ = ["Odds", "Verdict", "triage"]

SURE = 0.7


class Verdict(NamedTuple):
    route: str
    reason: str


def triage(prompt: str, settings: Triage, previous: str | None, ask: Callable[[str], Odds | None]) -> Verdict:
    """`previous` is the conversation's route. `ask` gives the triage model's view, or None if it has none in time."""
    odds = classify(prompt)
    vote = ask(prompt) if settings.always_ask or not odds or max(odds.values()) < SURE else None
    views = [view for view in (odds, vote) if view]
    if not views:
        return Verdict(previous or settings.default, "nothing to judge by")
    route = max(ROUTES, key=lambda route: sum(view[route] for view in views))
    return Verdict(route, "classifier and triage model" if vote else "classifier")
