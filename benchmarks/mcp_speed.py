"""From launch to the reply to `tools/list`, and the peak memory by then, beside two other MCP servers."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from statistics import median
from typing import Any, Sequence

from opening import peak_mebibytes
from peers import CHECKOUT, Peers

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def compare_mcp_servers(peers: Peers, rounds: int = 9) -> None:
    with tempfile.TemporaryDirectory() as root:
        commands = {
            "hivemind-mcp": [peers.program("python"), str(CHECKOUT / "hivemind_mcp.py"), "--root", root],
            "Python SDK 2, one tool": [peers.python_with("mcp"), str(CHECKOUT / "tests/support/mcp_sdk.py")],
            "server-filesystem": [peers.program("node"), peers.program("mcp-server-filesystem"), root],
        }
        turns = [[_launch(command) for command in commands.values()] for _ in range(rounds + 1)][1:]
    print(f"\nAn MCP server's launch to its list of tools (median of {rounds})")
    for name, launches in zip(commands, zip(*turns)):
        seconds, memory = map(median, zip(*launches))
        print(f"{name:24} {seconds * 1000:7.1f} ms {memory:6.1f} MiB")


def exchange(server: Any, method: str, **params: object) -> Any:
    _send(server, id=1, method=method, params=params)
    return json.loads(server.stdout.readline())["result"]


def _send(server: Any, **fields: object) -> None:
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")
    server.stdin.flush()


def _launch(command: Sequence[str]) -> tuple[float, float]:
    started, pipe, quiet = time.perf_counter(), subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, env={}, start_new_session=True) as server:
        exchange(server, "initialize", **HELLO)
        _send(server, method="notifications/initialized")
        assert exchange(server, "tools/list")["tools"]
        figures = time.perf_counter() - started, peak_mebibytes(server.pid)
        server.kill()
    return figures
