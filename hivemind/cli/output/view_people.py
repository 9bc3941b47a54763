"""The event stream as a person reads it: the answer on stdout, and everything about it on stderr."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Callable, Iterator

from hivemind import events
from hivemind.cli.output.screen import duration, paint, say, visible, write
from hivemind.cli.output.status_line import StatusLine
from hivemind.cli.output.view import View
from hivemind.events import Done, Event

if TYPE_CHECKING:
    from hivemind.cli.output.markdown import Markdown
    from hivemind.cli.output.view_tools import ToolView


class Pipe:
    """The text as the model wrote it, and a last newline."""

    def __init__(self) -> None:
        self._last = "\n"

    def add(self, text: str) -> None:
        write(text, sys.stdout)
        self._last = text[-1:] or self._last

    def end(self) -> None:
        if self._last != "\n":
            self.add("\n")


class Aside:
    """Dim text on stderr. With `hold`, it is kept back until it turns out not to be the answer."""

    def __init__(self, hold: bool = False) -> None:
        self.held: list[str] = []
        self._hold = hold

    def add(self, text: str) -> None:
        self.held.append(text)
        if not self._hold:
            write(paint(visible(text), "dim"))

    def end(self) -> None:
        text, self.held = "".join(self.held), []
        if self._hold and text.strip():
            say(text.strip(), "dim")
        elif not self._hold and text and not text.endswith("\n"):
            say()


class PeopleView(View):
    def __init__(self, final_only: bool) -> None:
        self._status = StatusLine()
        self._on_screen = sys.stdout.isatty()
        self._held = Aside(hold=True) if final_only and not self._on_screen else None
        self.retractable = self._on_screen or final_only
        self._answer: Pipe | Aside | Markdown = self._held or Pipe()
        self._thoughts = Aside()
        self._writing = False  # the answer may have left the cursor in mid-line
        self._tools: ToolView | None = None
        self._handlers: dict[type, Callable[[Any], None]] = {
            events.Routed: self._route,
            events.Waiting: lambda event: self._wait(event.what),
            events.Text: self._text,
            events.Thinking: self._thinking,
            events.Retracted: self._retracted,
            events.Notice: self._notice,
            events.Done: self._done,
        }

    def handle(self, event: Event) -> None:
        self._handlers.get(type(event), self._tool)(event)

    def begin(self) -> None:
        self._turn_page()
        self._wait("choosing a machine")

    def end(self) -> None:
        self._pause()
        if self._tools:
            self._tools.flush()
        self._status.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pause()
        yield
        self._wait(self._status.what)

    def show_typed(self, text: str) -> None:
        state = "queued" if text.endswith("\n") else "next"
        self._status.aside = text and f"{state}: {text.strip()[-60:]}"

    def _pause(self) -> None:
        self._status.clear()
        self._thoughts.end()
        self._writing = False
        self._answer.end()

    def _turn_page(self) -> None:
        """A new reply starts, whatever the last one left open."""
        self._pause()
        if self._on_screen:
            from hivemind.cli.output.markdown import Markdown

            self._answer = Markdown(sys.stdout)

    def _wait(self, what: str) -> None:
        self._thoughts.end()
        if self._on_screen or not self._writing:  # a pipe may lead back to this screen, at a pace of its own
            self._status.set(what, in_text=self._writing)

    def _route(self, event: events.Routed) -> None:
        self._wait(f"waiting for {event.model} on {event.machine}")

    def _text(self, event: events.Text) -> None:
        if not self._held:
            self._status.clear()
            self._thoughts.end()
            self._writing = True
        self._answer.add(event.text)
        self._wait("writing")  # a tool call that follows the text comes all at once, after a silence

    def _thinking(self, event: events.Thinking) -> None:
        if not self.shows_thinking:
            self._wait("thinking")
        elif not self._writing:
            self._status.clear()
            self._thoughts.add(event.text)

    def _retracted(self, event: events.Retracted) -> None:
        if self._held:
            self._held.held.clear()
        self._turn_page()
        say(f"Starting the reply again: {event.reason}", "yellow")

    def _notice(self, event: events.Notice) -> None:
        if self._on_screen:
            self._pause()
        else:  # a newline of ours must not get into the middle of a piped answer
            self._status.clear()
            self._thoughts.end()
        if self._tools:
            self._tools.flush()
        say(event.text, "yellow")
        self._wait("waiting")

    def _tool(self, event: Event) -> None:
        from hivemind.cli.output.view_tools import ToolView

        self._tools = self._tools or ToolView(self._status)
        if not isinstance(event, events.ToolOutput):
            self._turn_page()
        self._wait(self._tools.handle(event))

    def _done(self, done: Done) -> None:
        if self._held:
            self._held.held.clear()
        self._pause()
        if self._held:
            pipe = Pipe()
            pipe.add(done.reply.text)
            pipe.end()
        if done.reply.cut:
            say("The answer is incomplete: the model met its token limit.", "yellow")
        say(receipt(done), "dim")


def receipt(done: Done) -> str:
    reply, routed = done.reply, done.routed
    parts = [routed.route, routed.model and f"{routed.model} on {routed.machine}", duration(done.seconds)]
    if reply.tokens and reply.generate_seconds:
        speed = reply.tokens / reply.generate_seconds
        parts.append(f"{speed:.{0 if speed >= 10 else 1}f} tokens/s")
    if reply.prompt_tokens and routed.context:
        parts.append(f"context {(reply.prompt_tokens + reply.tokens) / routed.context:.0%} of {routed.context:,}")
    return f"[{', '.join(filter(None, parts))}]"
