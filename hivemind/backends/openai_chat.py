"""A conversation into OpenAI's format, and the stream of its answer back."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from typing import Iterable, Iterator, Sequence

from hivemind.backends.base import Piece
from hivemind.backends.faults import from_error
from hivemind.backends.http import field, parse_object
from hivemind.backends.openai_format import END_OF_STREAM, REASONING, read_arguments, write_call
from hivemind.backends.openai_models import count
from hivemind.errors import BadOutput, Crashed
from hivemind.events import Reply, Text, Thinking
from hivemind.request import Json, Message, ToolCall, calls_in

# By how the file begins, in base64.
_IMAGE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}


def write_messages(messages: Sequence[Message]) -> list[Json]:
    """Results name their tool, and OpenAI's name their call. Ids come from places, so that the prompt stays cached."""
    written: list[Json] = []
    unanswered: list[Json] = []
    for place, message in enumerate(messages):
        entry: Json = {"role": message["role"], "content": _content(message)}
        calls = calls_in(message)
        if calls:
            # Nine letters and digits, which Mistral's templates insist on.
            entry["tool_calls"] = [write_call(call, f"c{place:05x}{index:03x}") for index, call in enumerate(calls)]
            unanswered = list(entry["tool_calls"])
            if message.get("thinking"):
                entry[REASONING[0]] = message["thinking"]
        elif message["role"] == "tool" and unanswered:
            call = next((it for it in unanswered if it["function"]["name"] == message.get("tool_name")), unanswered[0])
            unanswered.remove(call)
            entry["tool_call_id"] = call["id"]
        elif message["role"] == "tool":
            entry["role"] = "user"  # a result without a call would be refused
        written.append(entry)
    return written


def _content(message: Message) -> str | list[Json]:
    text: str = message.get("content") or ""
    urls = [f"data:image/{_IMAGE_TYPES.get(data[:4], 'png')};base64,{data}" for data in message.get("images") or ()]
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*images, {"type": "text", "text": text}] if images else text


def read_stream(lines: Iterable[bytes]) -> Iterator[Piece]:
    answer = _Answer()
    for line in lines:
        name, _, data = line.partition(b":")
        if name == b"data" and data.strip() == END_OF_STREAM.encode():
            answer.finish = answer.finish or "stop"
            break
        if name in (b"data", b"error"):
            chunk = parse_object(data)
            if name == b"error" or chunk.get("error") or chunk.get("object") == "error":
                raise from_error(chunk.get("error") or chunk)
            yield from answer.read(chunk)
    if answer.finish in ("", "abort", "error"):
        raise Crashed("the answer broke off")
    yield answer.reply()


class _Answer:
    def __init__(self) -> None:
        self.finish = ""
        self._text: list[str] = []
        self._names: dict[object, str] = {}
        self._arguments: dict[object, list[str]] = defaultdict(list)
        self._call: object = 0
        self._usage: Json = {}
        self._timings: Json = {}
        self._pieces = 0
        self._asked = self._first = time.monotonic()

    def read(self, chunk: Json) -> Iterator[Text | Thinking]:
        self._usage = field(chunk, "usage", self._usage)
        self._timings = field(chunk, "timings", self._timings)
        for choice in field(chunk, "choices", [])[:1]:
            self.finish = field(choice, "finish_reason", self.finish)
            delta = field(choice, "delta", {})
            said, fragments = field(delta, "content", ""), field(delta, "tool_calls", [])
            thought = field(delta, REASONING[0], "") or field(delta, REASONING[1], "")
            for fragment in fragments:
                self._add_to_call(fragment)
            if said or thought or fragments:
                self._first = self._first if self._pieces else time.monotonic()
                self._pieces += 1
                self._text.append(said)
            if thought:
                yield Thinking(thought)
            if said or fragments:
                yield Text(said)

    def _add_to_call(self, fragment: Json) -> None:
        """Fragments of several calls may alternate. A server that does not number them starts each with its id."""
        index, function = field(fragment, "index", -1), field(fragment, "function", {})
        self._call = index if index >= 0 else field(fragment, "id", "") or self._call
        self._names[self._call] = self._names.get(self._call) or field(function, "name", "")
        arguments = function.get("arguments") or ""
        self._arguments[self._call].append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def reply(self) -> Reply:
        """Only llama.cpp times itself. For the others, the clock here has to do."""
        return Reply(
            "".join(self._text),
            [self._whole_call(name, "".join(self._arguments[key])) for key, name in self._names.items()],
            cut=self.finish == "length",
            prompt_tokens=count(self._usage, "prompt_tokens"),
            tokens=count(self._usage, "completion_tokens") or self._pieces,
            prompt_seconds=self._timed("prompt_ms") or self._first - self._asked,
            generate_seconds=self._timed("predicted_ms") or time.monotonic() - self._first,
        )

    def _whole_call(self, name: str, text: str) -> ToolCall:
        """The last call of a reply that is `cut` is known to be unusable, so its arguments do not matter."""
        arguments = read_arguments(text)
        if arguments is None and self.finish != "length":
            raw = f'<tool_call>{{"name": {json.dumps(name)}, "arguments": {text}}}</tool_call>'
            raise BadOutput("The model wrote a tool call whose arguments are not JSON.", raw)
        return ToolCall(name, arguments or {})

    def _timed(self, key: str) -> float:
        milliseconds = self._timings.get(key)
        return milliseconds / 1000 if isinstance(milliseconds, (int, float)) and 0 < milliseconds < 1e9 else 0
