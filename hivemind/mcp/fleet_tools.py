"""The tools of `--fleet`. With them a cloud assistant has private files read here, and sees only the answer."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Callable, Generator, Sequence

from hivemind.errors import did_you_mean
from hivemind.events import Done, Event, Waiting
from hivemind.request import ROUTES, Request
from hivemind.tools.table import TEXT, Tool, ToolError, parameters

if TYPE_CHECKING:
    from hivemind.fleet import Fleet
    from hivemind.tools.toolbox import Use

_MAX_MATERIAL_CHARS = 10_000_000  # far past any context, but not past memory


def fleet_tools(open_fleet: Callable[[], Fleet], describe: Callable[[Fleet], str]) -> list[Tool]:
    def ask_fleet(use: Use, prompt: str, files: Sequence[str] = (), route: str = "") -> Generator[Event, None, str]:
        if not prompt.strip():
            raise ToolError("The prompt is empty.")
        if route and route not in ROUTES:
            raise ToolError(f'There is no route "{route}".{did_you_mean(route, ROUTES)}')
        request = Request([{"role": "user", "content": _material(use, files) + prompt}], route, retractable=True)
        fleet = open_fleet()
        if not route:
            request = fleet.roomy_enough(request._replace(route=fleet.triage(prompt).route))
        return (yield from _answer(fleet, request, use))

    asking = parameters(
        "prompt",
        prompt=TEXT,
        files={"type": "array", "items": TEXT, "description": "Paths in the project"},
        route={**TEXT, "enum": list(ROUTES), "description": "Chosen from the prompt if left out"},
    )
    about_asking = "Ask a model on the user's own network. It reads the files, and you see only its answer"
    about_status = "Show the user's machines, their models, and which would answer"
    return [
        Tool("ask_fleet", about_asking, asking, ask_fleet, read_only=True),
        Tool("fleet_status", about_status, parameters(), lambda _: describe(open_fleet()), read_only=True),
    ]


def _material(use: Use, files: Sequence[str]) -> str:
    material = ""
    for path in dict.fromkeys(files):
        material += f'<file path="{path}">\n{use.workspace.read_text(path)}\n</file>\n\n'
        if len(material) > _MAX_MATERIAL_CHARS:
            raise ToolError("The files are too long for any model. Name fewer.")
    return material


def _answer(fleet: Fleet, request: Request, use: Use) -> Generator[Event, None, str]:
    """The model's thinking is withheld too, as it quotes what it reads."""
    with closing(fleet.chat(request, use.cancel)) as events:
        for event in events:
            if isinstance(event, Waiting):
                yield event
            elif isinstance(event, Done) and event.reply.cut:
                raise ToolError(f"{event.reply.text}\n[the answer met the model's limit, and is incomplete]")
            elif isinstance(event, Done) and event.reply.text.strip():
                return event.reply.text
    raise ToolError("The model gave no answer. Try another route.")
