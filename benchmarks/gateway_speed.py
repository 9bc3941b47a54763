"""What `hm --serve` adds to a request, and how it bears many streams at once. Linux and macOS.

usage: python benchmarks/gateway_speed.py [--litellm PROGRAM]

The machine is simulated, in a process of its own. Requests take turns, straight to it and through each proxy, so that
all meet the same load. Each client keeps its connection, as the official ones do.
"""

from __future__ import annotations

import argparse
import http.client
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Sequence

HM = Path(__file__).resolve().parent.parent / "hivemind.py"
MODEL = "simulated:7b"
WORDS = [f"word{index} " for index in range(60)]
STREAMS = 200
KEY = "sk-" + os.urandom(32).hex()  # LiteLLM does not start without one, so both proxies check it
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}

# What the machine does, by the prompt: the seconds between tokens. A crowd is held until all of it has come.
PACES = {"at once": 0.0, "paced": 0.002, "crowd": 0.05}


class Target(NamedTuple):
    name: str
    port: int
    path: str = "/v1/chat/completions"
    model: str = MODEL


class Machine(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    crowd = threading.Barrier(STREAMS)

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        facts = {"general.architecture": "x", "x.context_length": 8192}
        listing = [{"name": MODEL, "context_length": 4096}]
        self.reply({"version": "0.24.0", "models": listing, "capabilities": ["completion"], "model_info": facts})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/api/chat":
            return self.do_GET()
        prompt = body["messages"][-1]["content"]
        if prompt == "crowd":
            self.crowd.wait(60)
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        started = time.perf_counter()
        for index, word in enumerate(WORDS):
            if PACES[prompt]:
                time.sleep(max(0, started + index * PACES[prompt] - time.perf_counter()))
            self.frame(word, done=False)
        self.frame("", done=True, done_reason="stop", prompt_eval_count=9, eval_count=len(WORDS))
        self.wfile.write(b"0\r\n\r\n")
        return None

    def reply(self, document: object) -> None:
        data = json.dumps(document).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def frame(self, text: str, **fields: object) -> None:
        data = json.dumps({"model": MODEL, "message": {"role": "assistant", "content": text}, **fields}).encode()
        self.wfile.write(b"%x\r\n%s\n\r\n" % (len(data) + 1, data))


def run_machine(port: int) -> None:
    ThreadingHTTPServer.request_queue_size = 2 * STREAMS
    ThreadingHTTPServer(("127.0.0.1", port), Machine).serve_forever()


def ask(connection: http.client.HTTPConnection, target: Target, prompt: str) -> tuple[float, float]:
    """The milliseconds to the first token and to the end. Raises unless every word came, in order."""
    body = {"model": target.model, "stream": True, "messages": [{"role": "user", "content": prompt}]}
    started = time.perf_counter()
    connection.request("POST", target.path, json.dumps(body).encode(), HEADERS)
    response, data = connection.getresponse(), b""
    while b"word0" not in data and not response.isclosed():
        data += response.read1()
    first = time.perf_counter()
    data += response.read()
    ended = time.perf_counter()
    frames = [json.loads(line[line.index(b"{") :]) for line in data.splitlines() if b"{" in line]
    deltas = [frame.get("message") or frame["choices"][0]["delta"] for frame in frames if "error" not in frame]
    if "".join(delta.get("content") or "" for delta in deltas) != "".join(WORDS):
        raise ValueError(f"{target.name} gave a wrong answer, which ends {data[-300:]!r}")
    return (first - started) * 1000, (ended - started) * 1000


def connect(target: Target) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", target.port, timeout=90))


def compare(targets: Sequence[Target], prompt: str, rounds: int) -> None:
    """The first target is the machine itself."""
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(target)) for target in targets]
        turns = [[ask(*pair, prompt) for pair in zip(connections, targets)] for _ in range(rounds + 5)][5:]
    direct, *others = ([median(column) for column in zip(*times)] for times in zip(*turns))
    print(f"\n{len(WORDS)} tokens, {prompt}: ms added to the first token and to the end (median of {rounds})")
    for target, (first, whole) in zip(targets[1:], others):
        print(f"  {target.name:24} {first - direct[0]:6.1f} {whole - direct[1]:6.1f}")


def crowd(target: Target, pid: int) -> None:
    def is_whole(_: int) -> bool:
        with suppress(OSError, ValueError, KeyError, http.client.HTTPException), connect(target) as connection:
            return bool(ask(connection, target, "crowd"))
        return False

    with ThreadPoolExecutor(STREAMS) as pool:
        answers = [pool.submit(is_whole, index) for index in range(STREAMS)]
        peak = 0
        while not all(answer.done() for answer in answers):
            peak = max(peak, int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])))
            time.sleep(0.1)
    whole = sum(answer.result() for answer in answers)
    print(f"\n{STREAMS} streams at once: {whole} whole, with at most {peak / 1024:.0f} MiB resident")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def start(stack: ExitStack, command: Sequence[object], port: int, folder: str, **variables: str) -> int:
    """Run a server until the stack closes. Returns its process id once it listens."""
    environment = {"PATH": os.environ["PATH"], "HOME": folder, **variables}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=quiet, stderr=quiet)
    stack.enter_context(process)
    stack.callback(process.terminate)
    while process.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return process.pid
        time.sleep(0.1)
    sys.exit(f"{command[0]} did not start.")


def start_litellm(stack: ExitStack, program: str, machine: int, folder: str) -> Target:
    port, config = free_port(), Path(folder, "litellm.yaml")
    deployment = {"model": f"ollama_chat/{MODEL}", "api_base": f"http://127.0.0.1:{machine}"}
    config.write_text(json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": deployment}]}))
    command = [program, "--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"]
    stays_local = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OLLAMA_API_BASE": deployment["api_base"]}
    start(stack, command, port, folder, LITELLM_MASTER_KEY=KEY, **stays_local)
    return Target("LiteLLM", port)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--litellm", metavar="PROGRAM", type=os.path.abspath, help="also measure LiteLLM's proxy")
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args()
    machine, port = free_port(), free_port()
    multiprocessing.Process(target=run_machine, args=(machine,), daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        config = Path(folder, "config.json")
        config.write_text("{}")
        command = [sys.executable, HM, "--config", config, "--serve", port]
        pid = start(stack, command, port, folder, OLLAMA_HOST=f"127.0.0.1:{machine}", HIVEMIND_TOKEN=KEY)
        gateway = Target("Hivemind", port)
        targets = [Target("direct", machine, "/api/chat"), gateway, Target("Hivemind, with triage", port, model="auto")]
        if args.litellm:
            targets.append(start_litellm(stack, args.litellm, machine, folder))
        for prompt in ("paced", "at once"):
            compare(targets, prompt, args.rounds)
        crowd(gateway, pid)


if __name__ == "__main__":
    main()
