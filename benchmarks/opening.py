"""What each terminal assistant costs before the model can start: the launch, the memory and the first request."""

from __future__ import annotations

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from typing import Any, Callable, NamedTuple

from peers import Agent, Peers
from servers import MODEL, new_folder, simulated_machine

TASK = "add a docstring to main.py"
PROJECT = {
    "main.py": "from greetings import greet\n\n\ndef main():\n    print(greet('world'))\n",
    "greetings.py": "def greet(name):\n    return f'Hello, {name}!'\n",
    "README.md": "# Greeter\n\nPrints a greeting.\n",
}
CHAT_PATHS = ("/api/chat", "/api/generate", "/v1/chat/completions")


class Arrival(NamedTuple):
    seconds: float  # since the launch
    mebibytes: float
    body: Any


class Recorder:
    """A machine that notes when the task reaches it. `serve` is called first, with each request's path and body."""

    def __init__(self, stack: ExitStack, serve: Callable[[str, Any], object] = lambda path, body: None) -> None:
        self.machine = simulated_machine(stack)
        self.url = f"http://{self.machine.host}"
        self._arrivals: SimpleQueue[tuple[float, Any]] = SimpleQueue()
        self._serve = serve
        for path in CHAT_PATHS:
            self.machine.endpoints[path] = lambda body, path=path: self._note(path, body)

    def launch(self, agent: Agent, project: Path, task: str = TASK) -> Arrival:
        quiet, started = subprocess.DEVNULL, time.monotonic()
        streams: Any = {"stdin": quiet, "stdout": quiet, "stderr": quiet}
        command = agent.words(task, ["main.py"])
        with subprocess.Popen(command, cwd=project, env=agent.variables, start_new_session=True, **streams) as process:
            try:
                while self._arrivals.empty():
                    if process.poll() is not None:
                        sys.exit(f"{command} ended without sending the task.")
                    time.sleep(0.02)
                at, body = self._arrivals.get()
                return Arrival(at - started, peak_mebibytes(process.pid), body)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _note(self, path: str, body: Any) -> object:
        self._serve(path, body)
        self._arrivals.put((time.monotonic(), body))
        self.machine.closed.wait()  # unanswered, so that each launch sends one request
        return {}


def compare_launches(peers: Peers, rounds: int = 9) -> None:
    names = ("hm", "hmc", "ollama", "pi", "llm", "aider", "opencode")
    with ExitStack() as stack:
        recorder, project = Recorder(stack), _project(stack)
        agents = {name: peers.agent(name, recorder.url, MODEL, new_folder(stack)) for name in names}
        turns = [[recorder.launch(agent, project) for agent in agents.values()] for _ in range(rounds + 1)][1:]
    bare = median(_seconds_of([peers.program("python"), "-c", "pass"]) for _ in range(3 * rounds))
    print(f"\nLaunch to first request (median of {rounds}); python -c pass takes {bare * 1000:.1f} ms")
    print(f"{'':10}{'ms':>8}{'x python':>10}{'peak MiB':>10}{'opening tokens':>16}")
    for name, arrivals in zip(names, zip(*turns)):
        seconds, memory = median(it.seconds for it in arrivals), max(it.mebibytes for it in arrivals)
        print(
            f"{name:10}{seconds * 1000:8.0f}{seconds / bare:10.1f}{memory:10.0f}{_opening_tokens(arrivals[0].body):16}"
        )


def compare_first_tokens(peers: Peers, port: int, model: str, rounds: int = 3) -> None:
    """On a real Ollama. Each request is passed on with a limit of one token, so that a held-back call counts alike."""

    def send(path: str, body: Any) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            return json.load(connection.getresponse())

    def first_token(path: str, body: Any) -> None:
        limits = {"stream": False, "max_tokens": 1, "options": {**body.get("options", {}), "num_predict": 1}}
        reply = send(path, {**body, **limits})
        assert "error" not in reply, reply

    print(f"\nSeconds from launch to the first token of {model} (median of {rounds})")
    print(f"{'':10}{'cold':>8}{'second session':>16}")
    with ExitStack() as stack:
        recorder = Recorder(stack, first_token)
        for path in ("/api/version", "/api/tags", "/api/ps", "/api/show"):
            recorder.machine.endpoints[path] = lambda body, path=path: send(path, body)
        for name in ("hmc", "pi", "aider"):
            agent, times = peers.agent(name, recorder.url, model, new_folder(stack)), []
            for _ in range(rounds):
                send("/api/chat", {"model": model, "keep_alive": 0})
                while send("/api/ps", None)["models"]:
                    time.sleep(0.1)
                project = _project(stack)
                tasks = (TASK, "make main.py greet the user by their login name")
                times.append([recorder.launch(agent, project, task).seconds for task in tasks])
            cold, again = map(median, zip(*times))
            print(f"{name:10}{cold:8.1f}{again:16.1f}", flush=True)


def _project(stack: ExitStack) -> Path:
    folder = new_folder(stack)
    for name, text in PROJECT.items():
        (folder / name).write_text(text)
    for words in (["init"], ["add", "."], ["-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-m."]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return folder


def _opening_tokens(body: Any) -> int:
    """All that the first request holds but the user's own words, at four characters a token."""
    contents = [message["content"] for message in body.get("messages", ())] or [body["prompt"]]
    texts = [it if isinstance(it, str) else "".join(part["text"] for part in it) for it in contents]
    tools = json.dumps(body["tools"], separators=(",", ":")) if body.get("tools") else ""
    return (sum(map(len, texts)) + len(tools) - len(TASK)) // 4


def peak_mebibytes(session: int) -> float:
    """Of the largest process in the session."""
    peaks = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if os.getsid(int(status.parent.name)) == session:
                peaks += re.findall(r"VmHWM:\s*(\d+)", status.read_text())
    return max(map(int, peaks)) / 1024


def _seconds_of(command: list[str]) -> float:
    started = time.monotonic()
    subprocess.run(command, check=True, env={})
    return time.monotonic() - started
