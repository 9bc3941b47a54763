"""Measure Hivemind beside its peers, on the same machines and in one run. Linux only.

The peers are installed into the scratch folder on first use, with pip, npm and micromamba; HAProxy must be present.
Everything listens on loopback. The parts `first-token` and `tasks` need a real Ollama there, with the model.
"""

from __future__ import annotations

import argparse
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

from gateway_speed import compare_gateways
from mcp_speed import compare_mcp_servers
from opening import compare_first_tokens, compare_launches
from peers import CHECKOUT, Peers
from routing import compare_batches, compare_troubles
from sizes import compare_sizes
from tools_speed import compare_tools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scratch", type=Path, default=Path.home() / ".cache" / "hivemind-peers")
    parser.add_argument("--ollama-port", type=int, default=11434)
    parser.add_argument("--model", default="smollm2:1.7b")
    parts: dict[str, Callable[[], None]] = {
        "launch": lambda: compare_launches(peers),
        "troubles": lambda: compare_troubles(peers),
        "batch": lambda: compare_batches(peers),
        "gateway": lambda: compare_gateways(peers),
        "mcp": lambda: compare_mcp_servers(peers),
        "tools": compare_tools,
        "sizes": compare_sizes,
        "first-token": lambda: compare_first_tokens(peers, args.ollama_port, args.model),
        "tasks": lambda: compare_tasks(peers, args.ollama_port, args.model),
    }
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"only these of: {', '.join(parts)}")
    args = parser.parse_args()
    if not set(args.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    peers = Peers(args.scratch)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}")
    for part in args.parts or parts:
        parts[part]()


def compare_tasks(peers: Peers, port: int, model: str) -> None:
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        runner = str(CHECKOUT / "benchmarks/tasks/run.py")
        command = [peers.program("python"), runner, "--model", model, "--seconds", "180"]
        for name in ("pi", "aider"):
            agent = peers.agent(name, url, model, Path(folder, name))
            variables = [f"{key}={value}" for key, value in agent.variables.items()]
            command += ["--agent", f"{name}={shlex.join(['env', '-i', *variables, *agent.command])}"]
        sys.stdout.flush()
        subprocess.run(command, env=peers.agent("hmc", url, model, Path(folder, "hmc")).variables, check=True)


if __name__ == "__main__":
    main()
