"""Saved sessions as the user meets them: the offer at the start, and the commands."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from hivemind.agent.history import is_prompt
from hivemind.agent.session_file import Saved
from hivemind.agent.store import OFFERED_SECONDS
from hivemind.cli.chat.loop import Command
from hivemind.cli.output.screen import clip, say, screen_size
from hivemind.errors import HivemindError, UsageError
from hivemind.system.sandbox import sandbox_name

if TYPE_CHECKING:
    from hivemind.cli.chat.workbench import Workbench

_LISTED = 20
_UNITS = {"day": 86400, "hour": 3600, "minute": 60}


def offer_latest(bench: Workbench) -> None:
    args = bench.args
    if args.one_shot and not args.resume:
        return
    try:
        saved = bench.store.latest()
    except HivemindError as error:
        say(f"{error} A new session starts.", "yellow")
        return
    if saved is None:
        if args.resume:
            say("There is no session to resume, so a new one starts.", "yellow")
    elif args.resume or (saved.title and time.time() - saved.time < OFFERED_SECONDS and _is_wanted(bench, saved)):
        _open(bench, saved)


def _is_wanted(bench: Workbench, saved: Saved) -> bool:
    _say_row(f"Last session: {_described(saved)}")
    answers = {"y": True, "yes": True, "": True, "n": False, "no": False}
    while (answer := bench.prompt.question("Resume it? [Y/n] ").strip().lower()) not in answers:
        bench.prompt.history.add(answer)
    return answers[answer]


def _open(bench: Workbench, saved: Saved) -> None:
    bench.session.resume(saved)
    bench.gate.always.clear()
    bench.unsent = None
    _say_row(f"Resumed: {_described(saved)}", "dim")
    if not bench.args.one_shot:
        said = [it["content"] for it in saved.messages if it["role"] == "assistant" and it["content"]]
        for text in said[-1:]:
            _say_row(f"Last answer: {text}", "dim")


def _sessions(bench: Workbench, _: str) -> None:
    archives = bench.store.archives()
    for number, saved in enumerate(archives[:_LISTED], 1):
        _say_row(f"{number:>3}  {_described(saved)}")
    older = f" There are {len(archives)} in all." * (len(archives) > _LISTED)
    say(f"/resume NUMBER opens one.{older}" if archives else "There is no other session in this project.", "dim")


def _resume(bench: Workbench, number: str) -> None:
    archives = bench.store.archives()
    if not (number.isdecimal() and 1 <= int(number) <= len(archives)):
        raise UsageError(f'There is no session "{number}". /sessions lists them.')
    _open(bench, archives[int(number) - 1])
    bench.warm()


def _session(bench: Workbench, _: str) -> None:
    session, context, gate = bench.session, bench.agent.context, bench.gate
    standing = ", ".join(subject or "all edits" for _, subject in sorted(gate.always))
    rows = {
        "Model" if session.model else "Route": session.model or session.route or "chosen by the first prompt",
        "Messages": f"{len(session.messages)}, with {_counted(sum(map(is_prompt, session.messages)), 'prompt')}",
        "Context": f"about {context.used:,} of {context.window:,} tokens ({context.used / context.window:.0%})",
        "Approved": "all but secrets (--trust)" if gate.trust else standing or "nothing in advance",
        "Sandbox": "none (--no-sandbox)" if bench.args.no_sandbox else sandbox_name() or "none on this system",
        "Saved in": bench.store.path or "nowhere yet",
    }
    say("\n".join(f"{name:10}{value}" for name, value in rows.items()))


def _save(bench: Workbench, _: str) -> None:
    if not bench.session.save():
        raise HivemindError(bench.session.take_news() or "Nothing was saved: the session is empty, or has no place.")
    say(f"Saved in {bench.store.path}, as it is after every step.")


def _described(saved: Saved) -> str:
    age, prompts = time.time() - saved.time, sum(map(is_prompt, saved.messages))
    ages = [f"{_counted(int(age // size), unit)} ago" for unit, size in _UNITS.items() if age >= size]
    return f"{[*ages, 'just now'][0]}, {_counted(prompts, 'prompt')}: {saved.title}"


def _counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def _say_row(text: str, style: str = "") -> None:
    say(clip(text, screen_size().columns - 1), style)


SESSION_COMMANDS = {
    "/session": Command("", "show this session: route, context, permissions", _session),
    "/sessions": Command("", "list the earlier sessions", _sessions),
    "/resume": Command("NUMBER", "open one of them", _resume),
    "/save": Command("", "save now, and say where", _save),
}
