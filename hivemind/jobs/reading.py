"""Material that fits no context: the fleet takes notes on its parts, then notes on the notes, until they fit one."""

from __future__ import annotations

import re
from contextlib import closing
from typing import Generator, NamedTuple, Sequence, Union

from hivemind.errors import HivemindError, TooLong
from hivemind.events import Notice
from hivemind.fleet import Fleet
from hivemind.jobs.pacing import fleet_seconds, work_seconds
from hivemind.jobs.passages import Part, Passage, covering, divide, size
from hivemind.jobs.spread import Finished, Task, spread
from hivemind.request import Request

# Small models miss more in a longer part, reading slows with length, and a larger context may not fit in memory.
MOST_CONTEXT = 8192

_FILL = 0.78  # of the context: tokens are only estimated, and more would make the fleet load the next size
_NOTES_SHARE = 0.125
_LEAST_PART_TOKENS = 100
_SHRINK = 0.9  # a round that leaves more than this is getting nowhere
_NOTHING = re.compile(r"\W*(nothing\W*)?", re.I)

_READ = (
    "That was one part of a longer input. Others read the rest, and all the notes are then put together for this:\n"
    "{purpose}\n\n"
    "Write short notes on what in this part bears on it. Keep exact names, numbers, counts and messages, and add "
    "nothing that is not there."
)
_OR_PASS = " If nothing bears on it, reply with the one word NOTHING."
_MERGE = (
    "Those were notes on some parts of a longer input, taken for this:\n{purpose}\n\n"
    "Merge them into one shorter set of notes. Keep every distinct finding, with its exact names, numbers and place."
)


class Advance(NamedTuple):
    what: str
    done: int
    total: int


class Forecast(NamedTuple):
    parts: int
    machines: int
    model: str
    seconds: float
    measured: bool  # else the seconds are a guess


News = Union[Advance, Notice]


class Reading:
    """Of `request`, the route, the model and the system prompt count. Raises `TooLong` if no material would fit."""

    def __init__(
        self, fleet: Fleet, request: Request, purpose: str, material: Sequence[Passage], all_counts: bool = False
    ) -> None:
        self.cut_short: list[str] = []  # the places whose notes met their limit
        self._fleet, self._request, self._purpose = fleet, request, purpose
        self._read = _READ if all_counts else _READ + _OR_PASS  # a small model takes any way out that is offered
        self._notes_tokens = 0
        # A machine with a smaller context takes part, unless it would more than halve everyone's parts.
        limits = [it.limit for it in fleet.plan(self._asking([], self._read)).candidates]
        context = min(MOST_CONTEXT, *(limit for limit in limits if 2 * limit >= min(max(limits), MOST_CONTEXT)))
        self._notes_tokens = int(context * _NOTES_SHARE)
        self.part_tokens = int(context * _FILL) - self._notes_tokens - self._asking([], self._read).tokens
        if self.part_tokens < 2 * self._notes_tokens:
            raise TooLong("The question leaves no room for the material. Shorten it.", context)
        self.parts = divide(material, self.part_tokens)

    def forecast(self) -> Forecast:
        candidates = self._fleet.plan(self._asking(self.parts[0], self._read)).candidates
        first_and_last = min(it.load + work_seconds(it) for it in candidates)
        seconds = first_and_last + fleet_seconds(len(self.parts), candidates)
        return Forecast(len(self.parts), len(candidates), candidates[0].model, seconds, candidates[0].measured)

    def take_notes(self) -> Generator[News, None, list[Passage]]:
        """Notes on each part that had something to say, in order. Raises unless every line was read."""
        return self._round("reading", self.parts, self._read)

    def condense(self, notes: list[Passage], tokens: int) -> Generator[News, None, list[Passage]]:
        while (before := size(notes)) > tokens:
            notes = yield from self._round("combining", divide(notes, self.part_tokens), _MERGE)
            if size(notes) > max(before * _SHRINK, tokens):
                raise HivemindError("The findings are too many to combine in one answer. Ask a narrower question.")
        return notes

    def _round(self, what: str, parts: Sequence[Part], instruction: str) -> Generator[News, None, list[Passage]]:
        """A part is known by its path: (3, 1) is the second piece of the fourth, which had to be divided again."""
        notes: dict[tuple[int, ...], Passage] = {}
        waiting: dict[tuple[int, ...], Part] = {(index,): part for index, part in enumerate(parts)}
        while waiting:
            pending = list(waiting.items())
            tasks = (Task(path, self._asking(part, instruction)) for path, part in pending)
            yield Advance(what, len(notes), len(notes) + len(waiting))
            with closing(spread(self._fleet, tasks)) as news:
                for item in news:
                    if isinstance(item, Notice):
                        yield item
                        continue
                    part = waiting.pop(item.key)
                    if _needs_dividing(item, part):
                        pieces = divide(part, size(part) * 2 // 3)
                        waiting.update({(*item.key, index): piece for index, piece in enumerate(pieces)})
                    else:
                        notes[item.key] = self._note(item, part, len(waiting))
                        if instruction == _MERGE and _NOTHING.fullmatch(notes[item.key].text):  # findings never vanish
                            notes[item.key] = covering(part, "\n".join(note.text for note in part))
                    yield Advance(what, len(notes), len(notes) + len(waiting))
        return [notes[path] for path in sorted(notes) if not _NOTHING.fullmatch(notes[path].text)]

    def _note(self, item: Finished, part: Part, others: int) -> Passage:
        place = covering(part).place
        if isinstance(item.result, HivemindError):
            more = f" ({others:,} more parts were left unread)" if others else ""
            raise HivemindError(f"There is no answer, as {place} could not be read{more}. {item.result}")
        if item.result.reply.cut:
            self.cut_short.append(place)
        return covering(part, item.result.reply.text.strip())

    def _asking(self, part: Part, instruction: str) -> Request:
        request = self._request
        content = "\n\n".join([*(passage.shown for passage in part), instruction.format(purpose=self._purpose)])
        messages = [*(it for it in request.messages if it["role"] == "system"), {"role": "user", "content": content}]
        # Thinking would use up the limit before the notes began.
        return Request(messages, request.route, request.model, think=False, options={"num_predict": self._notes_tokens})


def _needs_dividing(item: Finished, part: Part) -> bool:
    """Text can hold more tokens than it seems to, or more findings than the notes do.

    Notes that overflow get one more chance only, since some models never stop.
    """
    if isinstance(item.result, HivemindError):
        return isinstance(item.result, TooLong) and size(part) > _LEAST_PART_TOKENS
    return item.result.reply.cut and len(item.key) == 1 and size(part) > _LEAST_PART_TOKENS
