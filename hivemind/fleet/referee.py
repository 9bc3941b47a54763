"""When the triage model may be asked. Its opinion is worth a moment, and never a load or a queue."""

from __future__ import annotations

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from hivemind.address import Address
from hivemind.backends.ollama import Ollama
from hivemind.cancel import Cancel
from hivemind.config import Config, Machine, model_key
from hivemind.errors import HivemindError
from hivemind.fleet.ledger import Ledger, shared_ledger
from hivemind.fleet.probes import Probes
from hivemind.fleet.window import DEFAULT
from hivemind.triage import Odds
from hivemind.triage.tiebreak import ask_model, prime

DEADLINE_SECONDS = 1.5

_PROBE_SECONDS = 0.15
_PRELOAD_SECONDS = 5.0  # a guess, for those who rank the machine meanwhile

# Hanging up aborts a load, so it is left to a process that outlives `hm`. -I keeps the user's folder off its path.
_PRELOAD = "import sys; sys.path.append(sys.argv[1]); from hivemind.fleet.referee import preload; preload(sys.argv[2])"


def consult(prompt: str, config: Config, probes: Probes, ledger: Ledger) -> Odds | None:
    machine, model, state = config.machines[config.triage.machine], model_key(config.triage.model), ledger.read()
    survey = probes.await_all([machine], 0 if str(machine.address) in state.asleep else _PROBE_SECONDS)
    if machine in survey.pending:
        ledger.set_asleep([machine.address], True)
    inventory, backend = survey.up.get(machine), probes.backend(machine)
    if not inventory or model not in inventory.models or not isinstance(backend, Ollama):
        return None
    if state.leases_on(machine.address) or time.time() < state.record(machine.address, model).benched_until:
        return None
    name = inventory.models[model].name
    if model not in inventory.loaded:
        if not inventory.loaded:
            threading.Thread(target=_start_preload, args=(machine, name)).start()
        return None
    cancel = Cancel()
    deadline = threading.Timer(DEADLINE_SECONDS, cancel.set)
    deadline.daemon = True
    deadline.start()
    try:
        return ask_model(backend, name, inventory.loaded[model], prompt, cancel)
    except HivemindError:
        ledger.update(machine.address, model, lambda record: record.benched(time.time()))
        return None
    finally:
        deadline.cancel()


def preload(order: str) -> None:
    """Load the triage model for next time. Only into an empty machine: Ollama does not say what it would evict."""
    address, api_key_env, model = json.loads(order)
    machine, ledger = Machine("triage", Address(*address), api_key_env=api_key_env), shared_ledger()
    backend = Ollama(machine)
    with suppress(HivemindError):
        if backend.inventory().loaded:
            return
        with ledger.editing():
            if ledger.state.leases_on(machine.address):
                return
            ledger.new_lease(machine.address, model_key(model), DEFAULT, _PRELOAD_SECONDS)
        prime(backend, model, DEFAULT)


def _start_preload(machine: Machine, model: str) -> None:
    from hivemind.system.detach import start_detached

    order = json.dumps([machine.address, machine.api_key_env, model])
    with suppress(OSError):
        start_detached([sys.executable, "-I", "-c", _PRELOAD, str(Path(__file__).absolute().parents[2]), order])
