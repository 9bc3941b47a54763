"""Ollama's API."""

from __future__ import annotations

import json
import time
from hashlib import sha256
from typing import Mapping

from hivemind.backends.base import Installed, Traits
from hivemind.events import Done, Reply, Routed, Text, Thinking
from hivemind.gateway import dialects
from hivemind.gateway.dialects import Ask, Transcript, new_id
from hivemind.gateway.fields import Fields
from hivemind.gateway.refusal import Refusal
from hivemind.request import Json, Message, Request, ToolCall

NAME = "Ollama"
VERSION = "0.24.0"  # of the API that is followed here; clients turn features on by it

_FAMILY = "hivemind"
_VERBATIM = ("prompt", "suffix", "raw", "system", "images", "format", "think")
_TEMPLATE_PARTS = {"tools": "{{ .Tools }}", "completion": "{{ .Prompt }}", "insert": "{{ .Suffix }}"}


class OllamaChat:
    name, stream_type = NAME, "application/x-ndjson"

    def __init__(self, body: Fields) -> None:
        body.forbid("logprobs")
        given = body.within("options")
        options = {name: value for name, value in given.values.items() if value is not None}
        if "num_predict" in options:
            options["num_predict"] = given.get("num_predict", int)
        request = Request(
            self._messages(body),
            tools=[dialects.read_tool(tool.within("function")) for tool in body.each("tools")],
            format=body.get("format", dict) if body.values.get("format") not in ("", "json") else body.text("format"),
            think=body.get("think", bool, str),
            options=options,
            room=max(given.get("num_ctx", int) or 0, 0),
        )
        if not request.messages and body.values.get("keep_alive") in (0, "0", "0s", "0m"):
            body.refuse("keep_alive", "cannot unload a model through this gateway")
        self.ask = Ask(dialects.read_model(body), request, body.get("stream", bool) is not False)

    def loaded(self) -> Json:
        """The answer to a request with no messages, which asks for the model to be loaded."""
        return dict(self._frame(Reply()), done=True, done_reason="load")

    def whole(self, done: Done, thinking: str) -> Json:
        return {**self._frame(done.reply, thinking), **_ending(done)}

    def begin(self, routed: Routed) -> str:
        return ""

    def piece(self, event: Text | Thinking) -> str:
        return _line(self._frame(Reply(event.text)) if isinstance(event, Text) else self._frame(Reply(), event.text))

    def end(self, done: Done) -> str:
        calls = _line(self._frame(Reply(calls=done.reply.calls))) if done.reply.calls else ""
        return calls + _line({**self._frame(Reply()), **_ending(done)})

    def broken(self, refusal: Refusal) -> str:
        return _line(error_body(refusal))

    def _frame(self, said: Reply, thinking: str = "") -> Json:
        return {"model": self.ask.model, "created_at": _now(), **self._said(said, thinking), "done": False}

    def _said(self, said: Reply, thinking: str) -> Json:
        message = dialects.turn(said.text, (), thinking)
        if said.calls:
            functions = [dict(call._asdict(), index=index) for index, call in enumerate(said.calls)]
            message["tool_calls"] = [{"id": new_id("call_"), "function": function} for function in functions]
        return {"message": message}

    def _messages(self, body: Fields) -> list[Message]:
        transcript = Transcript()
        for message in body.each("messages"):
            role, text, images = message.need("role", str).lower(), message.text("content"), message.texts("images")
            if role == "assistant":
                calls = [(it.text("id"), _call(it.within("function"))) for it in message.each("tool_calls")]
                transcript.add_turn(text, calls, message.text("thinking"))
            elif role == "tool":
                transcript.add_result(message.text("tool_call_id"), text, images, message.text("tool_name"))
            else:
                transcript.add(role, text, images)
        return transcript.finish()


class OllamaGenerate(OllamaChat):
    """A prompt is served as a chat of one message, unless it bypasses the model's template for chats."""

    def __init__(self, body: Fields) -> None:
        super().__init__(body)
        if body.get("raw", bool) or body.text("suffix"):
            self.ask = self.ask._replace(verbatim={key: body.values[key] for key in _VERBATIM if key in body.values})

    def _said(self, said: Reply, thinking: str) -> Json:
        return {"response": said.text, "thinking": thinking} if thinking else {"response": said.text}

    def _messages(self, body: Fields) -> list[Message]:
        body.forbid("template", "context", "tools")
        system = [dialects.message("system", body.text("system"))] if body.text("system") else []
        prompt, images = body.text("prompt"), body.texts("images")
        return [*system, dialects.message("user", prompt + body.text("suffix"), images)] if prompt or images else []


def _call(function: Fields) -> ToolCall:
    return ToolCall(function.need("name", str), function.get("arguments", dict) or {})


def _line(frame: Json) -> str:
    return json.dumps(frame) + "\n"


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _ending(done: Done) -> Json:
    reply = done.reply
    seconds = {
        "total_duration": done.seconds,
        "load_duration": reply.load_seconds,
        "prompt_eval_duration": reply.prompt_seconds,
        "eval_duration": reply.generate_seconds,
    }
    return {
        "done": True,
        "done_reason": dialects.ending(reply, "stop", "stop", "length"),
        "prompt_eval_count": reply.prompt_tokens,
        "eval_count": reply.tokens,
        **{name: round(value * 1e9) for name, value in seconds.items()},
    }


def read_embed(body: Fields) -> Json:
    settings = {"truncate": body.get("truncate", bool), "dimensions": body.get("dimensions", int)}
    return {"input": body.texts("input"), **{key: value for key, value in settings.items() if value is not None}}


def write_embed(body: Fields, result: Json) -> Json:
    return dict(result, model=body.text("model"))


def read_one_embed(body: Fields) -> Json:
    return {"input": [body.need("prompt", str)]}


def write_one_embed(body: Fields, result: Json) -> Json:
    return {"embedding": (result.get("embeddings") or [[]])[0]}


def tags(models: Mapping[str, Installed]) -> Json:
    return {"models": [_entry(model) for model in models.values()]}


def running(contexts: Mapping[Installed, int]) -> Json:
    return {"models": [dict(_entry(model), context_length=context) for model, context in contexts.items()]}


def shown_model(body: Fields) -> str:
    return dialects.read_model(body, "name" if body.text("name") and not body.text("model") else "model")


def show(model: Installed, traits: Traits) -> Json:
    """Through the gateway, every model that chats can use tools. Some editors look in the template for what it can."""
    has = {*traits.capabilities, *(["tools"] if "completion" in traits.capabilities else [])} - {"logprobs"}
    facts = {"general.architecture": _FAMILY, f"{_FAMILY}.context_length": traits.context}
    template = "".join(part for capability, part in _TEMPLATE_PARTS.items() if capability in has)
    texts = {"modelfile": "", "parameters": "", "template": template}
    return {**texts, "details": _details(model), "model_info": facts, "capabilities": sorted(has)}


def _entry(model: Installed) -> Json:
    """Clients cut a digest to 12 characters, and some take equal digests for one model."""
    digest = model.digest if len(model.digest) == 64 else sha256(model.name.encode(errors="replace")).hexdigest()
    names = {"name": model.name, "model": model.name}
    return {**names, "modified_at": _now(), "size": model.size, "digest": digest, "details": _details(model)}


def _details(model: Installed) -> Json:
    size = f"{model.billions:.3g}B" if model.billions else ""
    return {"format": "", "family": _FAMILY, "families": [_FAMILY], "parameter_size": size, "quantization_level": ""}


def error_body(refusal: Refusal) -> Json:
    return {"error": refusal.message}
