"""A user's computer in a temporary folder: a home, a project, fake machines, and the programs as they are launched."""

import json
import os
import re
import select
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hivemind.config import load_config
from support.fake import MODEL_OF, FakeOllama

CHECKOUT = Path(__file__).parents[2]
LAUNCHERS = {"hm": "hivemind.py", "hmc": "hivemind_code.py", "mcp": "hivemind_mcp.py"}


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


class User:
    """`env` is what the programs get. It names a config, so a developer's own fleet is never contacted."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.home, self.project, self.bin = (self.folder / name for name in ("home", "project", "bin"))
        for path in (self.home, self.project, self.bin):
            path.mkdir()
        (self.bin / "python3").symlink_to(sys.executable)
        self.config_path = self.folder / "config.json"
        self.config_path.write_text("{}")
        self.machines, self.processes, self.terminals = [], [], []
        self.env = {
            "HOME": str(self.home),
            "HIVEMIND_HOME": str(self.home / ".hivemind"),
            "HIVEMIND_CONFIG": str(self.config_path),
            "OLLAMA_HOST": self.machine(state="off").host,
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(BrokenPipeError), process:
                pass
        for terminal in self.terminals:
            os.close(terminal.descriptor)
        for machine in self.machines:
            machine.close()

    def machine(self, *replies, **settings):
        self.machines.append(FakeOllama(*replies, **settings))
        return self.machines[-1]

    def configure(self, *machines, **sections):
        """Name the machines box0, box1, ... Unless `routes` is given, each route lists them all, in order."""
        names = [f"box{index}" for index in range(len(machines))]
        routes = {route: [{"machine": name, "model": model} for name in names] for route, model in MODEL_OF.items()}
        hosts = {name: {"host": machine.host} for name, machine in zip(names, machines)}
        self.config_path.write_text(json.dumps({"machines": hosts, "routes": routes, **sections}, indent=2))
        return load_config(str(self.config_path))

    def model(self, *replies, **settings):
        """A fleet of one machine that gives these replies."""
        machine = self.machine(*replies, **settings)
        self.configure(machine)
        return machine

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(
            command, cwd=self.project, env=self.env, capture_output=True, text=True, check=True
        ).stdout

    def start(self, program, *arguments, **settings):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        settings = {**pipes, "cwd": self.project, "env": self.env, "start_new_session": True, **settings}
        self.processes.append(subprocess.Popen([sys.executable, CHECKOUT / LAUNCHERS[program], *arguments], **settings))
        return self.processes[-1]

    def run(self, program, *arguments, stdin=None, timeout=60):
        process = self.start(program, *arguments, stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE)
        out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout)
        run = Run(process.returncode, out.decode(errors="replace"), err.decode(errors="replace"))
        assert "Traceback (most recent" not in run.err, run.err
        return run

    def hm(self, *arguments, **settings):
        return self.run("hm", *arguments, **settings)

    def hmc(self, *arguments, **settings):
        return self.run("hmc", "--one-shot", "--no-triage", *arguments, **settings)

    def terminal(self, program, *arguments, columns=100):
        self.terminals.append(Terminal(self, program, arguments, columns))
        return self.terminals[-1]


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, user, program, arguments, columns):
        import fcntl
        import termios

        self.descriptor, device = os.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 30, columns, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        self.process = user.start(program, *arguments, **streams, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))
        os.close(device)
        self.data, self.position = b"", 0

    @property
    def raw(self):
        return self.data.decode(errors="replace")

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.raw)

    def read(self, seconds=0.02):
        with suppress(OSError):  # the program has gone
            if select.select([self.descriptor], [], [], seconds)[0]:
                self.data += os.read(self.descriptor, 1 << 16)

    def expect(self, text):
        """Wait for this text to appear after the last one expected."""
        eventually(lambda: text in self.text[self.position :] or self.read(), lambda: f"{text!r} in {self.text!r}")
        self.position = self.text.index(text, self.position) + len(text)

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def wait(self):
        eventually(lambda: self.read() or self.process.poll() is not None, lambda: f"an exit after {self.text!r}")
        assert "Traceback (most recent" not in self.text, self.text
        return self.process.returncode


def eventually(condition, describe=lambda: "a condition", seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {describe()}"
        time.sleep(0.005)
