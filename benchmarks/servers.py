"""Servers that run on loopback for the length of a measurement: simulated machines, and the routers before them."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from peers import CHECKOUT

MODEL = "simulated:7b"

_KEY = f"sk-{os.urandom(32).hex()}"  # LiteLLM will not start without one, so both proxies check it
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {_KEY}"}


class Server(NamedTuple):
    name: str
    port: int
    pid: int = 0
    path: str = "/v1/chat/completions"
    model: str = MODEL


def simulated_machine(stack: ExitStack, **settings: Any) -> Any:
    """The tests' stand-in for Ollama, with one model."""
    sys.path.append(str(CHECKOUT / "tests"))
    from support.fake import FakeOllama, Model

    machine = FakeOllama(models=[Model(MODEL)], **settings)
    stack.callback(machine.close)
    return machine


def fleet_variables(stack: ExitStack, machines: Sequence[int]) -> dict[str, str]:
    """The environment of a Hivemind user whose fleet is on these ports."""
    home = new_folder(stack)
    hosts = {f"box{port}": {"host": f"127.0.0.1:{port}"} for port in machines}
    routes = {
        route: [{"machine": name, "model": MODEL} for name in hosts] for route in ("quick", "interactive", "quality")
    }
    (home / "config.json").write_text(json.dumps({"machines": hosts, "routes": routes}))
    return {"HOME": str(home), "HIVEMIND_CONFIG": str(home / "config.json"), "OLLAMA_HOST": f"127.0.0.1:{free_port()}"}


def start_gateway(stack: ExitStack, python: str, machines: Sequence[int]) -> Server:
    port, variables = free_port(), fleet_variables(stack, machines)
    pid = start(stack, [python, CHECKOUT / "hm", "--serve", port], port, HIVEMIND_TOKEN=_KEY, **variables)
    return Server("hm --serve", port, pid)


def start_litellm(stack: ExitStack, program: str, machines: Sequence[int], tuned: bool = True) -> Server:
    port, config = free_port(), new_folder(stack) / "litellm.yaml"
    urls = [f"http://127.0.0.1:{machine}" for machine in machines]
    deployments = [
        {"model_name": MODEL, "litellm_params": {"model": f"ollama_chat/{MODEL}", "api_base": it}} for it in urls
    ]
    tuning = {
        "routing_strategy": "least-busy",
        "timeout": 30,
        "stream_timeout": 30,
        "allowed_fails": 0,
        "cooldown_time": 30,
    }
    config.write_text(json.dumps({"model_list": deployments, "router_settings": tuning if tuned else {}}))
    command = [program, "--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"]
    variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": _KEY, "OLLAMA_API_BASE": urls[0]}
    return Server("LiteLLM", port, start(stack, command, port, **variables))


def start_haproxy(stack: ExitStack, program: str, machines: Sequence[int]) -> Server:
    """The time-out is 30 s, as for LiteLLM: Ollama is silent while it loads, so a shorter one cuts real loads."""
    port, config = free_port(), new_folder(stack) / "haproxy.cfg"
    lines = [
        *("listen ollama", "mode http", f"bind 127.0.0.1:{port}", "balance leastconn"),
        *("timeout connect 5s", "timeout client 300s", "timeout queue 300s", "timeout server 30s"),
        *("option httpchk GET /api/version", "option http-buffer-request", "option http-no-delay"),
        *("retries 2", "option redispatch 1", "retry-on all-retryable-errors"),
        *(f"server box{machine} 127.0.0.1:{machine} check inter 2s maxconn 1" for machine in machines),
    ]
    config.write_text("\n".join(lines) + "\n")
    return Server("HAProxy", port, start(stack, [program, "-db", "-f", config], port), "/api/chat")


def start(stack: ExitStack, command: Sequence[object], port: int, **variables: str) -> int:
    """Run a server until the stack closes. Returns its process id once it listens."""
    folder, quiet = new_folder(stack), subprocess.DEVNULL
    environment = {"PATH": os.defpath, "HOME": str(folder), **variables}
    process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=quiet, stderr=quiet)
    stack.enter_context(process)
    stack.callback(process.kill)
    while process.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return process.pid
        time.sleep(0.1)
    sys.exit(f"{command[0]} did not start.")


def new_folder(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
