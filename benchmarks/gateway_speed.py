"""What `hm --serve` and LiteLLM's proxy add to a request, and how the gateway bears many streams at once.

The machine is simulated, in a process of its own. Requests take turns, straight to it and through each proxy, so that
all meet the same load. Each client keeps its connection, as the official ones do.
"""

from __future__ import annotations

import http.client
import json
import multiprocessing
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median
from typing import Any, Sequence

from peers import Peers
from routing import ANSWER, TOKENS, text_of
from servers import HEADERS, Server, free_port, simulated_machine, start_gateway, start_litellm

ROUNDS, STREAMS = 100, 200
SPEEDS = {"paced": 500, "at once": 1e9, "crowd": 20}  # the machine's tokens a second, by the prompt


def compare_gateways(peers: Peers) -> None:
    with ExitStack() as stack:
        machine = Server("direct", free_port(), path="/api/chat")
        process = multiprocessing.Process(target=_run_machine, args=(machine.port,))
        process.start()
        stack.callback(process.kill)
        litellm = start_litellm(stack, peers.program("litellm"), [machine.port], tuned=False)
        gateway = start_gateway(stack, peers.program("python"), [machine.port])
        for prompt in ("paced", "at once"):
            _take_turns([machine, gateway, gateway._replace(name="with triage", model="auto"), litellm], prompt)
        _crowd(gateway)


def _run_machine(port: int) -> None:
    all_here = threading.Barrier(STREAMS)

    def answer(chat: Any) -> str:
        machine.speed = SPEEDS[chat.last]
        if chat.last == "crowd":
            all_here.wait(60)
        return ANSWER

    machine = simulated_machine(ExitStack(), default=answer, slots=STREAMS, port=port)
    machine.closed.wait()


def _take_turns(servers: Sequence[Server], prompt: str) -> None:
    """The first server is the machine itself."""
    with ExitStack() as stack:
        connections = [stack.enter_context(_connect(server)) for server in servers]
        times: list[list[tuple[float, float]]] = [[] for _ in servers]
        for _ in range(ROUNDS + 5):
            # In a new order each time: a proxy's work after its answer slows whoever comes next.
            for index in random.sample(range(len(servers)), len(servers)):
                times[index].append(_ask(connections[index], servers[index], prompt))
    direct, *others = ([median(column) for column in zip(*its_times[5:])] for its_times in times)
    print(f"\n{TOKENS} tokens, {prompt}: ms added to the first token and to the end (median of {ROUNDS})")
    for server, (first, whole) in zip(servers[1:], others):
        print(f"{server.name:12}{first - direct[0]:7.1f}{whole - direct[1]:7.1f}")


def _crowd(gateway: Server) -> None:
    def is_whole(_: int) -> bool:
        with suppress(OSError, ValueError, KeyError, http.client.HTTPException), _connect(gateway) as connection:
            return bool(_ask(connection, gateway, "crowd"))
        return False

    with ThreadPoolExecutor(STREAMS) as pool:
        whole = sum(pool.map(is_whole, range(STREAMS)))
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{gateway.pid}/status").read_text())
    print(f"\n{STREAMS} streams at once: {whole} whole, with at most {int(peak) / 1024:.0f} MiB resident")


def _ask(connection: http.client.HTTPConnection, server: Server, prompt: str) -> tuple[float, float]:
    """The milliseconds to the first token and to the end. Raises unless every word came, in order."""
    body = {"model": server.model, "stream": True, "messages": [{"role": "user", "content": prompt}]}
    started = time.perf_counter()
    connection.request("POST", server.path, json.dumps(body).encode(), HEADERS)
    response, data = connection.getresponse(), b""
    while b'"w0' not in data and not response.isclosed():
        data += response.read1()
    first = time.perf_counter()
    data += response.read()
    ended = time.perf_counter()
    if "".join(map(text_of, data.splitlines())) != ANSWER:
        raise ValueError(f"{server.name} gave a wrong answer, which ends {data[-300:]!r}")
    return (first - started) * 1000, (ended - started) * 1000


def _connect(server: Server) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=90))
