"""Understanding the tool call that a model meant, however it wrote it."""

from __future__ import annotations

from contextlib import closing
from itertools import groupby
from typing import Generator, Sequence

from hivemind.agent.calls.blocks import CUT_OFF
from hivemind.agent.calls.naming import Vocabulary
from hivemind.agent.calls.sorter import Sorter
from hivemind.errors import BadOutput
from hivemind.events import Done, Event, Reply, Retracted, Routed, Text
from hivemind.request import Json


def recover_calls(events: Generator[Event, None, None], tools: Sequence[Json]) -> Generator[Event, None, None]:
    """The fleet's events, as if the server had understood every call. Closing this closes `events`.

    No `Text` holds a call, and reasoning in tags arrives as `Thinking`. In the reply of `Done`, `text` is the talk
    alone, `calls` use the names and types of `tools`, and `fault` tells of a call that was begun but cannot be run.
    """
    vocabulary = Vocabulary(tools)
    sorter = Sorter(vocabulary)
    talk: list[str] = []
    with closing(events):
        for event in _with_unparsed_calls(events, vocabulary):
            if isinstance(event, Retracted):
                sorter, talk = Sorter(vocabulary), []
            if isinstance(event, (Text, Done)):
                said = sorter.feed(event.text) if isinstance(event, Text) else sorter.finish()
                talk += [part.text for part in said if isinstance(part, Text)]
                yield from said
            if isinstance(event, Done):
                yield event._replace(reply=_understood(event.reply, "".join(talk), sorter, vocabulary))
            elif not isinstance(event, Text):
                yield event


def understood(reply: Reply, tools: Sequence[Json]) -> Reply:
    """With the calls of a reply that is already whole. Its text is left as it is."""
    vocabulary = Vocabulary(tools)
    return _understood(reply, reply.text, _sorted(reply.text, vocabulary), vocabulary)


def _with_unparsed_calls(events: Generator[Event, None, None], vocabulary: Vocabulary) -> Generator[Event, None, None]:
    """Where the server gives up on a call but quotes it, and it can be read after all, it counts as swallowed."""
    routed = None
    try:
        for event in events:
            routed = event if isinstance(event, Routed) else routed
            yield event
    except BadOutput as error:
        if not routed or not _sorted(error.raw, vocabulary).calls:
            raise
        yield Done(Reply(raw=error.raw), routed, 0)


def _understood(reply: Reply, talk: str, written: Sorter, vocabulary: Vocabulary) -> Reply:
    if reply.calls:
        # A server may close a call that met the token limit, so the last one cannot be trusted.
        calls, fault = (reply.calls[:-1], CUT_OFF) if reply.cut else (reply.calls, "")
    else:
        if not written.calls and not written.fault and reply.raw.strip() not in ("", reply.text.strip()):
            written = _sorted(reply.raw, vocabulary)
        # In text, a model often shows a call and then makes it.
        calls, fault = [call for call, _ in groupby(map(vocabulary.fit, written.calls))], written.fault
    return reply._replace(text=talk, calls=list(map(vocabulary.fit, calls)), fault=fault)


def _sorted(text: str, vocabulary: Vocabulary) -> Sorter:
    sorter = Sorter(vocabulary)
    sorter.feed(text)
    sorter.finish()
    return sorter
