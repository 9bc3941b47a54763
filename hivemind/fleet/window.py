"""Choosing `num_ctx`. Any change of it reloads the model and empties its cache, for every program on that machine."""

from __future__ import annotations

from typing import NamedTuple

from hivemind.request import Request

DEFAULT = 0  # send none, and load the size that other programs will ask for
ANSWER_TOKENS = 1024  # the room that a context must leave, to be kept as it is
LEAST_ANSWER_TOKENS = 128  # with less left in a model's largest context, the prompt does not fit

_LEAST_DEFAULT = 4096  # Ollama's default on small machines
_ESTIMATE_MARGIN = 1.25


class Window(NamedTuple):
    """The sizes that are open to one request on one machine."""

    needed: int
    limit: int
    pinned: bool = False

    @classmethod
    def around(cls, prompt_tokens: int, request: Request, limit: int, pinned: bool) -> Window:
        return cls(min(prompt_tokens + min(answer_limit(request), ANSWER_TOKENS), limit), limit, pinned)

    def choose(self, loaded: int, room: int, memory_context: int) -> int:
        """`room` is a wish, and gives way where the machine has been short of memory."""
        if self.pinned:
            return self.limit
        room = min(room, memory_context or room, self.limit)
        if loaded >= max(self.needed, room):
            return loaded
        if self.needed <= room:
            return room
        if self.needed <= _LEAST_DEFAULT and not loaded and not memory_context:
            return DEFAULT
        size = 1 << (int(self.needed * _ESTIMATE_MARGIN) - 1).bit_length()
        return min(max(size, _LEAST_DEFAULT), self.limit)

    def larger(self, context: int) -> int | None:
        return None if context >= self.limit else min(2 * (context or _LEAST_DEFAULT), self.limit)

    def smaller(self, context: int) -> int | None:
        size = max(context // 2, self.needed, min(_LEAST_DEFAULT, self.limit))
        return size if not self.pinned and (size < context or context == DEFAULT) else None


def answer_limit(request: Request) -> int:
    """Some models never stop. Ollama takes 0 and below for no limit at all."""
    asked = request.options.get("num_predict")
    return asked if isinstance(asked, int) and asked > 0 else 32_768
