"""The chat that `hm -i` and `hmc` share: read an entry, do what it says, and survive whatever goes wrong."""

from __future__ import annotations

import math
import re
import time
from abc import ABC, abstractmethod
from argparse import Namespace
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Callable, ClassVar, Iterable, Mapping, NamedTuple

from hivemind.agent.history import is_prompt
from hivemind.agent.session import Session
from hivemind.cli.attachments import Attachment, mentioned, user_message
from hivemind.cli.keyboard.prompt import Prompt
from hivemind.cli.keyboard.suggest import suggest
from hivemind.cli.output.screen import say
from hivemind.cli.output.view import View
from hivemind.cli.program import as_failure, join_prompt, report
from hivemind.errors import HivemindError, UsageError, did_you_mean
from hivemind.events import Done, Event
from hivemind.fleet import Fleet
from hivemind.request import Message

_COMMAND = re.compile(r"(/[\w?-]*)(?:\s+(.*))?", re.DOTALL)
_IDLE_SECONDS = 240  # Ollama unloads a model after five idle minutes


class Command(NamedTuple):
    """A row of a command table, whose key is the name."""

    argument: str  # as /help shows it; optional if in brackets
    help: str
    run: Callable[[Any, str], object]  # given the chat and the argument
    choices: Callable[[Any], Iterable[str]] = lambda chat: ()  # what Tab offers for the argument


class Loop(ABC):
    commands: ClassVar[Mapping[str, Command]]

    def __init__(self, fleet: Fleet, args: Namespace, view: View, session: Session) -> None:
        self.fleet, self.args, self.view, self.session = fleet, args, view, session
        self.prompt = Prompt(self._keep_warm)
        self.think: bool | str | None = args.think
        self.attached: list[Attachment] = []  # to go with the next prompt
        self.unsent: tuple[Message, str] | None = None  # a prompt that failed before it entered the session
        self.takes_typing = True  # during work; a run in the background must leave the terminal alone
        self.is_over = False
        self._used_at = time.time()  # by the wall clock, which runs on while a laptop sleeps
        view.shows_thinking = bool(args.think)

    @property
    def label(self) -> str:
        return "You: "

    @abstractmethod
    def answer(self, message: Message, words: str) -> Done:
        """Have the message answered. `words` is the part of it that the user typed, for triage."""

    @abstractmethod
    def ask_again(self) -> None:
        """Answer the session's last prompt, in place of what followed it."""

    @abstractmethod
    def compact(self) -> None: ...

    @abstractmethod
    def choose_route(self, route: str | None) -> None:
        """None hands the choice back to triage."""

    @abstractmethod
    def choose_model(self, model: str) -> None:
        """Raises, and changes nothing, if no machine has it."""

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def warm(self) -> None:
        """Get the model ready in the background."""

    def join(self, words: str, material: str) -> str:
        return join_prompt(words, material)

    def files(self) -> Iterable[str]:
        """Those that Tab finds by a part of their name."""
        return ()

    def run(self) -> int:
        """Until the user leaves. Returns the exit status."""
        warned = False
        while not self.is_over:
            try:
                entry = self.prompt.read(self.label, self._suggest)
            except EOFError:
                break
            except KeyboardInterrupt:
                if warned:
                    return 130
                warned = True
                say("Ctrl-D, /quit or another Ctrl-C leaves.", "dim")
                continue
            warned = False
            if entry.strip():
                self.attempt(partial(self.enter, entry))
        return 0

    def attempt(self, action: Callable[[], object]) -> None:
        """A failure or Ctrl-C ends the action, not the chat."""
        try:
            action()
        except BrokenPipeError:
            raise
        except (HivemindError, OSError, KeyboardInterrupt) as error:
            report(as_failure(error), self.args.json)
            self.prompt.drop_typed()
        if not self.is_over:
            say()

    def enter(self, entry: str) -> None:
        """A path such as /etc/hosts is no command, and neither is a paste that only starts like one."""
        text = entry.strip()
        called = _COMMAND.fullmatch(text)
        name, argument = called.groups("") if called else ("", "")
        name = _ALIASES.get(name, name)
        command, is_one_line = self.commands.get(name), "\n" not in text
        if command and (is_one_line or command.argument):
            if bool(argument) != bool(command.argument) and not command.argument.startswith("["):
                raise UsageError(f"Usage: {name} {command.argument}".strip())
            command.run(self, argument)
        elif name and is_one_line and not (argument and Path(name).exists()):
            hint = did_you_mean(name, self.commands)
            raise UsageError(f"There is no command {name}.{hint if hint.endswith('?') else ' /help lists them.'}")
        elif text.startswith("!") and text != "!" and is_one_line and "!" in self.commands:
            self.commands["!"].run(self, text[1:].strip())
        else:
            self.send(entry)

    def send(self, words: str, material: str = "") -> Done:
        attached, self.attached = [*self.attached, *mentioned(words)], []
        message = user_message(material, attached)
        message["content"] = self.join(words, message["content"])
        return self._submit(message, words.strip() or message["content"])

    def retry(self) -> None:
        if self.unsent:
            self._submit(*self.unsent)
        else:
            self.ask_again()

    def show(self, events: Iterable[Event]) -> Done:
        """Meanwhile Esc stops the work, and other keys wait for the next prompt."""
        self._used_at = math.inf
        try:
            with self.prompt.collecting(self.view.show_typed) if self.takes_typing else nullcontext():
                return self.view.show(events)
        finally:
            self._used_at = time.time()

    def _keep_warm(self) -> None:
        """After a break, the first key starts loading the model again."""
        if time.time() - self._used_at > _IDLE_SECONDS:
            self._used_at = time.time()
            self.warm()

    def _submit(self, message: Message, words: str) -> Done:
        before = self._last_prompt()
        try:
            return self.answer(message, words)
        finally:
            self.unsent = (message, words) if self._last_prompt() is before else None

    def _last_prompt(self) -> Message | None:
        return next((message for message in reversed(self.session.messages) if is_prompt(message)), None)

    def _suggest(self, text: str) -> tuple[int, list[str]]:
        commands = {name: partial(it.choices, self) for name, it in self.commands.items() if name.startswith("/")}
        return suggest(text, commands, self.files)


_ALIASES = {"/exit": "/quit", "/q": "/quit", "/bye": "/quit", "/?": "/help", "/route": "/r", "/model": "/m"}
