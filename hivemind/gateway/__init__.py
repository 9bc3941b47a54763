"""The fleet behind one HTTP address, in the dialects of OpenAI, Anthropic and Ollama.

A request passes `server` (HTTP), `guard` (who may ask), `endpoints` (the table of paths), a module of `dialects`
(translation) and `service` (the fleet). `activity` keeps what the status page and the metrics show.
"""

from hivemind.gateway.server import Gateway

__all__ = ["Gateway"]
