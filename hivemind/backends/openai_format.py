"""OpenAI's chat format, as far as both sides of Hivemind need it: the gateway speaks it, and so do some machines."""

from __future__ import annotations

import json

from hivemind.request import Json, ToolCall, compact

# Ollama's name for an option, then OpenAI's. The last three are extensions that the local engines share.
OPTIONS = {
    "num_predict": "max_tokens",
    "temperature": "temperature",
    "top_p": "top_p",
    "seed": "seed",
    "stop": "stop",
    "frequency_penalty": "frequency_penalty",
    "presence_penalty": "presence_penalty",
    "top_k": "top_k",
    "min_p": "min_p",
    "repeat_penalty": "repeat_penalty",
}

# No standard names the field for a model's reasoning: llama.cpp has the first, vLLM and LM Studio either.
REASONING = ("reasoning_content", "reasoning")

END_OF_STREAM = "[DONE]"


def write_call(call: ToolCall, call_id: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": compact(call.arguments)}}


def read_arguments(text: str) -> Json | None:
    """A call's arguments travel as JSON inside a string. None if that is not an object."""
    try:
        arguments = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
