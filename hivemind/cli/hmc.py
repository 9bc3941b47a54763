"""`hmc`: the coding agent, at work on the current folder."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Sequence

from hivemind.cli.output.screen import say
from hivemind.cli.output.view import emit, exit_status
from hivemind.cli.program import Parser, read_piped, run
from hivemind.config import load_config
from hivemind.errors import HivemindError, UsageError
from hivemind.system.console import find_keyboard


def main(argv: Sequence[str] | None = None) -> int:
    return run(parser(), _work, argv)


def parser() -> Parser:
    parser = Parser("hmc", "A coding agent for the current folder. Piped text joins the prompt; @path attaches a file.")
    flag = partial(parser.add_argument, action="store_true")
    triage = partial(parser.add_mutually_exclusive_group().add_argument, action="store_true")
    triage("--no-triage", help="take the interactive route")
    triage("--escalate", help="triage every prompt, and move up when that is called for")
    flag("--trust", help="approve writes and commands without asking")
    flag("--plan", help="only read, and answer with a plan")
    flag("--one-shot", help="do the task, print the final answer and exit")
    flag("-c", "--resume", help="resume the last session without asking")
    flag("--undo", help="put back the files that the last prompt changed")
    flag("--no-sandbox", help="run commands unconfined")
    parser.add_argument("--verify", metavar="CMD", help="work in copies, and offer only a change with which CMD passes")
    parser.add_argument("--best-of", metavar="N", type=int, help="with --verify: make this many attempts")
    return parser


def _work(args: Namespace) -> int:
    if args.undo:
        return _undo(args)
    material = read_piped()
    has_task = bool(args.prompt.strip() or material.strip())
    args.one_shot = args.one_shot or find_keyboard() is None
    if args.one_shot and not has_task:
        raise UsageError('The prompt is empty. Try: hmc "add a test for the parser", or hmc alone on a terminal.')
    if args.verify is not None or args.best_of is not None:
        from hivemind.cli.verify import run_verified

        run_verified(args, material)
        if args.one_shot:
            return 0
        has_task = False
    from hivemind.cli.chat.workbench import Workbench

    with ExitStack() as cleanup:
        bench = Workbench(load_config(args.config), args, cleanup)
        bench.start()
        if args.one_shot:
            done = bench.send(args.prompt, material)
            if bench.gate.left_undone:
                raise HivemindError(bench.gate.left_undone)
            return exit_status(done)
        if has_task:
            bench.attempt(partial(bench.send, args.prompt, material))
        else:
            bench.warm()
        return bench.run()


def _undo(args: Namespace) -> int:
    from hivemind.tools.history import History
    from hivemind.tools.workspace import Workspace

    if args.prompt:
        raise UsageError("--undo takes no prompt.")
    undone = History(Workspace(Path.cwd())).undo()
    if undone.refused:
        raise HivemindError(undone.text)
    say(undone.text)
    if args.json:
        emit("done", restored=undone.restored)
    return 0
