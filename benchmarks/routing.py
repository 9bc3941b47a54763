"""Hivemind beside tuned LiteLLM and HAProxy, in front of simulated machines that fail, or differ in speed."""

from __future__ import annotations

import http.client
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from statistics import median
from typing import Any, Callable, Sequence

from peers import CHECKOUT, Peers
from servers import HEADERS, Server, fleet_variables, simulated_machine, start_gateway, start_haproxy, start_litellm

TOKENS = 60
ANSWER = " ".join(f"w{number}" for number in range(TOKENS))
SPEED, LOAD_SECONDS = 20, 8
UNEVEN_SPEEDS = (100, 50, 25)
BATCH_SIZES = (42, 24)  # the first divides exactly among those machines, and the second does not

ROUTERS = ("hm", "hm --serve", "LiteLLM", "HAProxy")
TROUBLES = ("none", "asleep", "stalled", "cold", "dying")


def compare_troubles(peers: Peers) -> None:
    """Each trouble strikes one of two machines just before two requests, and then, from a fresh start, the other."""
    print(f"\nLongest wait in seconds, and whole answers of 4. A healthy machine takes {TOKENS / SPEED:.1f} s")
    print(f"{'':12}" + "".join(f"{trouble:>14}" for trouble in TROUBLES))
    for router in ROUTERS:
        cells = []
        for trouble in TROUBLES:
            with ThreadPoolExecutor(2) as pool:
                trials = pool.map(partial(_trial, peers, router, trouble), (0, 1))
                seconds, whole = zip(*(request for trial in trials for request in trial))
            cells.append(f"{max(seconds):.1f}  {sum(whole)}/4")
        print(f"{router:12}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def compare_batches(peers: Peers, rounds: int = 3) -> None:
    print(f"\nA batch on machines of {UNEVEN_SPEEDS} tokens/s, as a ratio to the ideal (median of {rounds})")
    print(f"{'':12}" + "".join(f"{size:6} prompts" for size in BATCH_SIZES))
    for router in ("hm --batch", "LiteLLM", "HAProxy"):
        ratios = [median(_batch_ratio(peers, router, size) for _ in range(rounds)) for size in BATCH_SIZES]
        print(f"{router:12}" + "".join(f"{ratio:14.2f}" for ratio in ratios), flush=True)


def _trial(peers: Peers, router: str, trouble: str, victim: int) -> list[tuple[float, bool]]:
    with ExitStack() as stack:
        machines = [simulated_machine(stack, default=ANSWER, speed=SPEED, load_seconds=LOAD_SECONDS) for _ in range(2)]
        ask = _asker(stack, peers, router, [machine.port for machine in machines])
        for _ in range(2):
            ask()
        _strike(machines[victim], trouble)
        results = []
        for _ in range(2):
            started = time.monotonic()
            answer = ask()
            results.append((time.monotonic() - started, answer == ANSWER))
        return results


def _strike(machine: Any, trouble: str) -> None:
    from support.fake import Say

    if trouble in ("asleep", "stalled"):
        machine.state = trouble
    elif trouble == "cold":
        machine.loaded.clear()
    elif trouble == "dying":
        machine.default = Say(ANSWER, words=TOKENS // 2)


def _batch_ratio(peers: Peers, router: str, size: int) -> float:
    with ExitStack() as stack:
        ports = [simulated_machine(stack, default=ANSWER, speed=speed).port for speed in UNEVEN_SPEEDS]
        if router == "hm --batch":
            variables, started = fleet_variables(stack, ports), time.monotonic()
            rows = _hm(peers, variables, "--batch", "-", prompts="hello\n" * size).splitlines()
            answers = [json.loads(row).get("answer") for row in rows]
        else:
            ask, started = _asker(stack, peers, router, ports), time.monotonic()
            with ThreadPoolExecutor(len(ports)) as pool:  # one a machine, at which both do best
                answers = list(pool.map(lambda _: ask(), range(size)))
        assert answers == [ANSWER] * size
        return (time.monotonic() - started) / (size * TOKENS / sum(UNEVEN_SPEEDS))


def _asker(stack: ExitStack, peers: Peers, router: str, ports: Sequence[int]) -> Callable[[], str]:
    if router == "hm":
        return partial(_hm, peers, fleet_variables(stack, ports), "hello")
    if router == "hm --serve":
        return partial(_stream, start_gateway(stack, peers.program("python"), ports))
    start = start_litellm if router == "LiteLLM" else start_haproxy
    return partial(_stream, start(stack, peers.program(router.lower()), ports))


def _hm(peers: Peers, variables: dict[str, str], *arguments: str, prompts: str = "") -> str:
    command = [peers.program("python"), str(CHECKOUT / "hm"), *arguments]
    return subprocess.run(command, env=variables, input=prompts, capture_output=True, text=True).stdout.strip()


def _stream(server: Server) -> str:
    """As much of the answer as arrives."""
    body = {"model": server.model, "stream": True, "messages": [{"role": "user", "content": "hello"}]}
    text = ""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    with suppress(OSError, KeyError, http.client.HTTPException), closing(connection):
        connection.request("POST", server.path, json.dumps(body), HEADERS)
        for line in connection.getresponse():
            text += text_of(line)
    return text


def text_of(line: bytes) -> str:
    """The text in one line of an Ollama or an OpenAI stream."""
    if b"{" not in line:
        return ""
    frame = json.loads(line[line.index(b"{") :])
    return str((frame.get("message") or frame["choices"][0]["delta"]).get("content") or "")
