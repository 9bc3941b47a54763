"""`hm --status` and `hm --explain`: what the fleet has, and what it would do."""

from __future__ import annotations

import json
from typing import Iterator, Sequence

from hivemind.cli.output.screen import put, visible
from hivemind.fleet import Fleet, Plan
from hivemind.fleet.overview import overview
from hivemind.fleet.ranking import Candidate
from hivemind.request import Json
from hivemind.system.sandbox import describe_sandbox


def show_status(fleet: Fleet, as_json: bool) -> int:
    put(json.dumps(overview(fleet)) if as_json else status_text(fleet))
    return 0


def status_text(fleet: Fleet) -> str:
    config = visible(f"Config: {fleet.config.path or 'none, so the local Ollama serves'}")
    return f"{fleet_text(fleet)}\n\n{config}\n{describe_sandbox()}"


def fleet_text(fleet: Fleet) -> str:
    """The machines and the routes. It names none of the user's folders, so a cloud assistant may see it."""
    found = overview(fleet)
    lines = [line for machine in found["machines"] for line in _machine_lines(machine)]
    routes = [(route, _server(serving)) for route, serving in found["routes"].items()]
    return visible("\n".join([*lines, "", "Routes", *_table(routes)]))


def explanation(plan: Plan, why_this_route: str) -> str:
    rows = [
        (f"{place}.", it.machine.name, f"about {it.seconds:.1f} s", _context(it), it.reason)
        for place, it in enumerate(plan.candidates, 1)
    ]
    best = plan.candidates[0]
    lines = [f"Route: {plan.route} ({why_this_route})", plan.note, f"Model: {best.model}"]
    lines += [f"Prompt: about {best.prompt_tokens:,} tokens", "Machines, by expected finish:", *_table(rows)]
    return visible("\n".join(filter(None, lines)))


def _context(candidate: Candidate) -> str:
    return f"context {candidate.context:,}" if candidate.context else "default context"


def _machine_lines(machine: Json) -> Iterator[str]:
    title = f"{machine['name']} ({', '.join(filter(None, (machine['label'], machine['address'])))})"
    if not machine["online"]:
        yield f"{title}: offline, {machine['trouble']}"
        yield from _table([(machine["cure"],)] if machine["cure"] else [])
        return
    yield f"{title}: online" + (f", {machine['in_flight']} in flight" if machine["in_flight"] else "")
    rows = [
        (name, _loaded(machine["contexts"].get(name)), _speed(machine["speeds"].get(name)))
        for name in machine["models"]
    ]
    yield from _table(rows) or ["  no models"]


def _loaded(context: int | None) -> str:
    return "" if context is None else f"loaded, context {context:,}" if context else "loaded"


def _speed(speed: Json | None) -> str:
    words = {"write": "writes {:,.0f} tokens/s", "read": "reads {:,.0f} tokens/s", "load": "loads in {} s"}
    return ", ".join(words[key].format(value) for key, value in (speed or {}).items() if value)


def _server(serving: Json | None) -> str:
    if serving is None:
        return "nothing can serve it now"
    return f"{serving['model']} on {serving['machine']}" + (f". {serving['note']}" if serving["note"] else "")


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(["", *(cell.ljust(width) for cell, width in zip(row, widths) if width)]).rstrip() for row in rows]
