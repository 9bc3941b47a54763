"""Which path does what."""

from __future__ import annotations

import re
from base64 import b64encode
from contextlib import closing
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Callable, Iterator, NamedTuple
from urllib.parse import quote

from hivemind import __version__
from hivemind.cancel import Cancel
from hivemind.errors import HivemindError, UnknownModel
from hivemind.events import Done, Event, Retracted, Routed, Text, Thinking
from hivemind.fleet.overview import overview
from hivemind.gateway import metrics
from hivemind.gateway.dialects import Chat, anthropic, ollama, openai, read_model
from hivemind.gateway.exchange import Exchange
from hivemind.gateway.fields import Fields
from hivemind.gateway.refusal import HUNG_UP, Refusal, as_refusal
from hivemind.gateway.service import Service
from hivemind.request import ROUTES, Json

_ONE_MODEL = "/v1/models/"


class Call(NamedTuple):
    client: Exchange
    service: Service
    data: bytes
    cancel: Cancel  # set when the client hangs up

    @property
    def body(self) -> Fields:
        return Fields.parse(self.data)


def find_endpoint(client: Exchange) -> Callable[[Call], None]:
    place = _ONE_MODEL if client.place.startswith(_ONE_MODEL) else client.place
    if place not in _ENDPOINTS:
        raise Refusal(404, f"The gateway has no such path. It has {', '.join(_ENDPOINTS)}.")
    method, endpoint = _ENDPOINTS[place]
    if client.command.replace("HEAD", "GET") != method:
        raise Refusal(405, f"{place} takes {method}.", headers={"Allow": method})
    return endpoint


def error_body(place: str, refusal: Refusal) -> Json:
    if place.startswith("/v1/messages"):
        return anthropic.error_body(refusal)
    return openai.error_body(refusal) if place.startswith("/v1") else ollama.error_body(refusal)


def _chat(dialect: Callable[[Fields], Chat], call: Call) -> None:
    chat = dialect(call.body)
    if isinstance(chat, ollama.OllamaChat) and not chat.ask.request.messages:
        call.service.load(chat.ask.model)
        call.client.send_json(chat.loaded())
        return
    events = call.service.answer(chat.ask, call.cancel)
    with call.service.activity.visit(chat.name, chat.ask.model) as visit, closing(events):
        try:
            (_stream if chat.ask.stream else _answer_whole)(chat, visit.follow(events), call.client)
        except HivemindError as error:
            refusal = as_refusal(error)
            if call.client.is_streaming and refusal.status != HUNG_UP:
                call.client.stream(chat.broken(refusal), is_last=True)
            if isinstance(error, UnknownModel):  # most clients come set to a model of their own makers
                raise UnknownModel(f"{error} Or give auto, or a route: {', '.join(ROUTES)}.") from None
            raise


def _stream(chat: Chat, events: Iterator[Event], client: Exchange) -> None:
    """Nothing is sent before the first token, so that a failure until then has a status of its own."""
    for event in events:
        if isinstance(event, Routed):
            routed = event
        elif isinstance(event, (Text, Thinking, Done)):
            opening = ""
            if not client.is_streaming:
                client.begin_stream(chat.stream_type, _served_by(routed))
                opening = chat.begin(routed)
            if isinstance(event, Done):
                client.stream(opening + chat.end(event), is_last=True)
            else:
                client.stream(opening + chat.piece(event))


def _answer_whole(chat: Chat, events: Iterator[Event], client: Exchange) -> None:
    thoughts: list[str] = []
    is_answering = False
    for event in events:
        is_answering |= isinstance(event, Text)
        if isinstance(event, Thinking):
            thoughts.append(event.text)
        elif isinstance(event, Retracted) or (isinstance(event, Routed) and not is_answering):
            thoughts.clear()  # the next machine thinks for itself
        elif isinstance(event, Done):
            client.send_json(chat.whole(event, "".join(thoughts)), headers=_served_by(event.routed))


def _served_by(routed: Routed) -> dict[str, str]:
    names = {"Route": routed.route, "Machine": routed.machine, "Model": routed.model}
    return {f"X-Hivemind-{key}": quote(name, safe=":/", errors="replace") for key, name in names.items()}


def _embed(dialect: str, read: Callable[[Fields], Json], write: Callable[[Fields, Json], Json], call: Call) -> None:
    body = call.body
    model, asked = read_model(body), read(body)
    with call.service.activity.visit(dialect, model):
        call.client.send_json(write(body, call.service.fleet.embed(model, asked, call.cancel)))


def _models(call: Call) -> None:
    dialect = anthropic if "Anthropic-Version" in call.client.headers else openai
    names, name = list(call.service.catalogue()), call.client.place[len(_ONE_MODEL) :]
    if name and name not in names:
        raise UnknownModel("No machine that is up has that model.")
    call.client.send_json(dialect.model(name) if name else dialect.model_list(names))


def _json(make: Callable[[Call], Json]) -> Callable[[Call], None]:
    return lambda call: call.client.send_json(make(call))


def _status(call: Call) -> Json:
    return {"version": __version__, **overview(call.service.fleet, patient=False), **call.service.activity.report()}


def _metrics(call: Call) -> None:
    text = metrics.render(overview(call.service.fleet, patient=False), call.service.activity.totals())
    call.client.send(text.encode(errors="replace"), "text/plain; version=0.0.4; charset=utf-8")


def _page(call: Call) -> None:
    """The browser may run the page's own script and no other, whatever a name on it holds."""
    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8").encode()
    (script,) = re.findall(rb"<script>(.*)</script>", page, re.S)
    allowed = f"script-src 'sha256-{b64encode(sha256(script).digest()).decode()}'; style-src 'unsafe-inline'"
    policy = f"default-src 'none'; {allowed}; connect-src 'self'; img-src data:; frame-ancestors 'none'"
    call.client.send(page, "text/html; charset=utf-8", headers={"Content-Security-Policy": policy})


_ENDPOINTS: dict[str, tuple[str, Callable[[Call], None]]] = {
    "/": ("GET", _page),
    "/status": ("GET", _json(_status)),
    "/metrics": ("GET", _metrics),
    "/v1/chat/completions": ("POST", partial(_chat, openai.OpenAIChat)),
    "/v1/embeddings": ("POST", partial(_embed, openai.NAME, openai.read_embed, openai.write_embed)),
    "/v1/models": ("GET", _models),
    _ONE_MODEL: ("GET", _models),
    "/v1/messages": ("POST", partial(_chat, anthropic.AnthropicChat)),
    "/v1/messages/count_tokens": ("POST", _json(lambda call: anthropic.count_tokens(call.body))),
    "/api/chat": ("POST", partial(_chat, ollama.OllamaChat)),
    "/api/generate": ("POST", partial(_chat, ollama.OllamaGenerate)),
    "/api/embed": ("POST", partial(_embed, ollama.NAME, ollama.read_embed, ollama.write_embed)),
    "/api/embeddings": ("POST", partial(_embed, ollama.NAME, ollama.read_one_embed, ollama.write_one_embed)),
    "/api/tags": ("GET", _json(lambda call: ollama.tags(call.service.catalogue()))),
    "/api/ps": ("GET", _json(lambda call: ollama.running(call.service.loaded()))),
    "/api/show": ("POST", _json(lambda call: ollama.show(*call.service.describe(ollama.shown_model(call.body))))),
    "/api/version": ("GET", _json(lambda _: {"version": ollama.VERSION})),
}
