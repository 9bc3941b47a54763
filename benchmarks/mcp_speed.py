"""From launch to the reply to `tools/list`, and the peak memory by then, beside two other servers. Linux only.

    python benchmarks/mcp_speed.py --peers FOLDER [--runs 9]

The peers are installed into FOLDER with pip and npm, once. The servers take turns; the figures are medians.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

CHECKOUT = Path(__file__).resolve().parent.parent
FILESYSTEM = "@modelcontextprotocol/server-filesystem"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def servers(peers):
    """Both Python servers run on the same interpreter."""
    python, script = peers / "venv/bin/python", peers / "node_modules" / FILESYSTEM / "dist/index.js"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", peers / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "mcp>=2,<3"], check=True)
    if not script.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", peers, FILESYSTEM], check=True)
    return {
        "hivemind": [python, CHECKOUT / "hivemind_mcp.py", "--root", peers],
        "Python SDK 2, one tool": [python, CHECKOUT / "tests/support/mcp_sdk.py"],
        "server-filesystem": ["node", script, peers],
    }


def launch(command):
    """Milliseconds and MiB."""
    start = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    with subprocess.Popen(command, **pipes) as server, open(server.stdout.fileno(), "rb", closefd=False) as replies:

        def send(**fields):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")

        send(id=1, method="initialize", params=HELLO)
        replies.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        assert json.loads(replies.readline())["result"]["tools"]
        taken = time.perf_counter() - start
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
        server.kill()
    return taken * 1000, int(peak[1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    commands = servers(args.peers.resolve())
    rounds = [[launch(command) for command in commands.values()] for _ in range(args.runs + 1)][1:]
    figures = [tuple(map(median, zip(*launches))) for launches in zip(*rounds)]
    for name, (taken, peak) in zip(commands, figures):
        print(f"{name:24} {taken:7.1f} ms {taken / figures[0][0]:5.1f}x {peak:6.1f} MiB {peak / figures[0][1]:4.1f}x")


if __name__ == "__main__":
    main()
