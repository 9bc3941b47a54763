"""OpenAI's API: chat completions, embeddings and the list of models."""

from __future__ import annotations

import json
import re
import struct
import time
from base64 import b64encode
from typing import Sequence

from hivemind.backends.openai_format import END_OF_STREAM, OPTIONS, REASONING, read_arguments, write_call
from hivemind.events import Done, Reply, Routed, Text, Thinking
from hivemind.gateway import dialects
from hivemind.gateway.dialects import Ask, Transcript, new_id
from hivemind.gateway.fields import Fields
from hivemind.gateway.refusal import Refusal
from hivemind.request import Json, Message, Request, ToolCall

NAME = "OpenAI"

_ROLES = ("system", "developer", "user", "assistant", "tool")
_EFFORTS: dict[str, bool | str] = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


class OpenAIChat:
    name, stream_type = NAME, "text/event-stream"

    def __init__(self, body: Fields) -> None:
        self.ask = _read(body)
        self._wants_usage = body.within("stream_options").get("include_usage", bool)
        self._heading: Json = {"id": new_id("chatcmpl-"), "created": int(time.time())}

    def whole(self, done: Done, thinking: str) -> Json:
        reply = done.reply
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else ""), "refusal": None}
        if thinking:
            message[REASONING[0]] = thinking
        if reply.calls:
            message["tool_calls"] = _calls(reply)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish(reply)}
        heading = dict(self._heading, object="chat.completion", model=done.routed.model)
        return dict(heading, choices=[choice], usage=_usage(reply))

    def begin(self, routed: Routed) -> str:
        self._heading.update(object="chat.completion.chunk", model=routed.model)
        return self._delta({"role": "assistant", "content": ""})

    def piece(self, event: Text | Thinking) -> str:
        return self._delta({"content" if isinstance(event, Text) else REASONING[0]: event.text})

    def end(self, done: Done) -> str:
        chunks = [self._delta({"tool_calls": [dict(it, index=index)]}) for index, it in enumerate(_calls(done.reply))]
        chunks.append(self._delta({}, _finish(done.reply)))
        if self._wants_usage:
            chunks.append(_event(dict(self._heading, choices=[], usage=_usage(done.reply))))
        return "".join(chunks) + f"data: {END_OF_STREAM}\n\n"

    def broken(self, refusal: Refusal) -> str:
        return _event(error_body(refusal))

    def _delta(self, delta: Json, finish: str | None = None) -> str:
        return _event(dict(self._heading, choices=[{"index": 0, "delta": delta, "finish_reason": finish}]))


def _event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _calls(reply: Reply) -> list[Json]:
    return [write_call(call, new_id("call_")) for call in reply.calls]


def _finish(reply: Reply) -> str:
    return dialects.ending(reply, "stop", "tool_calls", "length")


def _usage(reply: Reply) -> Json:
    total = reply.prompt_tokens + reply.tokens
    return {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.tokens, "total_tokens": total}


def _read(body: Fields) -> Ask:
    body.forbid("logprobs", "functions", "audio", "web_search_options")
    if body.get("n", int) not in (None, 1):
        body.refuse("n", "should be 1: send a request for each answer")
    tools, must_call = _tools(body)
    options = dialects.read_options(body, OPTIONS)
    options.update(dialects.read_options(body, {"num_predict": "max_completion_tokens"}))
    effort = body.text("reasoning_effort")
    request = Request(
        _messages(body),
        tools=tools,
        format=_format(body.within("response_format")),
        think=_EFFORTS.get(effort, effort or None),
        options=options,
    )
    one_call = body.get("parallel_tool_calls", bool) is False
    return Ask(dialects.read_model(body), request, bool(body.get("stream", bool)), must_call, one_call)


def _messages(body: Fields) -> list[Message]:
    transcript = Transcript()
    for message in dialects.read_messages(body):
        role, (text, images) = message.word("role", _ROLES), _content(message)
        if role == "assistant":
            thinking = message.text(REASONING[0]) or message.text(REASONING[1])
            transcript.add_turn(text, [(it.text("id"), _call(it)) for it in message.each("tool_calls")], thinking)
        elif role == "tool":
            transcript.add_result(message.text("tool_call_id"), text, images)
        else:
            transcript.add("system" if role == "developer" else role, text, images)
    return transcript.finish()


def _content(message: Fields) -> tuple[str, list[str]]:
    if not isinstance(message.get("content", str, list), list):
        return message.text("content"), []
    texts, images = [], []
    for part in message.each("content"):
        kind = part.word("type", ("text", "refusal", "image_url"))
        if kind == "image_url":
            images.append(_image(part))
        else:
            texts.append(part.need(kind, str))
    return "\n".join(texts), images


def _image(part: Fields) -> str:
    """An address on the web is not fetched: the gateway contacts its machines and nothing else."""
    given = part.need("image_url", str, dict)
    url = given if isinstance(given, str) else part.within("image_url").text("url")
    inline = re.match(r"data:[^,]*;base64,", url)
    return url[inline.end() :] if inline else part.refuse("image_url", "should be a data: URL in base64")


def _call(call: Fields) -> ToolCall:
    function = call.within("function")
    given = function.get("arguments", str, dict) or {}
    arguments = read_arguments(given) if isinstance(given, str) else given
    if arguments is None:
        function.refuse("arguments", "should hold a JSON object")
    return ToolCall(function.need("name", str), arguments)


def _tools(body: Fields) -> tuple[list[Json], bool]:
    tools = [dialects.read_tool(tool.within("function")) for tool in body.each("tools")]
    if isinstance(body.get("tool_choice", str, dict), dict):
        return dialects.chosen_tools(tools, True, body.within("tool_choice").within("function").need("name", str)), True
    choice = body.word("tool_choice", ("auto", "none", "required"), "auto")
    return [] if choice == "none" else dialects.chosen_tools(tools, choice == "required"), choice == "required"


def _format(wanted: Fields) -> Json | str | None:
    kind = wanted.word("type", ("text", "json_object", "json_schema"), "text")
    return None if kind == "text" else wanted.within("json_schema").get("schema", dict) or "json"


def read_embed(body: Fields) -> Json:
    body.word("encoding_format", ("float", "base64"), "float")
    texts = body.texts("input") or body.refuse("input", "should hold some text")
    dimensions = body.get("dimensions", int)
    return {"input": texts, "dimensions": dimensions} if dimensions else {"input": texts}


def write_embed(body: Fields, result: Json) -> Json:
    vectors, tokens = result.get("embeddings") or [], result.get("prompt_eval_count", 0)
    if body.text("encoding_format") == "base64":
        vectors = [b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode() for vector in vectors]
    data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "data": data, "model": body.text("model"), "usage": usage}


def model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "hivemind"}


def model_list(names: Sequence[str]) -> Json:
    return {"object": "list", "data": [model(name) for name in names]}


def error_body(refusal: Refusal) -> Json:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    return {"error": {"message": refusal.message, "type": kind, "param": None, "code": refusal.code}}
