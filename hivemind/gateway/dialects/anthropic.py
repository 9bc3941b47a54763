"""Anthropic's Messages API."""

from __future__ import annotations

import json
import re
from typing import Sequence

from hivemind.events import Done, Reply, Routed, Text, Thinking
from hivemind.gateway import dialects
from hivemind.gateway.dialects import Ask, Transcript, new_id
from hivemind.gateway.fields import Fields
from hivemind.gateway.refusal import Refusal
from hivemind.request import Json, Message, Request, ToolCall, compact

_OPTIONS = {
    "num_predict": "max_tokens",
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "stop": "stop_sequences",
}
_CONTENT = ("text", "image", "document")
_BLOCKS_BY_ROLE = {
    "system": ("text",),
    "user": (*_CONTENT, "tool_result"),
    "assistant": ("text", "tool_use", "thinking", "redacted_thinking"),
}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 413: "request_too_large"}
# Claude Code opens each request with another one of these, so that no machine's cache would ever hold the prompt.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\s*")


class AnthropicChat:
    name, stream_type = "Anthropic", "text/event-stream"

    def __init__(self, body: Fields) -> None:
        self.ask = _read(body)
        self._index, self._open = -1, ""  # the latest block of the stream, and its type until it is closed

    def whole(self, done: Done, thinking: str) -> Json:
        reply = done.reply
        content = [_block("thinking", thinking)] if thinking and self.ask.request.think else []
        content += [_block("text", reply.text)] if reply.text or not reply.calls else []
        content += map(_tool_use, reply.calls)
        return {**_message(done.routed), "content": content, **_stop(reply), "usage": _usage(reply)}

    def begin(self, routed: Routed) -> str:
        """The size of the prompt is known only at the end, where the protocol allows it too."""
        empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": _usage(Reply())}
        return _event("message_start", message={**_message(routed), **empty})

    def piece(self, event: Text | Thinking) -> str:
        kind = "text" if isinstance(event, Text) else "thinking"
        if kind == "thinking" and not self.ask.request.think:  # some models think regardless
            return _event("ping")
        opening = "" if self._open == kind else self._start(_block(kind, ""))
        return opening + self._delta({"type": f"{kind}_delta", kind: event.text})

    def end(self, done: Done) -> str:
        events = []
        for call in done.reply.calls:
            events.append(self._start(dict(_tool_use(call), input={})))
            events.append(self._delta({"type": "input_json_delta", "partial_json": compact(call.arguments)}))
        ending = _event("message_delta", delta=_stop(done.reply), usage=_usage(done.reply))
        return "".join([*events, self._close(), ending, _event("message_stop")])

    def broken(self, refusal: Refusal) -> str:
        return _event("error", error=error_body(refusal)["error"])

    def _start(self, block: Json) -> str:
        closing = self._close()
        self._index, self._open = self._index + 1, block["type"]
        return closing + _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, delta: Json) -> str:
        return _event("content_block_delta", index=self._index, delta=delta)

    def _close(self) -> str:
        was_open, self._open = self._open, ""
        return _event("content_block_stop", index=self._index) if was_open else ""


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _message(routed: Routed) -> Json:
    return {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": routed.model}


def _block(kind: str, text: str) -> Json:
    return {"type": kind, kind: text, **({"signature": ""} if kind == "thinking" else {})}


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": new_id("toolu_"), "name": call.name, "input": call.arguments}


def _stop(reply: Reply) -> Json:
    """No machine says whether a stop sequence ended the answer."""
    return {"stop_reason": dialects.ending(reply, "end_turn", "tool_use", "max_tokens"), "stop_sequence": None}


def _usage(reply: Reply) -> Json:
    return {"input_tokens": reply.prompt_tokens, "output_tokens": reply.tokens}


def _read(body: Fields) -> Ask:
    choice = body.within("tool_choice")
    kind = choice.word("type", ("auto", "any", "tool", "none"), "auto")
    must_call = kind in ("any", "tool")
    tools = [] if kind == "none" else [_tool(tool) for tool in body.each("tools")]
    request = Request(
        _messages(body),
        tools=dialects.chosen_tools(tools, must_call, choice.need("name", str) if kind == "tool" else ""),
        format=body.within("output_config").within("format").get("schema", dict),
        think=body.within("thinking").text("type") not in ("", "disabled"),
        options=dialects.read_options(body, _OPTIONS),
    )
    one_call = bool(choice.get("disable_parallel_tool_use", bool))
    return Ask(dialects.read_model(body), request, bool(body.get("stream", bool)), must_call, one_call)


def _tool(tool: Fields) -> Json:
    tool.word("type", ("custom",), "custom")  # the others run on Anthropic's servers, or only its models know them
    return dialects.read_tool(tool, "input_schema")


def _messages(body: Fields) -> list[Message]:
    transcript = Transcript()
    system, _ = _content(_blocks(body, "system", _BLOCKS_BY_ROLE["system"]))
    system = _BILLING_LINE.sub("", system)
    if system:
        transcript.add("system", system)
    for message in dialects.read_messages(body):
        role = message.word("role", _BLOCKS_BY_ROLE)
        blocks = _blocks(message, "content", _BLOCKS_BY_ROLE[role])
        text, images = _content(blocks)
        results = _only("tool_result", blocks)
        for result in results:
            said, shown = _content(_blocks(result, "content", _CONTENT))
            failed = "Error: " if result.get("is_error", bool) else ""
            transcript.add_result(result.text("tool_use_id"), failed + said, shown)
        if role == "assistant":
            uses = _only("tool_use", blocks)
            calls = [(it.text("id"), ToolCall(it.need("name", str), it.get("input", dict) or {})) for it in uses]
            transcript.add_turn(text, calls, "".join(it.text("thinking") for it in _only("thinking", blocks)))
        elif text or images or not results:
            transcript.add(role, text, images)
    return transcript.finish()


def _blocks(holder: Fields, key: str, kinds: Sequence[str]) -> list[Fields]:
    if isinstance(holder.get(key, str, list), str):
        return [Fields(_block("text", holder.text(key)))]
    return [block for block in holder.each(key) if block.word("type", kinds)]


def _only(kind: str, blocks: list[Fields]) -> list[Fields]:
    return [block for block in blocks if block.values["type"] == kind]


def _content(blocks: list[Fields]) -> tuple[str, list[str]]:
    texts = [_data(block, "text") for block in _only("document", blocks)]
    texts += [block.need("text", str) for block in _only("text", blocks)]
    return "\n".join(texts), [_data(block, "base64") for block in _only("image", blocks)]


def _data(block: Fields, kind: str) -> str:
    source = block.within("source")
    source.word("type", (kind,))
    return source.text("data")


def count_tokens(body: Fields) -> Json:
    """An estimate: Ollama has no way to count without reading the prompt."""
    return {"input_tokens": _read(body).request.tokens}


def model(name: str) -> Json:
    return {"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"}


def model_list(names: Sequence[str]) -> Json:
    return {"data": [model(name) for name in names], "has_more": False, "first_id": names[0], "last_id": names[-1]}


def error_body(refusal: Refusal) -> Json:
    kind = _ERROR_TYPES.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    # Clients know these words, and shorten the conversation.
    opening = "prompt is too long: " if refusal.code == "context_length_exceeded" else ""
    return {"type": "error", "error": {"type": kind, "message": opening + refusal.message}}
