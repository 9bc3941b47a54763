"""The user's config: where it is found, what it may hold, and the plain values it becomes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from hivemind.address import Address, parse_address
from hivemind.errors import UsageError, did_you_mean
from hivemind.request import ROUTES, Json
from hivemind.shape import Mistake, check, parse_json
from hivemind.storage import home

FILE_NAME = "hivemind-config.json"
IN_THE_CLOUD = "{} runs in Ollama's cloud, and prompts must stay on your network."

_CONTEXT = range(256, 10_000_001)
SHAPE = {
    "machines?": {
        str: {
            "host": str,
            "port?": range(1, 65536),
            "label?": str,
            "api?": ("ollama", "openai"),
            "api_key_env?": str,
            "mac?": str,
            "num_ctx?": _CONTEXT,
        }
    },
    "triage?": {"machine?": str, "model?": str, "default?": ROUTES, "always_ask?": bool},
    "routes?": {f"{route}?": [{"machine": str, "model": str, "num_ctx?": _CONTEXT}] for route in ROUTES},
    "commands?": {"timeout?": range(1, 86_401), "writable?": [str], "network?": bool},
    "mcpServers?": {str: {"command": str, "args?": [str], "env?": {str: str}, "type?": ("stdio",), "tools?": [str]}},
    "hooks?": [{"when": ("before", "after"), "command": str, "tools?": [str]}],
}


class Machine(NamedTuple):
    name: str
    address: Address
    label: str = ""
    api: str = "ollama"
    api_key_env: str = ""
    mac: str = ""
    num_ctx: int = 0


class Entry(NamedTuple):
    """One way to serve a route."""

    machine: str
    model: str
    num_ctx: int = 0


class Triage(NamedTuple):
    machine: str = ""
    model: str = ""
    default: str = "interactive"
    always_ask: bool = False


class Commands(NamedTuple):
    timeout: int = 120
    writable: Sequence[str] = ()
    network: bool = True


class Config(NamedTuple):
    path: Path | None = None
    machines: Mapping[str, Machine] = {}  # none: the fleet is the local Ollama
    routes: Mapping[str, Sequence[Entry]] = {}  # none: they are derived from the machines' models
    triage: Triage = Triage()
    commands: Commands = Commands()
    mcp_servers: Mapping[str, Json] = {}
    hooks: Sequence[Json] = ()


def find_config(named: str | None = None) -> Path | None:
    """Never looks in the working directory: a cloned project must not choose where prompts go."""
    named = named or os.environ.get("HIVEMIND_CONFIG")
    if named:
        return Path(os.path.expanduser(named))
    beside_the_launchers = Path(__file__).parent.parent
    paths = (beside_the_launchers / FILE_NAME, home() / FILE_NAME)
    return next((path for path in paths if os.path.lexists(path)), None)


def load_config(named: str | None = None) -> Config:
    path = find_config(named)
    if path is None:
        return Config()
    try:
        return parse_config(path.read_bytes(), path)
    except OSError as error:
        raise UsageError(f"Cannot read the config {path}: {error.strerror}.") from None


def parse_config(data: bytes, path: Path) -> Config:
    try:
        document = parse_json(data)
        check(document, SHAPE)
        machines = {name: _machine(name, fields) for name, fields in document.get("machines", {}).items()}
        routes = {route: [Entry(**entry) for entry in chain] for route, chain in document.get("routes", {}).items()}
        triage = Triage(**document.get("triage", {}))
        for route, chain in routes.items():
            for index, entry in enumerate(chain):
                _check_entry(entry, machines, f"routes.{route}[{index}]")
        if triage.machine or triage.model:
            _check_entry(Entry(triage.machine, triage.model), machines, "triage")
    except ValueError as mistake:
        raise UsageError(f"{path}: {mistake}") from None
    commands = Commands(**document.get("commands", {}))
    return Config(path, machines, routes, triage, commands, document.get("mcpServers", {}), document.get("hooks", ()))


def model_key(name: str) -> str:
    """Ollama ignores case in names, and takes no tag to mean `latest`."""
    name = name.strip().lower()
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def is_cloud_model(name: str) -> bool:
    """Ollama forwards these names to its cloud, installed or not."""
    return model_key(name).endswith((":cloud", "-cloud"))


def _machine(name: str, fields: Json) -> Machine:
    rest = {key: value for key, value in fields.items() if key not in ("host", "port")}
    try:
        if not fields["host"].strip():
            raise ValueError("it is empty")
        return Machine(name, parse_address(fields["host"], fields.get("port")), **rest)
    except ValueError as error:
        raise Mistake(f"machines.{name}.host", f"not an address: {error}.") from None


def _check_entry(entry: Entry, machines: Mapping[str, Machine], where: str) -> None:
    if not entry.machine or not entry.model.strip():
        raise Mistake(where, 'needs both a "machine" and a "model".')
    if entry.machine not in machines:
        raise Mistake(
            f"{where}.machine", f'no machine is named "{entry.machine}".{did_you_mean(entry.machine, machines)}'
        )
    if is_cloud_model(entry.model):
        raise Mistake(f"{where}.model", IN_THE_CLOUD.format(entry.model))
