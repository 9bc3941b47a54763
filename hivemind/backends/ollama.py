"""Ollama's own protocol."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from typing import Any, Iterable, Iterator, Sequence

from hivemind.backends.base import MOST_ANSWER_CHARACTERS, Installed, Inventory, Piece, Traits
from hivemind.backends.faults import from_error, not_a_model_server
from hivemind.backends.http import CONNECT_SECONDS, Server, field, parse_object
from hivemind.cancel import Cancel
from hivemind.config import Machine, is_cloud_model, model_key
from hivemind.errors import BadOutput, Crashed, MachineError, Unreachable
from hivemind.events import Reply, Text, Thinking
from hivemind.request import Json, Request, ToolCall, assistant_message, compact

SHOW_SECONDS = 10.0  # it reads the model's file

# Changing one of these reloads the model, for everyone who shares the machine.
_LOAD_OPTIONS = ("num_ctx", "num_thread", "num_batch", "num_gpu", "main_gpu", "use_mmap", "draft_num_predict")

# Ollama ends the stream, with no last frame, after about 30 identical tokens.
_LOOP_TOKENS = 20

_BILLIONS_IN = {"M": 1e-3, "B": 1, "T": 1e3}


class Ollama:
    def __init__(self, machine: Machine) -> None:
        self.server = Server(machine)
        self._version = ""

    def ping(self) -> None:
        self._version = field(self.server.json("/api/version", timeout=CONNECT_SECONDS), "version", "")

    def inventory(self) -> Inventory:
        self.ping()
        models = {
            key: Installed(entry["name"], field(entry, "digest", ""), _count(entry, "size"), _billions(entry))
            for key, entry in self._listed("/api/tags").items()
        }
        loaded = {key: _count(entry, "context_length") for key, entry in self._listed("/api/ps").items()}
        return Inventory(models, loaded, self._version)

    def traits(self, model: str) -> Traits:
        shown = self.server.json("/api/show", {"model": model}, SHOW_SECONDS)
        facts = field(shown, "model_info", {})
        context = _count(facts, f"{facts.get('general.architecture')}.context_length")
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
        # Not the real text: a short one, such as ">", may be how a closed template ends anyway.
        messages = [*request.messages[:-1], assistant_message("The answer so far")]
        body = self.body(model, context, {"num_predict": 1}, messages=messages, tools=request.tools)
        shown = self.server.json("/api/chat", dict(body, stream=False, _debug_render_only=True), cancel=cancel)
        prompt: str = field(shown.get("_debug_info"), "rendered_template", "")
        return prompt.endswith(messages[-1]["content"])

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
        version = [int(part) for part in self._version[:12].split(".")[:2] if part.isdecimal()]
        return f"{model}:local" if version >= [0, 18] and ":" in model else model


def read_stream(frames: Iterable[Json]) -> Iterator[Piece]:
    text: list[str] = []
    raw: list[str] = []
    calls: list[ToolCall] = []
    latest: deque[str] = deque(maxlen=_LOOP_TOKENS)
    held = 0  # characters that are kept here, and that no reader sees until the end
    for frame in frames:
        message = field(frame, "message", {})
        thought, said = field(message, "thinking", ""), field(message, "content", "")
        tokens = [field(entry, "token", "") for entry in field(frame, "logprobs", [])]
        new_calls = [_call(field(entry, "function", {})) for entry in field(message, "tool_calls", [])]
        held += len(tokens) + sum(map(len, tokens)) + sum(len(compact(call)) for call in new_calls)
        if held > MOST_ANSWER_CHARACTERS:
            raise MachineError("its answer does not end")
        calls += new_calls
        if thought:
            raw.clear()  # a call that was only thought about is not a swallowed one
            yield Thinking(thought)
        else:
            raw += tokens
        text.append(said)
        latest.extend(token.strip() for token in tokens or [thought + said])
        if said or not thought:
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
        _count(last, key)
        for key in ("prompt_eval_count", "eval_count", "load_duration", "prompt_eval_duration", "eval_duration")
    )
    cut = last.get("done_reason") == "length"
    return Reply(text, calls, raw, cut, prompt_tokens, tokens, load / 1e9, prompt / 1e9, generate / 1e9)


def _count(source: Json, key: str) -> int:
    """Within what the fleet can calculate with and store."""
    number: int = field(source, key, 0)
    return min(max(number, 0), 10**15)


def _billions(entry: Json) -> float:
    size: str = field(entry.get("details"), "parameter_size", "")  # such as "7.6B"
    with suppress(ValueError, KeyError):
        billions = float(size[:-1]) * _BILLIONS_IN[size[-1:]]
        return billions if 0 < billions < 1e6 else 0
    return 0
