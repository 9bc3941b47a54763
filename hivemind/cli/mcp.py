"""`hivemind-mcp`. A client waits for the list of tools, so all that only a call needs is imported by the first call."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Sequence

from hivemind import __version__
from hivemind.errors import UsageError
from hivemind.mcp.rpc import Channel
from hivemind.mcp.server import Server
from hivemind.tools.table import TOOLS

if TYPE_CHECKING:
    from hivemind.fleet import Fleet
    from hivemind.tools.table import Tool
    from hivemind.tools.toolbox import Toolbox


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    if args.root is not None and not os.path.isdir(os.path.expanduser(args.root)):
        parser().error(f'--root must name a folder, and "{args.root}" is none')
    extra = _fleet_tools(args.config) if args.fleet else []
    channel = Channel(sys.stdin.buffer, open(os.dup(1), "wb"))  # noqa: SIM115 (it lasts as long as the process)
    os.dup2(2, 1)  # whatever else prints can no longer break the protocol
    if os.isatty(0):
        print("This is an MCP server: it waits for JSON-RPC on stdin. Ctrl-C leaves.", file=sys.stderr)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    with suppress(KeyboardInterrupt):
        Server(channel, [*TOOLS.values(), *extra], lru_cache(partial(_open_toolbox, args, extra))).serve()
        _ignore_signals()
    return 0


def parser() -> argparse.ArgumentParser:
    about = "Offer Hivemind's tools to another assistant, by the Model Context Protocol on stdin and stdout."
    # With no width given, argparse imports shutil and its compression modules.
    formatter = partial(argparse.HelpFormatter, width=100)
    parser = argparse.ArgumentParser("hivemind-mcp", description=about, formatter_class=formatter)
    add = parser.add_argument
    add("--root", metavar="DIR", help="the project; by default $CLAUDE_PROJECT_DIR, or else the working directory")
    add("--config", metavar="PATH", help="the config file")
    add("--fleet", action="store_true", help="also offer ask_fleet and fleet_status")
    add("--no-sandbox", action="store_true", help="run commands unconfined")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def _open_toolbox(args: argparse.Namespace, extra: Sequence[Tool]) -> Toolbox:
    from pathlib import Path

    from hivemind.config import load_config
    from hivemind.system.sandbox import describe_sandbox
    from hivemind.tools.toolbox import Toolbox
    from hivemind.tools.workspace import is_within

    root = Path(os.path.expanduser(args.root or os.environ.get("CLAUDE_PROJECT_DIR") or ".")).resolve()
    if not root.is_dir() or (not args.root and (root == root.parent or is_within(Path.home().resolve(), root))):
        raise UsageError(f"{root} is no project's folder. Start the server with --root and the folder to work in.")
    toolbox = Toolbox(root, load_config(args.config).commands, not args.no_sandbox, lambda: extra)
    print(describe_sandbox(args.no_sandbox), file=sys.stderr)
    return toolbox


def _fleet_tools(config: str | None) -> list[Tool]:
    from hivemind.mcp.fleet_tools import fleet_tools

    @lru_cache
    def open_fleet() -> Fleet:
        from hivemind.config import load_config
        from hivemind.fleet import Fleet

        return Fleet(load_config(config))

    def describe(fleet: Fleet) -> str:
        from hivemind.cli.status import fleet_text

        return fleet_text(fleet)

    return fleet_tools(open_fleet, describe)


def _stop(*_: object) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """Clients send several in a row, and none may cut the killing of commands short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # with SIG_IGN, Python complains of one that is already on its way
