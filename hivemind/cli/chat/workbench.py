"""An `hmc` session: the agent, its tools and the user, put together."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterable

from hivemind import __version__
from hivemind.agent.loop import Agent, Events
from hivemind.agent.session import Session
from hivemind.agent.store import Store
from hivemind.cli.chat.approval import Gate
from hivemind.cli.chat.commands import COMMON
from hivemind.cli.chat.hmc_commands import AGENT_COMMANDS
from hivemind.cli.chat.hmc_sessions import SESSION_COMMANDS, offer_latest
from hivemind.cli.chat.loop import Loop
from hivemind.cli.output.screen import say
from hivemind.cli.output.view import open_view
from hivemind.cli.program import join_prompt
from hivemind.config import Config
from hivemind.events import Done
from hivemind.fleet import Fleet
from hivemind.request import Message
from hivemind.system.sandbox import describe_sandbox, sandbox_name
from hivemind.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from hivemind.mcp.client import Servers

_COMMANDS = {**AGENT_COMMANDS, **SESSION_COMMANDS, **COMMON}


class Workbench(Loop):
    commands = _COMMANDS

    def __init__(self, config: Config, args: Namespace, cleanup: ExitStack) -> None:
        self.root = Path.cwd()
        self.store = Store(self.root)
        super().__init__(Fleet(config), args, open_view(args.json, final_only=args.one_shot), Session(self.store))
        self.session.route, self.session.model = args.route, args.model
        self.gate = Gate(self.prompt, self.view, args.trust)
        self._servers = _start_servers(config, self.root, cleanup) if config.mcp_servers else None
        extra = self._servers.tools if self._servers else tuple
        self.toolbox = Toolbox(self.root, config.commands, sandbox=not args.no_sandbox, extra=extra)
        self.agent = Agent(
            self.fleet, self.toolbox, self.session, self.gate, triage=not args.no_triage, escalate=args.escalate
        )
        self.agent.read_only = args.plan
        self.takes_typing = not args.one_shot

    @property
    def label(self) -> str:
        return "(plan) You: " if self.agent.read_only else "You: "

    def start(self) -> None:
        if not self.args.one_shot:
            say(f"hmc {__version__} in {self.root.name or self.root}. /help lists the commands. Ctrl-D leaves.", "dim")
        if self.args.no_sandbox or sandbox_name() is None:
            say(describe_sandbox(self.args.no_sandbox), "yellow")
        offer_latest(self)

    def warm(self) -> None:
        self.agent.think = self.think
        self.agent.warm()

    def answer(self, message: Message, words: str) -> Done:
        turn = partial(self.agent.turn, message["content"], message.get("images", ()), words=words)
        return self.show(self._prepared(turn))

    def ask_again(self) -> None:
        self.show(self._prepared(self.agent.retry))

    def compact(self) -> None:
        self.show(self.agent.compact())

    def choose_route(self, route: str | None) -> None:
        self.agent.router.use_route(route)

    def choose_model(self, model: str) -> None:
        self.agent.router.use_model(model)

    def clear(self) -> None:
        self.agent.clear()
        self.gate.always.clear()

    def join(self, words: str, material: str) -> str:
        """The task goes first, since the start of a prompt names the session and picks the files to hint at."""
        return join_prompt(material, words)

    def files(self) -> Iterable[str]:
        return self.toolbox.workspace.files()

    def _prepared(self, turn: Callable[[], Events]) -> Events:
        self.agent.think = self.think
        if self._servers:
            yield from self._servers.settle()
        yield from turn()


def _start_servers(config: Config, root: Path, cleanup: ExitStack) -> Servers:
    from hivemind.mcp.client import Servers

    return cleanup.enter_context(closing(Servers(config, root)))
