"""`hm --add HOST`: check a machine, and write it into the config."""

from __future__ import annotations

import itertools
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Container, Iterator

from hivemind import jsonedit
from hivemind.address import Address, local_address, parse_address
from hivemind.backends import connect
from hivemind.backends.base import Inventory
from hivemind.cli.output.screen import say
from hivemind.config import FILE_NAME, Config, Machine, find_config, load_config, model_key, parse_config
from hivemind.errors import HivemindError, MachineError, UsageError
from hivemind.request import Json
from hivemind.storage import home, write_atomic


def add_machine(config_path: str | None, host: str) -> int:
    """A machine that is there already only joins the routes whose models it has gained."""
    path = find_config(config_path) or home() / FILE_NAME
    config = load_config(str(path)) if os.path.lexists(path) else Config()
    address = _address(host)
    known = next((machine for machine in config.machines.values() if _is_same(machine.address, address)), None)
    machine, inventory = _recognise(known or Machine(_free_name(address, config.machines), address), bool(known))
    entries = list(_route_entries(config, machine, inventory))
    if known and not entries:
        say(f"{address} is in {path} already, as {machine.name}.")
        return 0
    _save(path, machine, not known, entries)
    if not known:
        kind = "Ollama" if machine.api == "ollama" else "OpenAI-compatible"
        say(f"Added {machine.name} ({kind}, models: {len(inventory.models)}) to {path}.")
    for route, model in entries:
        say(f"{machine.name} now serves the {route} route with {model}.")
    if any(config.routes.values()) and not entries:
        say("It has none of the routes' models. Name it in a route, and run `hm --pull`.")
    if not config.machines and not _is_same(address, local_address()):
        say(f"The local Ollama is now only a fallback. To keep it in the fleet: hm --add {local_address()}")
    return 0


def _address(host: str) -> Address:
    try:
        if not host.strip():
            raise ValueError("it is empty")
        return parse_address(host)
    except ValueError as error:
        raise UsageError(f"{host!r} is not an address: {error}.") from None


def _root(address: Address) -> Address:
    """People copy an address from another program's settings, with the path of an API at its end."""
    return address._replace(path=re.sub("/(v1|api)$", "", address.path))


def _is_same(one: Address, other: Address) -> bool:
    return (
        len({_root(it)._replace(host="127.0.0.1" if it.host == "localhost" else it.host) for it in (one, other)}) == 1
    )


def _free_name(address: Address, taken: Container[str]) -> str:
    is_number = re.fullmatch(r"[\d.]+|.*:.*", address.host)
    name = address.host if is_number else address.host.partition(".")[0]
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(it for it in itertools.chain([name, f"{name}-{address.port}"], numbered) if it not in taken)


def _recognise(machine: Machine, as_it_is: bool) -> tuple[Machine, Inventory]:
    """Ollama is tried first: it speaks both protocols, and through OpenAI's it cuts a long prompt in silence."""
    if not as_it_is:
        with suppress(MachineError):
            ollama = machine._replace(address=_root(machine.address))
            return ollama, connect(ollama).inventory()
        machine = machine._replace(api="openai")
    try:
        return machine, connect(machine).inventory()
    except MachineError as error:
        raise HivemindError(f"{machine.address} was not added: {error}. {getattr(error, 'cure', '')}".strip()) from None


def _route_entries(config: Config, machine: Machine, inventory: Inventory) -> Iterator[tuple[str, str]]:
    for route, chain in config.routes.items():
        served = {model_key(entry.model) for entry in chain if entry.machine == machine.name}
        for entry in chain:
            if model_key(entry.model) in inventory.models.keys() - served:
                served.add(model_key(entry.model))
                yield route, entry.model


def _save(path: Path, machine: Machine, is_new: bool, entries: list[tuple[str, str]]) -> None:
    data = path.read_bytes() if path.exists() else b"{}"
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape")
    if is_new:
        text = _with_machine(text, machine)
    for route, model in entries:
        text = jsonedit.append(text, ["routes", route], {"machine": machine.name, "model": model})
    data = text.encode(encoding, "surrogateescape")
    parse_config(data, path)  # someone may have changed the file since it was loaded
    write_atomic(path, data)


def _with_machine(text: str, machine: Machine) -> str:
    address, document = machine.address, json.loads(text)
    is_plain = not address.tls and not address.path
    fields: Json = {"host": address.host, "port": address.port} if is_plain else {"host": str(address)}
    if machine.api != "ollama":
        fields["api"] = machine.api
    if not document:
        return json.dumps({"machines": {machine.name: fields}}, indent=2) + "\n"
    if "machines" not in document:
        return jsonedit.append(text, [], {machine.name: fields}, "machines")
    return jsonedit.append(text, ["machines"], fields, machine.name)
