"""What an OpenAI-compatible server has. The standard list gives names only, so each engine is asked in its own way."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple, Sequence
from urllib.parse import quote

from hivemind.backends.base import Installed, Traits
from hivemind.backends.faults import not_a_model_server
from hivemind.backends.http import CONNECT_SECONDS, Server, field
from hivemind.config import is_cloud_model
from hivemind.errors import HivemindError
from hivemind.request import Json

LLAMA_CPP, VLLM, LM_STUDIO = "llama.cpp", "vLLM", "LM Studio"
_ENGINE_BY_OWNER = {"llamacpp": LLAMA_CPP, "vllm": VLLM, "organization_owner": LM_STUDIO}

# Where neither the server nor `num_ctx` gives the context. Too high a guess could have a prompt cut in silence.
_UNKNOWN_CONTEXT = 8192
_LM_STUDIO_LOADS_WITH = 4096


class Served(NamedTuple):
    """One model. Where the server does not tell what it can do, it is tried, and the server may refuse."""

    name: str
    context: int = 0
    is_loaded: bool = True
    capabilities: Sequence[str] = ("completion", "tools", "vision", "embedding")
    size: int = 0
    parameters: int = 0

    @property
    def traits(self) -> Traits:
        return Traits(self.capabilities, self.context)

    @property
    def installed(self) -> Installed:
        """Traits are remembered by digest, and here they change whenever the server is started with other flags."""
        in_name = re.search(r"(?<![\d.])(\d{1,4}(?:\.\d+)?)b\b", self.name.replace("_", "-"), re.I)
        billions = self.parameters / 1e9 or (float(in_name[1]) if in_name else 0)
        return Installed(self.name, f"{self.context} {' '.join(self.capabilities)}", self.size, billions)


def list_models(server: Server) -> tuple[str, list[Served]]:
    """The engine's name, or "" if it is not known, and its models."""
    listing = server.json("/v1/models", timeout=CONNECT_SECONDS)
    if "data" not in listing:
        raise not_a_model_server("it lists no models")
    entries = [it for it in field(listing, "data", []) if field(it, "id", "") and not is_cloud_model(it["id"])]
    engine = _ENGINE_BY_OWNER.get(field(entries[0], "owned_by", ""), "") if entries else ""
    if engine == LLAMA_CPP:
        models = [_from_llama_cpp(server, entry) for entry in entries]
    elif engine == LM_STUDIO:
        details = {field(it, "id", ""): it for it in field(_if_offered(server, "/api/v0/models"), "data", [])}
        models = [_from_lm_studio(it["id"], details.get(it["id"]), server.machine.num_ctx) for it in entries]
    else:
        models = [Served(entry["id"], count(entry, "max_model_len")) for entry in entries]
    return engine, [_completed(model, server.machine.num_ctx) for model in models]


def _from_llama_cpp(server: Server, entry: Json) -> Served:
    """A server that routes between models gives each a status, and would load one that it was asked about."""
    name, meta = entry["id"], entry.get("meta")
    if field(entry.get("status"), "value", "loaded") != "loaded":
        return Served(name, is_loaded=False)
    props = _if_offered(server, f"/props?model={quote(name, safe='', errors='replace')}&autoload=false")
    has = {
        "completion": True,
        # It accepts tools for a template that has no place for them, and the model never sees them.
        "tools": field(props.get("chat_template_caps"), "supports_tools", True),
        "vision": field(props.get("modalities"), "vision", False),
        "embedding": True,
    }
    context = count(props.get("default_generation_settings"), "n_ctx") or count(meta, "n_ctx")
    capabilities = [word for word in has if has[word]]
    is_loaded = not props.get("is_sleeping")
    return Served(name, context, is_loaded, capabilities, count(meta, "size"), count(meta, "n_params"))


def _from_lm_studio(name: str, details: Json | None, pinned: int) -> Served:
    if details is None:
        return Served(name)
    kind = details.get("type")
    has = {
        "completion": kind != "embeddings",
        "tools": "tool_use" in field(details, "capabilities", []),
        "vision": kind == "vlm",
        "embedding": kind == "embeddings",
    }
    on_demand = min(pinned or _LM_STUDIO_LOADS_WITH, count(details, "max_context_length"))
    context = count(details, "loaded_context_length") or on_demand
    return Served(name, context, details.get("state") == "loaded", [word for word in has if has[word]])


def _completed(model: Served, pinned: int) -> Served:
    context = min(filter(None, (model.context, pinned)), default=_UNKNOWN_CONTEXT)
    # Only its name shows that such a model must not be picked for a route.
    only_embeds = "embedding" in model.capabilities and "embed" in model.name.lower()
    return model._replace(context=context, capabilities=["embedding"] if only_embeds else model.capabilities)


def _if_offered(server: Server, path: str) -> Json:
    """A proxy in front of the engine may pass on /v1 alone."""
    with suppress(HivemindError):
        return server.json(path, timeout=CONNECT_SECONDS)
    return {}


def count(source: object, key: str) -> int:
    """A server's figure, or 0 if it gives none that is believable."""
    number: int = field(source, key, 0)
    return number if 0 < number < 10**15 else 0
