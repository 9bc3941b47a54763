"""Ollama's own protocol."""

from __future__ import annotations

import re
from collections import deque
from typing import Any, Iterable, Iterator, Sequence

from hivemind.backends.base import Installed, Inventory, Piece, Traits
from hivemind.backends.faults import from_error, not_a_model_server
from hivemind.backends.http import CONNECT_SECONDS, Server, field, parse_object
from hivemind.cancel import Cancel
from hivemind.config import Machine, is_cloud_model, model_key
from hivemind.errors import BadOutput, Crashed, Unreachable
from hivemind.events import Reply, Text, Thinking
from hivemind.request import Json, Request, ToolCall

SHOW_SECONDS = 10.0  # it reads the model's file

# Changing one of these reloads the model, for everyone who shares the machine.
_LOAD_OPTIONS = ("num_ctx", "num_thread", "num_batch", "num_gpu", "main_gpu", "use_mmap")

# Ollama ends the stream, with no last frame, after about 30 identical tokens.
_LOOP_TOKENS = 20


class Ollama:
    def __init__(self, machine: Machine) -> None:
        self.server = Server(machine)
        self._version = ""

    def ping(self) -> None:
        self._version = field(self.server.json("/api/version", timeout=CONNECT_SECONDS), "version", "")

    def inventory(self) -> Inventory:
        self.ping()
        models = {
            key: Installed(entry["name"], field(entry, "digest", ""), field(entry, "size", 0), _billions(entry))
            for key, entry in self._listed("/api/tags").items()
        }
        loaded = {key: field(entry, "context_length", 0) for key, entry in self._listed("/api/ps").items()}
        return Inventory(models, loaded, self._version)

    def traits(self, model: str) -> Traits:
        shown = self.server.json("/api/show", {"model": model}, SHOW_SECONDS)
        facts = field(shown, "model_info", {})
        context = field(facts, f"{facts.get('general.architecture')}.context_length", 0)
        # A server too old to list capabilities says so when one is missing.
        capabilities = [str(word) for word in field(shown, "capabilities", ["completion", "tools"])]
        return Traits([] if shown.get("remote_host") else [*capabilities, "logprobs"], context or 8192)

    def chat(
        self, model: str, request: Request, context: int, capabilities: Sequence[str], cancel: Cancel
    ) -> Iterator[Piece]:
        body = self.body(model, context, messages=request.messages, options=request.options)
        if request.tools:
            # Logprobs bring a frame for each token of a call, which the server otherwise holds back or swallows.
            body.update(tools=request.tools, logprobs="logprobs" in capabilities)
        if request.format:
            body["format"] = request.format
        if request.think is not None and "thinking" in capabilities:
            body["think"] = request.think
        return read_stream(self.frames("/api/chat", body, cancel))

    def continues(self, model: str, request: Request, context: int, cancel: Cancel) -> bool:
        """Has the prompt rendered, to see if the template leaves the last message open."""
        body = self.body(model, context, {"num_predict": 1}, messages=request.messages, tools=request.tools)
        shown = self.server.json("/api/chat", dict(body, stream=False, _debug_render_only=True), cancel=cancel)
        prompt: str = field(shown.get("_debug_info"), "rendered_template", "")
        return prompt.rstrip().endswith(request.messages[-1]["content"].strip()) and bool(prompt)

    def embed(self, model: str, body: Json, cancel: Cancel) -> Json:
        return self.server.json("/api/embed", {"truncate": False, **body, "model": self._local(model)}, cancel=cancel)

    def body(self, model: str, context: int, options: Any = (), **fields: Any) -> Json:
        """What every request to a model holds, so that none cuts the prompt in silence or causes a reload."""
        kept = {key: value for key, value in dict(options).items() if key not in _LOAD_OPTIONS}
        sized = dict(kept, num_ctx=context) if context else kept
        return {"model": self._local(model), "options": sized, "truncate": False, "shift": False, **fields}

    def frames(self, path: str, body: Json, cancel: Cancel | None = None) -> Iterator[Json]:
        """The frames of any streaming endpoint. One that holds an error is raised."""
        for line in self.server.lines(path, body, cancel):
            frame = parse_object(line)
            if frame.get("error"):
                raise from_error(frame["error"])
            yield frame

    def _listed(self, path: str) -> dict[str, Json]:
        listing = self.server.json(path, timeout=CONNECT_SECONDS)
        if "models" not in listing:
            raise not_a_model_server("it lists no models")
        named = [entry for entry in field(listing, "models", []) if field(entry, "name", "")]
        local = [entry for entry in named if not entry.get("remote_host") and not is_cloud_model(entry["name"])]
        return {model_key(entry["name"]): entry for entry in local}

    def _local(self, model: str) -> str:
        """From 0.18, this suffix makes the server refuse a name that has become a cloud stub since it was listed."""
        version = [int(number) for number in re.findall(r"\d{1,6}", self._version)[:2]]
        return f"{model}:local" if version >= [0, 18] and ":" in model else model


def read_stream(frames: Iterable[Json]) -> Iterator[Piece]:
    text: list[str] = []
    raw: list[str] = []
    calls: list[ToolCall] = []
    latest: deque[str] = deque(maxlen=_LOOP_TOKENS)
    for frame in frames:
        message = field(frame, "message", {})
        thought, said = field(message, "thinking", ""), field(message, "content", "")
        tokens = [field(entry, "token", "") for entry in field(frame, "logprobs", [])]
        calls += [_call(field(entry, "function", {})) for entry in field(message, "tool_calls", [])]
        if thought:
            raw.clear()  # a call that was only thought about is not a swallowed one
            yield Thinking(thought)
        else:
            raw += tokens
        text.append(said)
        latest.extend(token.strip() for token in tokens or [thought + said])
        yield Text(said)
        if frame.get("done") is True:
            yield _reply(frame, "".join(text), calls, "".join(raw))
            return
    if len(latest) == _LOOP_TOKENS and len(set(latest)) == 1:
        raise BadOutput("The answer is incomplete: the model got stuck on one word. Try again, or use another model.")
    raise Crashed("the answer broke off")


def _call(function: Json) -> ToolCall:
    arguments = function.get("arguments")
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            arguments = parse_object(arguments.encode(errors="replace"))
        except Unreachable:
            raise BadOutput("The model wrote a tool call whose arguments are not JSON.", str(arguments)) from None
    return ToolCall(field(function, "name", ""), arguments if isinstance(arguments, dict) else {})


def _reply(last: Json, text: str, calls: list[ToolCall], raw: str) -> Reply:
    prompt_tokens, tokens, load, prompt, generate = (
        min(max(field(last, key, 0), 0), 10**15)
        for key in ("prompt_eval_count", "eval_count", "load_duration", "prompt_eval_duration", "eval_duration")
    )
    cut = last.get("done_reason") == "length"
    return Reply(text, calls, raw, cut, prompt_tokens, tokens, load / 1e9, prompt / 1e9, generate / 1e9)


def _billions(entry: Json) -> float:
    size = re.fullmatch(r"(\d+(?:\.\d+)?)([MBT])", field(entry.get("details"), "parameter_size", ""))
    return float(size[1]) * {"M": 1e-3, "B": 1, "T": 1e3}[size[2]] if size else 0
