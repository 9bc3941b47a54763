"""`hm --pull`: every machine fetches the models that the config wants on it, all machines at once."""

from __future__ import annotations

import threading

from hivemind.backends import connect
from hivemind.backends.ollama import Ollama
from hivemind.cli.output.progress import Progress
from hivemind.cli.output.screen import say
from hivemind.cli.pull import LibraryUnreachable, pull
from hivemind.config import Config, Entry, Machine, model_key
from hivemind.errors import HivemindError


def pull_missing(config: Config) -> int:
    wanted = _wanted(config)
    if not wanted:
        say("The config has no routes, so no model is missing. To get one for this computer: hm --setup -m MODEL")
        return 0
    complete: set[str] = set()

    def provide(name: str) -> None:
        if _provide(config.machines[name], wanted[name], progress):
            complete.add(name)

    with Progress() as progress:
        # Daemon threads, so that Ctrl-C ends the run. Ollama keeps what has come.
        threads = [threading.Thread(target=provide, args=(name,), daemon=True) for name in wanted]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(0.2)  # Windows does not interrupt an endless wait
    return 0 if complete == wanted.keys() else 1


def _wanted(config: Config) -> dict[str, dict[str, str]]:
    """For each machine, its models by their keys."""
    entries = [entry for chain in config.routes.values() for entry in chain]
    if config.triage.model:
        entries.append(Entry(config.triage.machine, config.triage.model))
    wanted: dict[str, dict[str, str]] = {}
    for entry in entries:
        wanted.setdefault(entry.machine, {}).setdefault(model_key(entry.model), entry.model.strip())
    return wanted


def _provide(machine: Machine, models: dict[str, str], progress: Progress) -> bool:
    """One model at a time, since they share the machine's line. Returns whether it now has them all."""
    backend = connect(machine)
    try:
        installed = backend.inventory().models
    except HivemindError as error:
        progress.say(f"{machine.name}: {error}. {getattr(error, 'cure', '')}".strip(), "red")
        return False
    missing = [model for key, model in models.items() if key not in installed]
    if not missing:
        progress.say(f"{machine.name}: has all its models.")
    elif not isinstance(backend, Ollama):
        progress.say(
            f"{machine.name}: lacks {', '.join(missing)}. Only Ollama can pull: load it there yourself.", "red"
        )
    else:
        return _pull_each(backend, machine.name, missing, progress)
    return not missing


def _pull_each(ollama: Ollama, name: str, models: list[str], progress: Progress) -> bool:
    pulled = 0
    for model in models:
        progress.say(f"{name}: pulling {model}.", "dim")
        try:
            pull(ollama, model, progress, f"{model} on {name}")
        except HivemindError as error:
            progress.say(f"{name}: {error}", "red")
            if isinstance(error, LibraryUnreachable):
                break
        else:
            progress.say(f"{name}: pulled {model}.")
            pulled += 1
    return pulled == len(models)
