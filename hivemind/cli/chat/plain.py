"""`hm -i`: a chat without tools, in which each prompt is triaged."""

from __future__ import annotations

import time
from argparse import Namespace
from contextlib import closing
from functools import partial
from typing import Generator, Iterator

from hivemind.agent.context import Context
from hivemind.agent.history import as_sent, is_prompt
from hivemind.agent.session import Session
from hivemind.cancel import Cancel
from hivemind.cli.attachments import read_attachment
from hivemind.cli.chat.commands import COMMON
from hivemind.cli.chat.loop import Loop
from hivemind.cli.conversation import Conversation, load_conversation, save_conversation
from hivemind.cli.output.screen import say
from hivemind.cli.output.view import open_view
from hivemind.cli.program import read_piped
from hivemind.errors import TooLong, UsageError
from hivemind.events import Done, Event, Notice, Reply, Retracted, Routed, Text
from hivemind.fleet import Fleet
from hivemind.request import Message, Request, assistant_message


def run_chat(fleet: Fleet, args: Namespace, first_prompt: str) -> int:
    """Without a terminal, each line of stdin is an entry."""
    if args.schema:
        raise UsageError("--schema is for a single answer. Leave out -i.")
    chat = Chat(fleet, args)
    chat.attached = list(map(read_attachment, args.file))
    material = read_piped() if chat.prompt.is_attended else ""
    if first_prompt.strip() or material.strip():
        chat.attempt(partial(chat.send, first_prompt, material))
    else:
        say("/help lists the commands. Ctrl-D leaves.", "dim")
        if chat.prompt.is_attended:
            chat.warm()
    return chat.run()


class Chat(Loop):
    commands = COMMON

    def __init__(self, fleet: Fleet, args: Namespace) -> None:
        super().__init__(fleet, args, open_view(args.json), Session())
        earlier = load_conversation() if args.resume else Conversation()
        self.session.rewrite([message for message in earlier.messages if message["role"] != "system"])
        self.session.route = args.route or earlier.route
        self.session.model = args.model or (None if args.route else earlier.model)
        self._is_triaged = not args.route
        self._system = [message for message in earlier.messages if message["role"] == "system"]
        if args.system:
            self._system = [{"role": "system", "content": args.system}]
        self._context = Context(fleet, self.session, self._request)

    def choose_route(self, route: str | None) -> None:
        self.session.route, self.session.model, self._is_triaged = route, None, route is None

    def choose_model(self, model: str) -> None:
        self.fleet.plan(Request([], model=model))
        self.session.model = model

    def clear(self) -> None:
        self.session.clear()
        if self._is_triaged:
            self.session.route = None

    def warm(self) -> None:
        """Not before the first prompt is triaged: a guess could push the right model out of memory."""
        if self.session.route or self.session.model:
            request = self._request()
            self.fleet.warm(request._replace(messages=request.messages or [{"role": "user", "content": "Hi"}]))

    def answer(self, message: Message, words: str) -> Done:
        return self.show(self._turn(list(self.session.messages), message, words))

    def ask_again(self) -> None:
        messages = list(self.session.messages)
        while messages and not is_prompt(messages[-1]):
            messages.pop()
        if not messages:
            raise UsageError("There is no prompt to retry.")
        self.show(self._turn(messages[:-1], messages[-1], messages[-1]["content"]))

    def compact(self) -> None:
        self.show(self._compaction())
        self._save()

    def _compaction(self) -> Iterator[Event]:
        started = time.monotonic()
        if not self.session.messages or not (yield from self._context.compact(Cancel())):
            raise UsageError("There is nothing to compact.")
        yield Done(Reply(), Routed("", "", ""), time.monotonic() - started)

    def _turn(self, earlier: list[Message], message: Message, words: str) -> Iterator[Event]:
        """What the user saw of an answer is kept. A prompt that got none leaves the conversation as it was."""
        before = self.session.messages
        said: list[str] = []
        self.session.rewrite([*earlier, message])
        try:
            if self._is_triaged and not self.session.model:
                self.session.route = self.fleet.triage(words, self.session.route).route
                self.session.route = self.fleet.roomy_enough(self._request()).route
            with closing(self._ask()) as events:
                for event in events:
                    if isinstance(event, Retracted):
                        said.clear()
                    elif isinstance(event, Text):
                        said.append(event.text)
                    elif isinstance(event, Done):
                        self._context.learn(self._request(), event)
                        if not said:
                            yield Notice("The answer was empty. /retry asks again.")
                    yield event
        finally:
            if said:
                self.session.add(assistant_message("".join(said)))
                self._save()
            else:
                self.session.rewrite(before)

    def _ask(self) -> Generator[Event, None, None]:
        """The fleet widens the context as far as it can. Only then is anything dropped."""
        try:
            if len(self.session.messages) > 1:
                self._context.resize(self.fleet.plan(self._request()).candidates[0].limit)
                yield from self._context.make_room(Cancel())
            yield from self.fleet.chat(self._request())
        except TooLong as error:
            self._context.resize(error.context)
            if not (yield from self._context.compact(Cancel(), keep=1)):
                raise
            yield from self.fleet.chat(self._request())

    def _request(self) -> Request:
        messages = [*self._system, *map(as_sent, self.session.messages)]
        route = self.session.route or self.fleet.config.triage.default
        return Request(messages, route, self.session.model, think=self.think, retractable=self.view.retractable)

    def _save(self) -> None:
        save_conversation(Conversation(self._request().messages, self.session.route, self.session.model))
