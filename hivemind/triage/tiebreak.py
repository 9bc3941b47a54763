"""A small model's opinion. It continues a list of graded requests, and its odds for the next word are its vote."""

from __future__ import annotations

import math
from contextlib import suppress

from hivemind.backends.http import field
from hivemind.backends.ollama import Ollama
from hivemind.cancel import Cancel
from hivemind.errors import Unsupported
from hivemind.request import ROUTES, Json
from hivemind.triage.classifier import Odds

_GRADES = ("easy", "medium", "hard")  # words that a small model knows, each a single token
_ROUTE_OF = dict(zip(_GRADES + ROUTES, ROUTES * 2))
_END_CHARACTERS = 150  # a machine with no GPU reads little more before the deadline

_EXAMPLES = (
    ("git command to list remote branches", "easy"),
    ("Design a sharded ledger that survives the loss of a region", "hard"),
    ("Explain how a hash table handles collisions", "medium"),
    ("Write a script that emails me when a web page changes", "medium"),
    ("rename tmp to total in the scheduler", "easy"),
    ("Write a JIT compiler and prove its register allocator correct", "hard"),
    ("why does my form submit twice?", "medium"),
    ("our cluster loses writes once a week, find the race", "hard"),
    ("Translate into French: good night", "easy"),
)
_PREFIX = "Requests, graded easy (a lookup or one line), medium (ordinary work) or hard (expert work).\n\n" + "".join(
    f"Request: {request}\nGrade: {grade}\n\n" for request, grade in _EXAMPLES
)


def ask_model(backend: Ollama, model: str, context: int, prompt: str, cancel: Cancel) -> Odds | None:
    """None if the model talks nonsense. Raises what the backend raises."""
    if len(prompt) > 2 * _END_CHARACTERS:
        prompt = f"{prompt[:_END_CHARACTERS]} ... {prompt[-_END_CHARACTERS:]}"
    question = f"{_PREFIX}Request: {' '.join(prompt.split())}\nGrade:"

    def complete(tokens: int, **fields: object) -> Json:
        return backend.server.json(
            "/api/generate", _body(backend, model, context, question, tokens, fields), None, cancel
        )

    with suppress(Unsupported):
        for first in field(complete(1, logprobs=True, top_logprobs=20), "logprobs", []):
            choices = field(first, "top_logprobs", [])
            return _vote([(field(it, "token", ""), math.exp(min(0, field(it, "logprob", 0.0)))) for it in choices])
    return _vote([(field(complete(10, format={"enum": _GRADES}), "response", ""), 1.0)])


def prime(backend: Ollama, model: str, context: int) -> None:
    """Load the model and have it read the examples, so that the next question costs only its own words."""
    for text in ("", f"{_PREFIX}Request:"):  # an empty prompt only loads, so none is queued behind a load
        backend.server.json("/api/generate", _body(backend, model, context, text, 1, {}))


def _body(backend: Ollama, model: str, context: int, text: str, tokens: int, fields: Json) -> Json:
    options = {"num_predict": tokens, "temperature": 0}
    return backend.body(model, context, options, prompt=text, raw=True, stream=False, **fields)


def _vote(answers: list[tuple[str, float]]) -> Odds | None:
    """None unless most of the probability is on the grades."""
    mass = dict.fromkeys(ROUTES, 0.0)
    for answer, probability in answers:
        route = _ROUTE_OF.get(answer.strip('" \n').lower())
        if route:
            mass[route] += probability
    total = sum(mass.values())
    return {route: share / total for route, share in mass.items()} if total > 0.5 else None
