"""The OpenAI-compatible protocol, as llama.cpp's server, vLLM and LM Studio speak it.

Such a server fixes its context when it starts. The fleet is told that size both as loaded and as the limit, and so
never plans a reload.
"""

from __future__ import annotations

import re
from contextlib import contextmanager
from typing import Iterator, Sequence

from hivemind.backends.base import Inventory, Piece, Traits
from hivemind.backends.faults import not_a_model_server
from hivemind.backends.http import CONNECT_SECONDS, Server, field
from hivemind.backends.openai_chat import read_stream, write_messages
from hivemind.backends.openai_format import OPTIONS
from hivemind.backends.openai_models import LLAMA_CPP, VLLM, Served, count, list_models
from hivemind.cancel import Cancel
from hivemind.config import Machine, model_key
from hivemind.errors import BadRequest, HivemindError, MachineError, Refused, TooLong, Unsupported
from hivemind.request import Json, Request

# What a server says when it was started without a capability.
_LACKS = {
    "tools": r"requires --(enable-auto-tool-choice|jinja)|does not support tools",
    "vision": r"image input is not supported|not a multimodal model|does not support images",
}


class OpenAICompatible:
    def __init__(self, machine: Machine) -> None:
        # These servers give their address with /v1 at its end, and people copy that.
        root = machine.address._replace(path=re.sub("/v1$", "", machine.address.path))
        self._server = Server(machine._replace(address=root))
        self._engine = ""
        self._models: dict[str, Served] = {}

    def inventory(self) -> Inventory:
        with self._in_its_terms():
            self._engine, models = list_models(self._server)
        self._models = served = {model_key(model.name): model for model in models}
        loaded = {key: model.context for key, model in served.items() if model.is_loaded}
        return Inventory({key: model.installed for key, model in served.items()}, loaded, self._engine)

    def traits(self, model: str) -> Traits:
        if model_key(model) not in self._models and model_key(model) not in self.inventory().models:
            raise MachineError(f"it no longer has {model}")
        return self._models[model_key(model)].traits

    def chat(
        self, model: str, request: Request, context: int, capabilities: Sequence[str], cancel: Cancel
    ) -> Iterator[Piece]:
        body: Json = dict(self._body(model, request), stream=True, stream_options={"include_usage": True})
        if body.get("max_tokens", 0) >= self.traits(model).context:
            del body["max_tokens"]
        has_spoken = False
        with self._in_its_terms():
            try:
                for piece in self._stream(body, cancel):
                    has_spoken = True
                    yield piece
            except TooLong:
                # vLLM refuses a limit that the answer could not reach. The context is then the tighter one anyway.
                if has_spoken or self._engine == LLAMA_CPP or not body.pop("max_tokens", None):
                    raise
                yield from self._stream(body, cancel)

    def continues(self, model: str, request: Request, context: int, cancel: Cancel) -> bool:
        """vLLM is told to. llama.cpp does unless it was started otherwise, which the rendered prompt shows."""
        if self._engine != LLAMA_CPP:
            return self._engine == VLLM
        try:
            rendered = self._server.json("/apply-template", self._body(model, request), CONNECT_SECONDS, cancel)
        except (BadRequest, MachineError):
            return False
        prompt: str = field(rendered, "prompt", "")
        return bool(prompt) and prompt.rstrip().endswith(request.messages[-1]["content"].strip())

    def embed(self, model: str, body: Json, cancel: Cancel) -> Json:
        asked: Json = {key: body[key] for key in ("input", "dimensions") if key in body}
        result = self._server.json("/v1/embeddings", dict(asked, model=model), cancel=cancel)
        rows = sorted(field(result, "data", []), key=lambda row: count(row, "index"))
        if not rows:
            raise not_a_model_server("its reply holds no embeddings")
        tokens = count(result.get("usage"), "prompt_tokens")
        return {
            "model": model,
            "embeddings": [field(row, "embedding", []) for row in rows],
            "prompt_eval_count": tokens,
        }

    def _stream(self, body: Json, cancel: Cancel) -> Iterator[Piece]:
        return read_stream(self._server.lines("/v1/chat/completions", body, cancel))

    def _body(self, model: str, request: Request) -> Json:
        body = {OPTIONS[name]: value for name, value in request.options.items() if name in OPTIONS}
        body.update(model=model, messages=write_messages(request.messages))
        if request.tools:
            body["tools"] = request.tools
        if request.format:
            # LM Studio has no "json_object", so any object is asked for by a schema too.
            schema = request.format if isinstance(request.format, dict) else {"type": "object"}
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        if isinstance(request.think, str):
            body["reasoning_effort"] = request.think
        if request.think is not None and self._engine in (LLAMA_CPP, VLLM):
            effort = {"reasoning_effort": request.think} if isinstance(request.think, str) else {}
            body["chat_template_kwargs"] = {"enable_thinking": bool(request.think), **effort}
        if self._engine == VLLM:
            if "repeat_penalty" in body:
                body["repetition_penalty"] = body.pop("repeat_penalty")
            if request.messages and request.messages[-1]["role"] == "assistant":
                body.update(continue_final_message=True, add_generation_prompt=False)
        return body

    @contextmanager
    def _in_its_terms(self) -> Iterator[None]:
        """`faults` knows Ollama's words and cures."""
        try:
            yield
        except Refused as error:
            raise Refused(str(error), "Start the server, listening on that address, and check the port.") from None
        except HivemindError as error:
            for capability, words in _LACKS.items():
                if re.search(words, str(error)):
                    raise Unsupported(str(error), capability) from None
            raise
