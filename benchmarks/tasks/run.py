"""Run small coding tasks on your fleet, with and without the agent's repairs, and count those that are solved.

    python benchmarks/tasks/run.py -m qwen2.5-coder:7b
    python benchmarks/tasks/run.py --agent 'pi=pi --provider ollama --model qwen2.5-coder:7b -p {prompt}'

Each run has a fresh temporary project. The checks run the code that the model wrote, unconfined.
"""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from cases import CASES, Task, lay_out, load_tasks

HERE = Path(__file__).resolve().parent


class Result(NamedTuple):
    solved: bool
    seconds: float


def main() -> None:
    options = _parser().parse_args()
    tasks = [task for task in load_tasks(options.cases) if task.name.startswith(tuple(options.names) or "")]
    if not tasks:
        sys.exit("No task has such a name.")
    agents = _agents(options)
    results: dict[str, list[Result]] = {name: [] for name in agents}
    _print_row("", list(agents))
    for task in tasks * options.repeat:
        for name, command in agents.items():  # side by side, so that other load on the machines falls on all alike
            result, transcript = attempt(task, command, options.seconds)
            results[name].append(result)
            if options.transcripts:
                options.transcripts.mkdir(parents=True, exist_ok=True)
                (options.transcripts / f"{len(results[name]):03}-{task.name}-{name}.txt").write_bytes(transcript)
        _print_row(
            task.name, [f"{'pass' if it[-1].solved else '-'} {it[-1].seconds:4.0f} s" for it in results.values()]
        )
    _print_row("solved", [f"{sum(result.solved for result in it)} of {len(it)}" for it in results.values()])
    _print_row("time", [f"{sum(result.seconds for result in it):.0f} s" for it in results.values()])


def attempt(task: Task, command: Sequence[str], seconds: float) -> tuple[Result, bytes]:
    """The result, and all that the agent printed. Only the files count, whatever the agent says or its exit status."""
    words = [part for word in command for part in (task.given if word == "{files}" else [word])]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        project, started = Path(folder), time.monotonic()
        lay_out(task.given, project)
        process = subprocess.Popen(
            [word.replace("{prompt}", task.prompt) for word in words],
            cwd=project,
            env={**os.environ, "PWD": folder},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _wait(process, seconds)
        elapsed = time.monotonic() - started
        output.seek(0)
        return Result(task.passes(project), elapsed), output.read()


def _wait(process: subprocess.Popen[bytes], seconds: float) -> None:
    """An agent that overruns is first asked to stop, so that it can end the commands it started."""
    for patience, stop in ((seconds, process.terminate), (5, process.kill)):
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
            return
        stop()
    process.wait()


def _agents(options: argparse.Namespace) -> dict[str, list[str]]:
    flags = ["--one-shot", "--trust", "--json", *(["-m", options.model] if options.model else ["-r", options.route])]
    flags += ["--config", os.path.abspath(options.config)] if options.config else []
    launchers = {"hmc": HERE.parents[1] / "hivemind_code.py", "no-repairs": HERE / "plain.py"}
    agents = {name: [sys.executable, str(launcher), *flags, "{prompt}"] for name, launcher in launchers.items()}
    for name, _, command in (agent.partition("=") for agent in options.agent):
        agents[name] = shlex.split(command)
    return {name: command for name, command in agents.items() if name not in options.skip}


def _print_row(title: str, cells: Sequence[str]) -> None:
    print(f"{title:22}{''.join(f'{cell:>14}' for cell in cells)}", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("names", nargs="*", help="only the tasks whose names start so")
    add("-m", "--model", help="in place of a route")
    add("-r", "--route", default="interactive")
    add("--config", help="the fleet's config, if not the usual one")
    add("--agent", action="append", default=[], metavar="NAME=COMMAND", help="another agent; fills {prompt}, {files}")
    add("--skip", action="append", default=[], metavar="NAME", help="leave out hmc or no-repairs")
    add("--repeat", type=int, default=1, help="times to run each task")
    add("--seconds", type=float, default=300, help="the time limit of one run")
    add("--cases", type=Path, default=CASES, help="another folder of tasks")
    add("--transcripts", type=Path, metavar="FOLDER", help="keep what each run printed")
    return parser


if __name__ == "__main__":
    main()
