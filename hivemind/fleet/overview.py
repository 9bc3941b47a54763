"""The fleet at a glance, as plain JSON: for `hm --status`, MCP and the gateway's page."""

from __future__ import annotations

from hivemind.config import Machine
from hivemind.errors import HivemindError, Unreachable
from hivemind.fleet import Fleet
from hivemind.fleet.ledger import State
from hivemind.fleet.probes import Survey
from hivemind.request import ROUTES, Json, Request


def overview(fleet: Fleet, patient: bool = True) -> Json:
    """Starts nothing and loads nothing. Unless `patient`, it does not wait for machines that were asleep."""
    survey, state = fleet.survey(patient), fleet.ledger.read()
    return {
        "machines": [_machine(machine, survey, state) for machine in fleet.machines],
        "routes": {route: _route(fleet, route) for route in ROUTES},
    }


def _machine(machine: Machine, survey: Survey, state: State) -> Json:
    inventory = survey.up.get(machine)
    models, loaded = (inventory.models, inventory.loaded) if inventory else ({}, {})
    records = {model.name: state.record(machine.address, key) for key, model in models.items()}
    contexts = {models[key].name: context for key, context in loaded.items() if key in models}
    trouble = None if inventory else survey.trouble(machine)
    return {
        "name": machine.name,
        "label": machine.label,
        "address": str(machine.address),
        "online": inventory is not None,
        "version": inventory.version if inventory else "",
        "trouble": str(trouble or ""),
        "cure": trouble.cure if isinstance(trouble, Unreachable) else "",
        "in_flight": len(state.leases_on(machine.address)),
        "models": sorted(records),
        "loaded": sorted(contexts),
        "contexts": contexts,
        "speeds": {
            name: {
                "write": _rate(it.write_pace),
                "read": _rate(it.read_pace),
                "load": round(it.load_seconds, 1) or None,
            }
            for name, it in records.items()
            if it.write_pace
        },
    }


def _route(fleet: Fleet, route: str) -> Json | None:
    try:
        plan = fleet.plan(Request([], route), only_looking=True)
    except HivemindError:
        return None
    return {"machine": plan.candidates[0].machine.name, "model": plan.candidates[0].model, "note": plan.note}


def _rate(pace: float) -> float | None:
    return round(1 / pace, 1) if pace else None
