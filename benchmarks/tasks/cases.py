"""The tasks. Each is a text file: the prompt, then sections that start with a line of one of these forms.

--- given PATH     a file of the project
--- solved PATH    a file as the reference solution leaves it
--- check          Python that must not raise; it may call `read(path)` and `run(script)`. The agent never sees it.
"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path
from typing import Mapping, NamedTuple

CASES = Path(__file__).parent / "cases"

_CHECK_SECONDS = 20
_PRELUDE = """\
import pathlib, subprocess, sys
def read(path): return pathlib.Path(path).read_text(encoding="utf-8")
def run(script): return subprocess.check_output([sys.executable, script], text=True, timeout=10).strip()
"""


class Task(NamedTuple):
    name: str
    prompt: str
    given: Mapping[str, str]
    solved: Mapping[str, str]
    check: str

    def passes(self, project: Path) -> bool:
        command = [sys.executable, "-B", "-c", f"{_PRELUDE}{self.check}\nprint('passed')"]
        try:
            done = subprocess.run(command, cwd=project, input=b"", capture_output=True, timeout=_CHECK_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        return done.stdout.rstrip().endswith(b"passed")  # the status would not do: the code may call exit()


def load_tasks(folder: Path = CASES) -> list[Task]:
    return [_parse(path) for path in sorted(folder.glob("*.txt"))]


def lay_out(files: Mapping[str, str], project: Path) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text.encode())


def _parse(path: Path) -> Task:
    prompt, *rest = re.split(r"(?m)^--- (given|solved|check) ?(.*)\n", path.read_text(encoding="utf-8"))
    sections: dict[str, dict[str, str]] = {"given": {}, "solved": {}, "check": {}}
    for kind, name, text in zip(rest[::3], rest[1::3], rest[2::3]):
        sections[kind][name] = text
    return Task(path.stem, " ".join(prompt.split()), sections["given"], sections["solved"], sections["check"][""])
