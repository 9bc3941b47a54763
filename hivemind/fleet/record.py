"""What is known about one model on one machine, and how each answer or failure changes it."""

from __future__ import annotations

from binascii import crc32
from typing import NamedTuple

from hivemind.backends.base import Traits
from hivemind.events import Reply
from hivemind.request import Request, compact, message_tokens

DAY = 86_400.0

_NEW_SAMPLE_WEIGHT = 0.4
_FULL_SAMPLE_TOKENS = 32  # the timing of fewer is mostly overhead
_FIRST_BENCH_SECONDS = 60.0
_MOST_STRIKES = 5  # each doubles the time on the bench


class Record(NamedTuple):
    """A 0 means "not known". A pace is seconds a token: averaging paces keeps one cache hit from looking like speed."""

    digest: str = ""  # of the model and server version that the next two describe
    capabilities: str = ""
    most_context: int = 0

    load_seconds: float = 0.0
    read_pace: float = 0.0
    write_pace: float = 0.0
    answer_tokens: float = 0.0
    measured_at: float = 0.0

    strikes: int = 0
    benched_until: float = 0.0

    memory_context: int = 0  # the context that fitted, after a larger one did not
    memory_until: float = 0.0

    cached_messages: int = 0  # the last prompt, which the machine keeps; no text of it is stored
    cached_checksum: int = 0
    cached_tokens: int = 0

    @property
    def traits(self) -> Traits:
        return Traits(self.capabilities.split(), self.most_context)

    def holds_start_of(self, request: Request) -> bool:
        count = self.cached_messages
        return 0 < count <= len(request.messages) and self.cached_checksum == _checksum(request, count)

    def tokens_in(self, request: Request) -> int:
        """The prompt's size: the server's own count as far as there is one, and an estimate of the rest."""
        if self.holds_start_of(request):
            return self.cached_tokens + sum(map(message_tokens, request.messages[self.cached_messages :]))
        return request.tokens

    def described(self, digest: str, traits: Traits) -> Record:
        return self._replace(digest=digest, capabilities=" ".join(traits.capabilities), most_context=traits.context)

    def answered(self, request: Request, reply: Reply, cached_tokens: int, was_loaded: bool, now: float) -> Record:
        count, read = len(request.messages), reply.prompt_tokens - cached_tokens
        record = self._replace(
            strikes=0,
            benched_until=0.0,
            cached_messages=count if reply.prompt_tokens else 0,
            cached_checksum=_checksum(request, count),
            cached_tokens=reply.prompt_tokens,
        )
        if not was_loaded and reply.load_seconds:
            record = record._replace(load_seconds=_blend(self.load_seconds, reply.load_seconds))
        if read >= _FULL_SAMPLE_TOKENS and reply.prompt_seconds:
            record = record._replace(read_pace=_blend(self.read_pace, reply.prompt_seconds / read))
        if reply.tokens > 1 and reply.generate_seconds:
            # After a day the old figure may be of other hardware, or of an evening when a game had the GPU.
            old_pace = self.write_pace if self.is_measured(now) else 0
            weight = min(1, reply.tokens / _FULL_SAMPLE_TOKENS)
            record = record._replace(
                write_pace=_blend(old_pace, reply.generate_seconds / reply.tokens, weight),
                answer_tokens=_blend(self.answer_tokens, reply.tokens),
                measured_at=now,
            )
        return record

    def benched(self, now: float) -> Record:
        """It failed, or kept a request waiting that another machine then answered."""
        strikes = min(self.strikes, _MOST_STRIKES)
        until = now + _FIRST_BENCH_SECONDS * 2**strikes
        return self._replace(strikes=strikes + 1, benched_until=until, cached_messages=0)

    def short_of_memory(self, context: int, now: float) -> Record:
        return self._replace(memory_context=context, memory_until=now + DAY)

    def is_measured(self, now: float) -> bool:
        return now < self.measured_at + DAY


def _blend(old: float, sample: float, weight: float = 1) -> float:
    return old + (sample - old) * _NEW_SAMPLE_WEIGHT * weight if old else float(sample)


def _checksum(request: Request, count: int) -> int:
    return crc32(compact([request.tools, request.messages[:count]]).encode(errors="replace"))
