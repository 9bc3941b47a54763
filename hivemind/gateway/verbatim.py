"""An editor's inline completion, which is no chat: it is passed as it is to an Ollama machine that the fleet picks."""

from __future__ import annotations

import time
from typing import Generator, Iterator

from hivemind.address import Address
from hivemind.backends.base import Piece
from hivemind.backends.ollama import Ollama, read_stream
from hivemind.cancel import Cancel
from hivemind.errors import BadRequest, HivemindError, MachineError, Unsupported
from hivemind.events import Done, Event, Reply, Routed
from hivemind.fleet import Fleet
from hivemind.fleet.ranking import Candidate
from hivemind.fleet.window import answer_limit
from hivemind.request import Json, Request


def generate(fleet: Fleet, request: Request, fields: Json, cancel: Cancel) -> Generator[Event, None, None]:
    """`fields` are those of /api/generate. Until the first token, a machine that fails gives way to the next."""
    failures: dict[tuple[Address, str], HivemindError] = {}
    started, has_spoken = time.monotonic(), False
    while True:
        try:
            plan = fleet.plan(request, failures=failures)
        except HivemindError:
            if failures and all(isinstance(failure, Unsupported) for failure in failures.values()):
                raise BadRequest(str(next(iter(failures.values())))) from None
            raise
        best = plan.candidates[0]
        routed = Routed(plan.route, best.machine.name, best.model, best.context, best.reason)
        try:
            _check_able(best, fields)
            yield routed
            for piece in _pieces(best, request, fields, cancel):
                if isinstance(piece, Reply):
                    yield Done(piece, routed, time.monotonic() - started)
                elif piece.text:
                    has_spoken = True
                    yield piece
            return
        except MachineError as error:
            if has_spoken:
                raise HivemindError(f"The answer is incomplete. {best.machine.name}: {error}.") from None
            failures[best.machine.address, best.offer.key] = error


def _check_able(candidate: Candidate, fields: Json) -> None:
    if candidate.machine.api != "ollama":
        raise Unsupported(f"raw and suffix need an Ollama machine, and {candidate.machine.name} is not one.", "raw")
    if fields.get("suffix") and "insert" not in candidate.offer.traits.capabilities:
        raise Unsupported(f"{candidate.model} does not support insert. Use a model such as qwen2.5-coder.", "insert")


def _pieces(candidate: Candidate, request: Request, fields: Json, cancel: Cancel) -> Iterator[Piece]:
    ollama = Ollama(candidate.machine)
    ollama.ping()  # it has a time limit, so a machine that has just fallen asleep is passed over
    options = {**request.options, "num_predict": answer_limit(request)}
    frames = ollama.frames("/api/generate", ollama.body(candidate.model, candidate.context, options, **fields), cancel)
    return read_stream(
        dict(it, message={"content": it.get("response"), "thinking": it.get("thinking")}) for it in frames
    )
