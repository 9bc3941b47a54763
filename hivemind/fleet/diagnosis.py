"""Saying why nothing can serve a request, and what to do about it."""

from __future__ import annotations

from hivemind.config import Config, Machine, model_key
from hivemind.errors import HivemindError, MachineError, UnknownModel, Unreachable, UsageError, did_you_mean
from hivemind.fleet.planner import Failures
from hivemind.fleet.probes import Survey
from hivemind.request import Request

_MOST_MACHINES_NAMED = 6


def diagnose(request: Request, failures: Failures, survey: Survey, config: Config) -> HivemindError:
    if request.machine and (failures or not survey.up):  # whoever pinned it has the next step
        for machine in (*survey.up, *survey.down, *survey.pending):
            return MachineError(f"{machine.name}: {_trouble(machine, failures, survey)}")
    installed = {key for inventory in survey.up.values() for key in inventory.models}
    if survey.up and not failures:
        if request.model and model_key(request.model) not in installed:
            hint = did_you_mean(request.model, installed)
            return UnknownModel(f'No machine that is up has the model "{request.model}".{hint}')
        if request.has_images:
            blind = f"{request.model} cannot" if request.model else "No model on a machine that is up can"
            return UsageError(f"{blind} see images. Use one that can, such as gemma3 (`ollama pull gemma3`).")
        if request.model:
            return UsageError(f"{request.model} is not made for this kind of request.")
    troubles = {it: _trouble(it, failures, survey) for it in (*survey.up, *survey.down, *survey.pending)}
    causes = [f"{machine.name}: {trouble}" for machine, trouble in troubles.items()]
    if len(causes) > _MOST_MACHINES_NAMED:
        causes[_MOST_MACHINES_NAMED:] = [f"and {len(causes) - _MOST_MACHINES_NAMED} more"]
    return HivemindError(f"No machine can answer ({'; '.join(causes)}).\n{_advice(failures, survey, config)}")


def _trouble(machine: Machine, failures: Failures, survey: Survey) -> object:
    for (address, _), failure in failures.items():
        if address == machine.address:
            return failure
    return "it has no model for this route" if machine in survey.up else survey.trouble(machine)


def _advice(failures: Failures, survey: Survey, config: Config) -> str:
    if failures:
        return "Try again, or see `hm --status`."
    if survey.up:
        return "Run `hm --pull` to fetch the routes' models." if config.routes else "Run `hm --setup` to get a model."
    if config.machines:
        return "`hm --status` gives the likely cures; `hm --setup` gives this computer a model to fall back on."
    cures = [trouble.cure for trouble in survey.down.values() if isinstance(trouble, Unreachable) and trouble.cure]
    return cures[0] if cures else "Check OLLAMA_HOST, or run `hm --setup`."
