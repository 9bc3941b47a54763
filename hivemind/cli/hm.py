"""`hm`: one prompt in, one answer out. Each other mode is imported only when it is asked for."""

from __future__ import annotations

from argparse import Namespace
from typing import Sequence

from hivemind.cli.ask import ask, explain
from hivemind.cli.program import Parser, run
from hivemind.config import load_config
from hivemind.errors import UsageError
from hivemind.fleet import Fleet


def main(argv: Sequence[str] | None = None) -> int:
    return run(parser(), _work, argv)


def parser() -> Parser:
    parser = Parser("hm", "Ask the right model on the fastest machine. Piped text is the prompt, or its material.")
    add = parser.add_argument
    add("-s", "--system", metavar="TEXT", help="the system prompt")
    add("-f", "--file", action="append", default=[], metavar="PATH", help="attach a text file or an image")
    add("-c", "--continue", dest="resume", action="store_true", help="continue the last conversation")
    add("--schema", metavar="FILE", help="answer in the JSON schema that this file holds")
    add("--setup", action="store_true", help="first install what is missing: Ollama and a model")
    add("--out", metavar="FILE", help="with --batch: write the rows here; a rerun does only what is missing")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("-i", "--interactive", action="store_true", help="chat")
    mode("--explain", action="store_true", help="show the route and the ranked machines; ask for no answer")
    mode("--batch", metavar="FILE", help="answer each line of the file (- is stdin), over the whole fleet")
    mode("--status", action="store_true", help="show each machine, and who would serve each route")
    mode("--serve", nargs="?", const="", metavar="[HOST:]PORT", help="offer the fleet to other programs, over HTTP")
    mode("--add", metavar="HOST", help="check a machine and add it to the config")
    mode("--pull", action="store_true", help="fetch the routes' missing models on each machine")
    mode("--wake", action="store_true", help="wake the machines that have a mac in the config")
    mode("--expert", metavar="NAME", help="ask the expert on this library")
    mode("--expert-add", metavar="SOURCE", help="have notes written on a library: a git URL or a folder, then a name")
    mode("--expert-list", action="store_true", help="list the experts")
    mode("--expert-update", metavar="NAME", help="fetch the library again, and renew the notes if it has changed")
    mode("--expert-remove", metavar="NAME", help="delete an expert")
    return parser


def _work(args: Namespace) -> int:
    given = {name for name, value in vars(args).items() if value not in (None, False)}
    _refuse_unused(args, given)
    if given & {"add", "pull", "wake"}:
        return _administer(args)
    fleet = _fleet(args)
    if args.status:
        from hivemind.cli.status import show_status

        return show_status(fleet, args.json)
    if "serve" in given:
        from hivemind.cli.serve import serve

        return serve(fleet, args.serve, args.json)
    if "batch" in given:
        from hivemind.cli.batch import run_batch

        return run_batch(fleet, args)
    if any(name.startswith("expert") for name in given):
        from hivemind.cli.experts import run_expert

        return run_expert(fleet, args)
    if args.interactive:
        from hivemind.cli.chat.plain import run_chat

        return run_chat(fleet, args, args.prompt)
    return explain(fleet, args) if args.explain else ask(fleet, args)


def _refuse_unused(args: Namespace, given: set[str]) -> None:
    if "out" in given and "batch" not in given:
        raise UsageError("--out is for --batch. To keep one answer in a file, use: hm PROMPT > FILE")
    for mode in given & {"status", "serve", "add", "pull", "wake"}:
        if args.prompt:
            raise UsageError(f'--{mode} takes no prompt, but got "{args.prompt[:40]}".')


def _administer(args: Namespace) -> int:
    from hivemind.cli.admin import add_machine, pull_missing, wake_machines

    if args.add is not None:
        return add_machine(args.config, args.add)
    return (pull_missing if args.pull else wake_machines)(load_config(args.config))


def _fleet(args: Namespace) -> Fleet:
    config = load_config(args.config)
    if args.setup:
        from hivemind.cli.setup import set_up

        args.model = set_up(config, args.model)
    return Fleet(config)
