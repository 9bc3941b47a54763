"""A question about more material than any model of the route holds."""

from __future__ import annotations

from contextlib import closing
from typing import Generator, Sequence, TypeVar

from hivemind.cli.attachments import Attachment
from hivemind.cli.output.progress import Progress
from hivemind.cli.output.screen import duration
from hivemind.cli.output.view import tell
from hivemind.errors import TooLong, UsageError
from hivemind.events import Notice
from hivemind.fleet import Fleet
from hivemind.jobs.passages import whole
from hivemind.jobs.reading import News, Reading
from hivemind.request import Request

MAX_CHARACTERS = 20_000_000

_NO_QUESTION = "Sum up the input. If it asks for something, do that."
_FROM_NOTES = "The input was too long to show, so it was read in parts. These are the notes on all of them:"
_ANSWER = "From the notes, as if you had read the input yourself:"

T = TypeVar("T")


def read_in_parts(
    fleet: Fleet, request: Request, question: str, sources: Sequence[Attachment], as_json: bool
) -> tuple[Request, bool]:
    """The request with notes in place of its material, and whether any of them had to stop short."""
    if sum(len(source.text) for source in sources) > MAX_CHARACTERS:
        limit = f"{MAX_CHARACTERS // 10**6} million characters"
        raise UsageError(f"The input is over the limit of {limit}. Narrow it first, with grep or tail.")
    question = question.strip() or _NO_QUESTION
    bare = _with_notes(request, question, "")
    reading = Reading(fleet, request, question, [whole(it.name, it.text) for it in sources])
    room = min(reading.part_tokens, max(it.limit for it in fleet.plan(bare).candidates) * 3 // 4 - bare.tokens)
    if room < reading.part_tokens // 4:
        raise TooLong("The conversation leaves no room for this input. Leave out -c to start a new one.")
    announce(reading, "The input fits no context", as_json)
    notes = follow(reading.condense(follow(reading.take_notes(), as_json), room), as_json)
    if reading.cut_short:
        places = ", ".join(reading.cut_short[:3]) + (" and others" if reading.cut_short[3:] else "")
        tell(f"The notes on {places} met their limit, so the answer may miss something there.", "yellow", as_json)
    text = "\n\n".join(note.shown for note in notes) or "No part had anything that bears on it."
    return _with_notes(request, question, text), bool(reading.cut_short)


def announce(reading: Reading, why: str, as_json: bool) -> None:
    it = reading.forecast()
    who = f"{it.model} on {it.machines} machine{'s' * (it.machines > 1)}"
    time = f"about {duration(it.seconds)}{'' if it.measured else ', at a guess'}"
    tell(f"{why}: reading it in {it.parts:,} part{'s' * (it.parts > 1)} with {who} ({time}).", "dim", as_json)


def follow(work: Generator[News, None, T], as_json: bool) -> T:
    """Show the progress of the work, and return its result."""
    with Progress("parts") as progress, closing(work):
        while True:
            try:
                news = next(work)
            except StopIteration as end:
                result: T = end.value
                return result
            if isinstance(news, Notice):
                tell(news.text, "yellow", as_json, progress.say)
            else:
                progress.update(*news)


def _with_notes(request: Request, question: str, notes: str) -> Request:
    *earlier, last = request.messages
    return request._replace(
        messages=[*earlier, {**last, "content": f"{_FROM_NOTES}\n\n{notes}\n\n{_ANSWER}\n{question}"}]
    )
