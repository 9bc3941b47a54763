"""The readers of the event stream: one for programs, and the way to the one for people."""

from __future__ import annotations

import json
import sys
from contextlib import nullcontext
from typing import Callable, ContextManager, Iterable

from hivemind import events
from hivemind.cli.output.screen import say, write
from hivemind.errors import HivemindError
from hivemind.events import Done, Event


class View:
    retractable = False  # whether text that was shown can be taken back: the value for `Request.retractable`
    shows_thinking = False

    def show(self, stream: Iterable[Event]) -> Done:
        """Show the work to its end. However that comes, a generator is closed, which hangs up on the machine."""
        done = None
        try:
            self.begin()
            for event in stream:
                self.handle(event)
                done = event if isinstance(event, Done) else done
        finally:
            getattr(stream, "close", lambda: None)()
            self.end()
        if done is None:
            raise HivemindError("The work ended without an answer.")
        return done

    def handle(self, event: Event) -> None:
        raise NotImplementedError

    def begin(self) -> None:
        """Work has started."""

    def end(self) -> None:
        """Work is over: leave the cursor on an empty line."""

    def paused(self) -> ContextManager[None]:
        """For showing something else in the middle of the work."""
        return nullcontext()

    def show_typed(self, text: str) -> None:
        """The user has typed this ahead. Called from any thread."""


class JsonView(View):
    def handle(self, event: Event) -> None:
        if not isinstance(event, Done):
            emit(_TYPES[type(event)], **event._asdict())
            return
        reply, routed = event.reply, event.routed
        where = {"route": routed.route, "machine": routed.machine, "model": routed.model, "context": routed.context}
        counts = {"tokens": reply.tokens, "prompt_tokens": reply.prompt_tokens, "seconds": round(event.seconds, 3)}
        emit("done", **counts, **where, cut=reply.cut)


_TYPES = {
    events.Routed: "route",
    events.Waiting: "waiting",
    events.Text: "text",
    events.Thinking: "thinking",
    events.Retracted: "retracted",
    events.Notice: "notice",
    events.ToolStarted: "tool_call",
    events.ToolOutput: "tool_output",
    events.ToolFinished: "tool_result",
}


def open_view(as_json: bool, final_only: bool = False) -> View:
    """With `final_only`, what a model says between tool calls is kept out of a stdout that is not a terminal."""
    if as_json:
        return JsonView()
    from hivemind.cli.output.view_people import PeopleView

    return PeopleView(final_only)


def exit_status(done: Done) -> int:
    return 1 if done.reply.cut else 0


def tell(text: str, style: str, as_json: bool, show: Callable[[str, str], None] = say) -> None:
    """A notice, where no view is showing events."""
    if as_json:
        emit("notice", text=text)
    else:
        show(text, style)


def emit(kind: str, **fields: object) -> None:
    """One line of `--json`. It is ASCII, so no encoding can damage it."""
    write(json.dumps({"type": kind, **fields}) + "\n", sys.stdout)
