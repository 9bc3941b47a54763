"""The commands of every chat."""

from __future__ import annotations

import os
from typing import Iterable

from hivemind.agent.history import is_prompt
from hivemind.cli.chat.loop import Command, Loop
from hivemind.cli.output.screen import paint, say, write
from hivemind.cli.program import EFFORTS
from hivemind.errors import UsageError, did_you_mean
from hivemind.request import ROUTES, calls_in, compact

_ROUTE_CHOICES = (*ROUTES, "auto")
_THINK_CHOICES = ("show", "hide", *EFFORTS, "auto")

_KEYS = {
    "@path": "attach a file or an image",
    "Tab": "complete a command, a model or a path",
    "Alt-Enter": "a new line; so is a space and \\ before Enter",
    "Up, Ctrl-R": "earlier prompts, and a search of them",
    "Esc, Ctrl-C": "stop the answer and keep the chat",
}


def one_of(word: str, choices: Iterable[str], what: str) -> str:
    choices = list(choices)
    if word not in choices:
        raise UsageError(f'There is no {what} "{word}".{did_you_mean(word, choices)}')
    return word


def _help(chat: Loop, _: str) -> None:
    commands = {f"{name}{' ' * (name != '!')}{it.argument}": it.help for name, it in chat.commands.items()}
    column = max(map(len, commands))
    tables = [
        "".join(f"  {paint(key.ljust(column), 'cyan')}  {table[key]}\n" for key in table) for table in (commands, _KEYS)
    ]
    write("\n".join(tables))


def _route(chat: Loop, route: str) -> None:
    if not route:
        say(f"The route is {chat.session.route or 'not chosen yet'}. Choose from: {', '.join(_ROUTE_CHOICES)}.")
    elif one_of(route, _ROUTE_CHOICES, "route") == "auto":
        chat.choose_route(None)
        say("Triage chooses the route.")
    else:
        chat.choose_route(route)
        chat.warm()
        say(f"Route: {route}.")


def _model(chat: Loop, model: str) -> None:
    if not model or model.isdecimal():
        models = {str(number): name for number, name in enumerate(chat.fleet.models(), 1)}
        if not model:
            listed = "".join(f"{number:>3}  {name}\n" for number, name in models.items())
            say(f"{listed}/m NUMBER or /m NAME picks one." if models else "No machine offers a model. See /status.")
            return
        model = models[one_of(model, models, "model number")]
    chat.choose_model(model)
    chat.warm()
    say(f"Model: {model}. /r ROUTE goes back to the routes.")


def _think(chat: Loop, word: str) -> None:
    if word in ("show", "hide"):
        chat.view.shows_thinking = word == "show"
    elif word:
        chat.think = EFFORTS.get(one_of(word, _THINK_CHOICES, "setting"))
    effort = next((name for name, value in EFFORTS.items() if value == chat.think), "up to the model")
    say(f"Thinking is {effort}, and {'shown' if chat.view.shows_thinking else 'hidden'}.")


def _status(chat: Loop, _: str) -> None:
    from hivemind.cli.status import status_text

    say(status_text(chat.fleet))


def _clear(chat: Loop, _: str) -> None:
    chat.clear()
    chat.unsent = None
    say("A new conversation starts.")


def _copy(chat: Loop, what: str) -> None:
    from hivemind.cli.chat.desktop import copy
    from hivemind.cli.output.markdown import code_blocks

    answers = [it["content"] for it in chat.session.messages if it["role"] == "assistant" and it["content"].strip()]
    if not answers:
        raise UsageError("There is no answer to copy yet.")
    parts = code_blocks(answers[-1]) if what and one_of(what, ["code"], "part") else answers
    if not parts:
        raise UsageError("The last answer has no code block.")
    say(copy(parts[-1]))


def _export(chat: Loop, name: str) -> None:
    parts = []
    for message in chat.session.messages:
        if is_prompt(message) or (message["role"] == "assistant" and message["content"]):
            parts.append(f"## {'You' if is_prompt(message) else 'Hivemind'}\n\n{message['content'].strip()}")
        parts += [f"    {call.name} {compact(call.arguments)}" for call in calls_in(message)]
    if not parts:
        raise UsageError("There is nothing to export yet.")
    with open(os.path.expanduser(name.strip("\"'")), "xb") as file:
        file.write(("\n\n".join(parts) + "\n").encode(errors="replace"))
    say(f"Wrote {name}.")


def _edit(chat: Loop, start: str) -> None:
    from hivemind.cli.chat.desktop import edit_text

    text = edit_text(start)
    if not text.strip():
        raise UsageError("Nothing was written, so nothing is sent.")
    say(text, "dim")
    chat.prompt.history.add(text)
    chat.send(text)


def _quit(chat: Loop, _: str) -> None:
    chat.is_over = True


COMMON = {
    "/r": Command("[ROUTE]", "take this route from now on; auto leaves it to triage", _route, lambda _: _ROUTE_CHOICES),
    "/m": Command("[MODEL]", "use this model, or list them", _model, lambda chat: chat.fleet.models()),
    "/think": Command(
        "[HOW]", "show or hide thinking; set it on, off, low, medium, high or auto", _think, lambda _: _THINK_CHOICES
    ),
    "/status": Command("", "show the machines and the routes", _status),
    "/retry": Command("", "ask the last prompt again, in place of its answer", lambda chat, _: chat.retry()),
    "/compact": Command("", "replace the conversation with a summary", lambda chat, _: chat.compact()),
    "/clear": Command("", "start a new conversation", _clear),
    "/copy": Command("[code]", "copy the last answer, or its last code block", _copy, lambda _: ["code"]),
    "/export": Command("FILE", "write the conversation to a new Markdown file", _export),
    "/edit": Command("[TEXT]", "write the prompt in $EDITOR (also Ctrl-G)", _edit),
    "/help": Command("", "show this", _help),
    "/quit": Command("", "leave (also Ctrl-D)", _quit),
}
