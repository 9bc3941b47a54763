"""`hm --wake`: wake-on-LAN for the machines that have a `mac`, and a wait until they answer."""

from __future__ import annotations

import re
import socket
import time

from hivemind.cli.output.screen import say
from hivemind.config import Config, Machine
from hivemind.errors import HivemindError, UsageError
from hivemind.fleet.ledger import shared_ledger
from hivemind.fleet.probes import Probes

PORT = 9
WAIT_SECONDS = 60.0
RESEND_SECONDS = 1.0


def wake_machines(config: Config) -> int:
    """The packet goes to all of them at once, unasked: a machine that is awake ignores it."""
    packets = {machine: _magic_packet(machine, config) for machine in config.machines.values() if machine.mac}
    if not packets:
        raise UsageError('No machine in the config has a "mac". Add its hardware address, such as "3c:7c:3f:1a:2b:4d".')
    say(f"Waking {', '.join(machine.name for machine in packets)}.")
    probes = Probes(shared_ledger())  # which also notes who is no longer asleep
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        next_round = time.monotonic() + RESEND_SECONDS
        for machine, packet in packets.items():
            _send(packet, destination(machine))
        survey = probes.await_all(packets)
        for machine in survey.up:
            say(f"{machine.name} is up.")
            del packets[machine]
        if not packets or time.monotonic() > deadline:
            break
        time.sleep(max(next_round - time.monotonic(), 0))
    for machine in packets:
        cure = "Check that wake-on-LAN is on in its firmware, and that Ollama starts with it."
        say(f"{machine.name} is not up after {WAIT_SECONDS:.0f} s: {survey.trouble(machine)}. {cure}", "red")
    return 1 if packets else 0


def destination(machine: Machine) -> str:
    """A sleeping machine answers to no address of its own, so its whole network is called. Loopback has none."""
    return "127.0.0.1" if machine.address.is_loopback else "255.255.255.255"


def _magic_packet(machine: Machine, config: Config) -> bytes:
    digits = re.sub(r"[:.\s-]", "", re.sub(r"\b(\w)\b", r"0\1", machine.mac))  # macOS prints 0a as a
    if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
        problem = f'"{machine.mac}" is not a hardware address, such as "3c:7c:3f:1a:2b:4d".'
        raise UsageError(f"{config.path}: machines.{machine.name}.mac: {problem}")
    return b"\xff" * 6 + bytes.fromhex(digits) * 16


def _send(packet: bytes, host: str) -> None:
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
            line.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            line.sendto(packet, (host, PORT))
    except OSError as error:
        raise HivemindError(f"Cannot send the wake-up packet: {error.strerror}. Check the network.") from None
