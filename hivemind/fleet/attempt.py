"""One request on one machine, on a thread of its own, from the lease to what is learned."""

from __future__ import annotations

import threading
import time
from queue import SimpleQueue
from typing import Callable, Sequence, Tuple, Union

from hivemind.backends.base import MOST_ANSWER_CHARACTERS, Piece
from hivemind.cancel import Cancel
from hivemind.errors import MachineError, OutOfMemory, TooLong, Unsupported
from hivemind.events import Reply, Text
from hivemind.fleet.ledger import Ledger
from hivemind.fleet.planner import too_long_for
from hivemind.fleet.probes import Probes
from hivemind.fleet.ranking import Candidate
from hivemind.fleet.record import Record
from hivemind.fleet.window import answer_limit
from hivemind.request import Request, assistant_message, estimate_tokens

_SPARE_PIECES = 1000
_FULL_WITHIN_TOKENS = 16

Report = Tuple["Attempt", Union[Piece, Exception]]


class CannotContinue(MachineError):
    """No fault of the machine's."""


class Attempt:
    """Puts each piece in the inbox, and last the `Reply` or the error. Fixes by itself what a resend can fix.

    Making one takes a lease, so it must be made inside `Ledger.editing`.
    """

    def __init__(
        self,
        candidate: Candidate,
        request: Request,
        said: Sequence[str],
        probes: Probes,
        ledger: Ledger,
        inbox: SimpleQueue[Report],
    ) -> None:
        self.candidate = candidate
        self.context = candidate.context
        self.started = self.heard = time.monotonic()
        self.restarts = False  # it answers from the beginning, so what was said before is void
        self._request = request
        self._said = list(said)  # a piece is about a token
        self._probes, self._ledger, self._inbox = probes, ledger, inbox
        self._backend = probes.backend(candidate.machine)
        self._capabilities: Sequence[str] = candidate.offer.traits.capabilities
        self._cancel = Cancel()
        work = candidate.seconds - candidate.queue
        self._lease = ledger.new_lease(
            candidate.machine.address, candidate.offer.key, self.context, work, candidate.queue
        )
        self._stepped_down = False

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self, bench: bool = False) -> None:
        """Hang up, which stops the machine, and give back the lease."""
        self._cancel.set()
        self._release(lambda record: record.benched(time.time()) if bench else record)

    def _run(self) -> None:
        try:
            self._inbox.put((self, self._answer()))
        except Exception as error:  # raised again, or acted on, by the reader of the inbox
            self._inbox.put((self, error))

    def _answer(self) -> Reply:
        if not self._can_continue():
            if not self._request.retractable:
                raise CannotContinue(f"{self.candidate.model} would start the answer again, not continue it")
            self._said, self.restarts = [], True
        inherited = len(self._said)
        reply = self._ask_until_accepted()
        if self.candidate.load or self.context != self.candidate.context:
            self._learn_context()
        larger = self.candidate.window.larger(self.context)
        if larger and self._ran_out_of_context(reply) and self._can_continue():
            self.context = larger
            rest = self._ask_until_accepted()
            self._learn_context()
            self._release(lambda record: record)
            reply = rest._replace(prompt_tokens=reply.prompt_tokens, tokens=reply.tokens + rest.tokens)
        else:
            self._release(lambda record: self._learn(record, reply, inherited))
        # To the server, the inherited text was part of the prompt.
        return reply._replace(prompt_tokens=max(reply.prompt_tokens - inherited, 0), tokens=reply.tokens + inherited)

    def _ask_until_accepted(self) -> Reply:
        window, grown = self.candidate.window, False
        while True:
            try:
                return self._ask()
            except Unsupported as error:
                if error.capability not in self._capabilities:
                    raise
                self._capabilities = [word for word in self._capabilities if word != error.capability]
            except TooLong:
                self.context = self.context or self._learn_context()
                size, grown = window.larger(self.context), True
                if size is None:
                    raise too_long_for(self.candidate.offer, self.candidate.prompt_tokens) from None
                self.context = size
            except OutOfMemory:
                size = window.smaller(self.context)
                if size is None or grown:
                    raise
                self.context, self._stepped_down = size, True

    def _ask(self) -> Reply:
        request, said_before = self._outgoing(), len(self._said)
        # A model that thinks and then follows a schema is run twice by the server, each time with the whole limit.
        pieces_left, characters_left = 2 * answer_limit(request) + _SPARE_PIECES, MOST_ANSWER_CHARACTERS
        pieces = self._backend.chat(self.candidate.model, request, self.context, self._capabilities, self._cancel)
        try:
            for piece in pieces:
                if isinstance(piece, Reply):
                    return piece
                pieces_left, characters_left = pieces_left - 1, characters_left - len(piece.text)
                if pieces_left < 0 or characters_left < 0:
                    break
                if isinstance(piece, Text) and piece.text:
                    self._said.append(piece.text)
                self.heard = time.monotonic()
                self._inbox.put((self, piece))
        except (TooLong, OutOfMemory) as error:
            if len(self._said) > said_before:  # a resend from here might repeat that text
                raise MachineError(str(error)) from None
            raise
        raise MachineError("its answer does not end")

    def _outgoing(self) -> Request:
        """The request as this model must get it, ending in what has been said so far."""
        tokens_left = max(answer_limit(self._request) - len(self._said), 1)
        request = self._request._replace(options={**self._request.options, "num_predict": tokens_left})
        if request.tools and "tools" not in self._capabilities:
            from hivemind.fleet.prompted import with_tools_in_prompt

            request = with_tools_in_prompt(request)
        if not self._said:
            return request
        messages = list(request.messages)
        opening = messages.pop().get("content") if messages and messages[-1]["role"] == "assistant" else ""
        return request._replace(messages=[*messages, assistant_message("".join([opening or "", *self._said]))])

    def _can_continue(self) -> bool:
        if not self._said:
            return True
        if self._request.format:  # the grammar would begin again
            return False
        if self.candidate.prompt_tokens + estimate_tokens("".join(self._said)) > self.candidate.limit:
            return False
        return self._backend.continues(self.candidate.model, self._outgoing(), self.context, self._cancel)

    def _ran_out_of_context(self, reply: Reply) -> bool:
        """A conversation that asked for room manages its own, and a model that goes in circles gets no more."""
        is_full = reply.prompt_tokens + reply.tokens >= self.context - _FULL_WITHIN_TOKENS > 0
        said = "".join(self._said)
        return reply.cut and is_full and not self._request.room and said.count(said[-200:]) <= 2

    def _learn_context(self) -> int:
        """A load changes what the machine holds, and shows what its default size is."""
        inventory = self._probes.look(self.candidate.machine)
        self.context = self.context or (inventory.loaded.get(self.candidate.offer.key, 0) if inventory else 0)
        return self.context

    def _learn(self, record: Record, reply: Reply, inherited: int) -> Record:
        it, now = self.candidate, time.time()
        # Behind another request, the server counts the wait as loading.
        record = record.answered(self._request, reply, it.cached_tokens, not it.load or bool(it.ahead), now)
        record = record._replace(cached_tokens=max(record.cached_tokens - inherited, 0))
        return record.short_of_memory(self.context, now) if self._stepped_down else record

    def _release(self, change: Callable[[Record], Record]) -> None:
        self._ledger.update(self.candidate.machine.address, self.candidate.offer.key, change, release=self._lease)
