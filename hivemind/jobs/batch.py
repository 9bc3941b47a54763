"""Many prompts over the whole fleet, each to a row of JSON."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import closing, suppress
from hashlib import sha256
from typing import Generator, Iterable, Iterator, NamedTuple

from hivemind.errors import HivemindError
from hivemind.events import Done, Notice
from hivemind.fleet import Fleet
from hivemind.jobs.prompts import Prompt
from hivemind.jobs.rows import Rows
from hivemind.jobs.spread import Task, spread
from hivemind.request import Json, Request


class Settings(NamedTuple):
    """What holds for each line that does not say otherwise."""

    route: str | None = None
    model: str | None = None
    system: str | None = None
    format: Json | None = None
    think: bool | str | None = None
    instruction: str = ""  # each line is then the material that this is about


class Batch:
    def __init__(self, fleet: Fleet, settings: Settings, rows: Rows) -> None:
        self.answered: Counter[str] = Counter()  # by machine
        self.kept = self.failed = self.tokens = 0
        self.first_error = ""
        self._fleet, self._settings, self._rows = fleet, settings, rows

    def run(self, prompts: Iterable[Prompt]) -> Generator[Notice | None, None, None]:
        """Yields None when the counts have moved."""
        with closing(spread(self._fleet, self._tasks(prompts))) as news:
            for item in news:
                if isinstance(item, Notice):
                    yield item
                else:
                    position, prompt, digest = item.key
                    self._record(position, prompt, digest, item.result)
                    yield None

    def _tasks(self, prompts: Iterable[Prompt]) -> Iterator[Task]:
        is_checked = False
        for position, prompt in enumerate(prompts):
            if prompt.mistake:
                self._fail(position, prompt, prompt.mistake)
                continue
            request = self._request(prompt)
            digest = _digest(request)
            earlier = self._rows.recall(digest)
            if earlier:
                self.kept += 1
                self._rows.add(position, {**earlier, "id": prompt.id})
                continue
            if not is_checked:  # what would fail every line is said once
                is_checked = bool(self._fleet.plan(Request([], self._settings.route or "quick", self._settings.model)))
            yield Task((position, prompt, digest), self._routed(request, prompt))

    def _request(self, prompt: Prompt) -> Request:
        """Its route is "" if nobody chose one."""
        settings = self._settings
        system = prompt.system or settings.system
        content = "\n\n".join(filter(None, (prompt.prompt, settings.instruction)))
        messages = [{"role": role, "content": text} for role, text in (("system", system), ("user", content)) if text]
        route, model = prompt.route or settings.route or "", prompt.model or (None if prompt.route else settings.model)
        return Request(messages, route, model, format=settings.format, think=settings.think)

    def _routed(self, request: Request, prompt: Prompt) -> Request:
        if request.route or request.model:
            return request._replace(route=request.route or "interactive")
        from hivemind.triage import triage

        # The triage model is never asked: its machine has the batch to work on.
        verdict = triage(self._settings.instruction or prompt.prompt, self._fleet.config.triage, None, lambda _: None)
        request = request._replace(route=verdict.route)
        with suppress(HivemindError):
            request = self._fleet.roomy_enough(request)
        return request

    def _record(self, position: int, prompt: Prompt, digest: str, result: Done | HivemindError) -> None:
        if isinstance(result, HivemindError):
            self._fail(position, prompt, str(result))
            return
        reply, where = result.reply, {"machine": result.routed.machine, "model": result.routed.model}
        self.tokens += reply.tokens
        if reply.cut:
            self._fail(position, prompt, "the model met its token limit.", partial=reply.text, **where)
        elif not reply.text.strip():
            self._fail(position, prompt, "the model gave an empty answer.", **where)
        else:
            self.answered[result.routed.machine] += 1
            self._rows.add(position, {"id": prompt.id, "answer": reply.text, **where, "digest": digest}, is_new=True)

    def _fail(self, position: int, prompt: Prompt, why: str, **more: str) -> None:
        error = f"line {prompt.line}: {' '.join(why.split())}"
        self.failed += 1
        self.first_error = self.first_error or error
        self._rows.add(position, {"id": prompt.id, "error": error, **more})


def _digest(request: Request) -> str:
    asked = [request.messages, request.route, request.model, request.format, request.think]
    return sha256(json.dumps(asked).encode()).hexdigest()[:16]
