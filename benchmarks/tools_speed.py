"""The tools beside grep, find and a bare shell, on a generated tree.

The two sides of a row take turns, and the ratio is that of their medians. No row's pattern can stop the work early.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable

sys.path.insert(0, str(Path(__file__).parent.parent))

from hivemind.config import Commands
from hivemind.events import ToolFinished
from hivemind.request import ToolCall
from hivemind.tools.approval import unattended
from hivemind.tools.toolbox import Toolbox

IGNORED = (
    "__pycache__/",
    "*.py[cod]",
    "*.so",
    "build/",
    "dist/",
    "*.egg-info/",
    ".venv",
    "*.log",
    ".coverage",
    "/site",
)
SEARCHES = ("rare_word", r"\w+_word\(", "(?i)RARE_WORD", "rare_word|other_word")
GLOBS = {"**/*.toml": ("-name", "*.toml"), "**/unit_4999*": ("-name", "unit_4999*")}


def grow(root: Path, files: int) -> None:
    """Modules of about 1.3 kB, 50 to a folder, two levels down."""
    for n in range(files):
        path = root / f"area_{n // 2000}" / f"package_{n // 50}" / f"unit_{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        body = "".join(f"def step_{n}_{k}(value):\n    return value * {k} + {n}\n\n" for k in range(25))
        path.write_text(body + "rare_word()\n" * (n % 5000 == 4999))
    (path.parent / "last.toml").touch()
    (root / ".gitignore").write_text("\n".join(IGNORED))


def commit(root: Path) -> None:
    """With an ignored file about, git is asked which of those it tracks."""
    (root / "debug.log").touch()
    for command in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *command], cwd=root, check=True)


def compare(label: str, ours: Callable[[], object], theirs: Callable[[], object], runs: int) -> None:
    times: list[list[float]] = [[], []]
    for _ in range(runs + 1):
        for work, taken in zip((ours, theirs), times):
            start = time.perf_counter()
            work()
            taken.append((time.perf_counter() - start) * 1000)
    one, other = (median(taken[1:]) for taken in times)
    print(f"{label:48} {one:8.1f} ms {other:8.1f} ms {one / other:6.2f}x", flush=True)


def use(toolbox: Toolbox, tool: str, expected: str, **arguments: str) -> None:
    *_, result = toolbox.run(ToolCall(tool, arguments), unattended("benchmark"))
    assert isinstance(result, ToolFinished)
    assert result.ok and expected in result.text and "only the first" not in result.text, result.text


def measure(root: Path, runs: int) -> None:
    toolbox = Toolbox(root, Commands())
    run = partial(subprocess.run, cwd=root, capture_output=True, check=True)
    for pattern in SEARCHES:
        flags = "-rniE" if pattern.startswith("(?i)") else "-rnE"
        grep = partial(run, ["grep", flags, "--exclude-dir=.git", pattern.replace("(?i)", ""), "."])
        ours = partial(use, toolbox, "search_files", "rare_word()", pattern=pattern)
        compare(f"search_files {pattern} / grep", ours, grep, runs)
    for pattern, test in GLOBS.items():
        find = partial(run, ["find", ".", "-name", ".git", "-prune", "-o", *test, "-print"])
        compare(
            f"list_files {pattern} / find", partial(use, toolbox, "list_files", "area_", pattern=pattern), find, runs
        )


def compare_tools(files: int = 50_000, runs: int = 7) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HIVEMIND_HOME"] = f"{folder}/home"
        root = Path(folder, "project")
        grow(root, files)
        print(f"\n{files:,} files in a plain folder")
        measure(root, runs)
        commit(root)
        print("The same in a git repository")
        measure(root, runs)
        toolboxes = (Toolbox(root, Commands(), sandbox) for sandbox in (True, False))
        confined, free = (partial(use, toolbox, "run_command", "status 0", command="true") for toolbox in toolboxes)
        compare("run_command, confined / unconfined", confined, free, 50)
