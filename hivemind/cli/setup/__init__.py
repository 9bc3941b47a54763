"""`hm --setup`: from a computer with only Python to a running Ollama with a model. Each step skips what is done."""

from __future__ import annotations

import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from hivemind.address import local_address
from hivemind.backends.base import Inventory
from hivemind.backends.ollama import Ollama
from hivemind.cli.output.progress import Progress
from hivemind.cli.output.screen import say
from hivemind.cli.pull import LibraryUnreachable, pull
from hivemind.cli.setup import trial
from hivemind.cli.setup.program import ensure_ollama
from hivemind.config import IN_THE_CLOUD, Config, Machine, is_cloud_model, model_key
from hivemind.errors import HivemindError, Refused, Unreachable, UsageError
from hivemind.fleet import Fleet
from hivemind.fleet.local import recommended_model, start_ollama
from hivemind.request import Request
from hivemind.storage import home
from hivemind.system.hardware import memory_bytes
from hivemind.system.installers import installers
from hivemind.system.locks import try_lock

# The least memory, in GiB, for each. A computer reports a little less than it was sold with.
STARTERS = ((30, "gpt-oss:20b"), (14, "qwen2.5-coder:7b"), (7, "qwen2.5-coder:3b"), (0, "qwen2.5-coder:1.5b"))


def set_up(config: Config, model: str | None) -> str:
    """Install what the local Ollama lacks, and return the name of the model that is ready on it."""
    if model is not None:
        model = _checked(model)
    ollama = Ollama(Machine("local", local_address()))
    with one_at_a_time(home()):
        installed = _running(ollama).models
        model = model or _installed_choice()
        if model and model_key(model) in installed:
            model = installed[model_key(model)].name
        elif model:
            _fetch_named(ollama, model)
        else:
            model = _fetch_starter(ollama, _starter(config))
    if model_key(model) in map(model_key, trial.MODELS):
        say(f"{model} is only good for a trial. For real work: hm --setup -m {_starter(config)}", "yellow")
    return model


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Two set-ups at once would write to the same files."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "setup.lock").open("ab") as lock:
        if not try_lock(lock.fileno()):
            say("Waiting for another set-up to finish.")
            while not try_lock(lock.fileno()):
                time.sleep(0.2)
        yield


def _checked(model: str) -> str:
    model = model.strip()
    if not model:
        raise UsageError("-m needs the name of a model.")
    if is_cloud_model(model):
        raise UsageError(IN_THE_CLOUD.format(model))
    return trial.trial_model(model) or model


def _running(ollama: Ollama) -> Inventory:
    address = ollama.server.machine.address
    try:
        try:
            return ollama.inventory()
        except Refused:
            if not address.is_loopback:
                raise
        ensure_ollama(installers(home() / "ollama"), home() / "downloads" / "ollama")
        say(f"Starting Ollama at {address}.")
        start_ollama(address)
        return ollama.inventory()
    except Unreachable as error:
        other = "" if address.is_loopback else " To set up this computer instead, unset OLLAMA_HOST."
        raise HivemindError(f"Cannot use the Ollama at {address}: {error}. {error.cure}{other}") from None


def _installed_choice() -> str | None:
    """The model that this computer would answer with, if it has one that chats."""
    with suppress(HivemindError):
        return Fleet(Config()).plan(Request([{"role": "user", "content": "Hello"}])).candidates[0].model
    return None


def _starter(config: Config) -> str:
    """What the user's own files want on this computer, or else the best that its memory holds with room to spare."""
    here = {machine.name for machine in config.machines.values() if machine.address == local_address()}
    routed = [entry.model for entry in config.routes.get(config.triage.default, ()) if entry.machine in here]
    fitting = [model for least, model in STARTERS if memory_bytes() >= least * 2**30]
    return _checked(recommended_model() or [*routed, *fitting][0])


def _fetch_named(ollama: Ollama, model: str) -> None:
    try:
        _fetch(ollama, model)
    except LibraryUnreachable as error:
        cure = f"Check the network, or try a small model from elsewhere: hm --setup -m {trial.MODELS[-1]}"
        raise HivemindError(f"{error}\n{cure}") from None


def _fetch_starter(ollama: Ollama, model: str) -> str:
    try:
        _fetch(ollama, model)
    except LibraryUnreachable as error:
        say(f"{error} Going on with a trial model.")
        model = trial.MODELS[-1]
        _fetch(ollama, model)
    return model


def _fetch(ollama: Ollama, model: str) -> None:
    with Progress() as progress:
        if model in trial.MODELS:
            trial.import_model(ollama, model, home() / "downloads", progress)
        else:
            progress.say(f"Pulling {model} from Ollama's library.")
            pull(ollama, model, progress, model)
