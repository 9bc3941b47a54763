"""Prompt -> route. The classifier in this process decides; a small model is asked only to break a tie."""

from __future__ import annotations

from typing import Callable, NamedTuple

from hivemind.config import Triage
from hivemind.request import ROUTES
from hivemind.triage.classifier import Odds, classify, load_weights
from hivemind.triage.features import features
from hivemind.triage.lexicon import BACKWARD, FILLER
from hivemind.triage.reading import request_in, words_in

__all__ = ["Odds", "Verdict", "triage"]

VOTE = 2.0  # the triage model's say, where the classifier's is 1

_SURE_LEAD = 0.4
_FOLLOW_UP_WORDS = 12

# A hard prompt on a weak model costs more than the reverse, so a weaker route needs a clear lead.
_CAUTION = {"quick": 1.0, "interactive": 2.0, "quality": 4.0}


class Verdict(NamedTuple):
    route: str
    reason: str


def triage(prompt: str, settings: Triage, previous: str | None, ask: Callable[[str], Odds | None]) -> Verdict:
    """`previous` is the conversation's route. `ask` gives the triage model's view, or None if it has none in time."""
    request, has_material = request_in(prompt)
    words = words_in(request)
    is_empty = FILLER.issuperset(words)
    if previous and is_empty:
        return Verdict(previous, "a follow-up")
    odds = None if is_empty else classify(features(request, has_material), load_weights())
    vote = ask(request) if request and (settings.always_ask or not odds or is_unsure(odds)) else None
    verdict = _judged(odds, vote) or Verdict(settings.default, "the default: nothing to judge by")
    leans_back = len(words) <= _FOLLOW_UP_WORDS and not BACKWARD.isdisjoint(words)
    if previous and leans_back and ROUTES.index(previous) > ROUTES.index(verdict.route):
        return Verdict(previous, "a follow-up")
    return verdict


def choose(odds: Odds, vote: Odds | None = None, say: float = VOTE) -> str:
    """Caution weighs on the classifier alone: a small model's odds are so even that it would decide for them."""
    wary = {route: odds[route] * _CAUTION[route] for route in ROUTES}
    votes = vote or dict.fromkeys(ROUTES, 0.0)
    return max(reversed(ROUTES), key=lambda route: wary[route] / sum(wary.values()) + say * votes[route])


def is_unsure(odds: Odds) -> bool:
    _, second, first = sorted(odds.values())
    return first - second < _SURE_LEAD


def _judged(odds: Odds | None, vote: Odds | None) -> Verdict | None:
    if odds and vote:
        return Verdict(choose(odds, vote), "the classifier and the triage model")
    if odds:
        return Verdict(choose(odds), "the classifier, unsure" if is_unsure(odds) else "the classifier")
    return Verdict(max(ROUTES, key=vote.__getitem__), "the triage model") if vote else None
