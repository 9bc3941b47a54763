"""One machine: HTTP, and the protocols that model servers speak."""

from __future__ import annotations

from hivemind.backends.base import Backend
from hivemind.backends.ollama import Ollama
from hivemind.config import Machine


def connect(machine: Machine) -> Backend:
    if machine.api == "openai":
        from hivemind.backends.openai import OpenAICompatible

        return OpenAICompatible(machine)
    return Ollama(machine)
