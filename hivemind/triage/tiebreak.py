"""A small model's opinion. It continues a list of graded requests, and its odds for the next word are its vote."""

from __future__ import annotations

import math

from hivemind.backends.http import field
from hivemind.backends.ollama import Ollama
from hivemind.cancel import Cancel
from hivemind.request import ROUTES
from hivemind.triage.classifier import Odds

_GRADES = dict(zip(("easy", "medium", "hard"), ROUTES))
_PREFIX = """Requests to an assistant, each graded easy, medium or hard.

Request: git command to list remote branches
Grade: easy

Request: Design a sharded ledger that survives the loss of a region, and justify each choice
Grade: hard

Request: Explain how a hash table handles collisions, with an example
Grade: medium

Request:"""


def ask_model(backend: Ollama, model: str, context: int, prompt: str, cancel: Cancel) -> Odds | None:
    """None if the model talks nonsense. Raises what the backend raises."""
    text = f"{_PREFIX} {' '.join(prompt[:300].split())}\nGrade:"
    options = {"num_predict": 1, "temperature": 0}
    body = backend.body(model, context, options, prompt=text, raw=True, stream=False, logprobs=True, top_logprobs=20)
    reply = backend.server.json("/api/generate", body, cancel=cancel)
    mass = dict.fromkeys(ROUTES, 0.0)
    for first in field(reply, "logprobs", [])[:1]:
        for entry in field(first, "top_logprobs", []):
            route = _GRADES.get(field(entry, "token", "").strip().lower())
            if route:
                mass[route] += math.exp(min(0.0, field(entry, "logprob", 0.0)))
    total = sum(mass.values())
    return {route: share / total for route, share in mass.items()} if total > 0.5 else None


def prime(backend: Ollama, model: str, context: int) -> None:
    """Load the model and have it read the examples, so that the next question costs only its own words."""
    body = backend.body(model, context, {"num_predict": 1}, prompt=_PREFIX, raw=True, stream=False)
    backend.server.json("/api/generate", body)
