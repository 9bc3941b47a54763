"""What the fleet needs from a machine, whichever protocol it speaks."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Protocol, Sequence, Union

from hivemind.cancel import Cancel
from hivemind.events import Reply, Text, Thinking
from hivemind.request import Json, Request

# An empty `Text` is a sign of life: the model wrote a token that the server holds back.
Piece = Union[Text, Thinking, Reply]

MOST_ANSWER_CHARACTERS = 16 << 20


class Installed(NamedTuple):
    name: str  # as the server spells it
    digest: str = ""
    size: int = 0  # in bytes
    billions: float = 0  # of parameters


class Inventory(NamedTuple):
    """Both are keyed by `model_key`. Models that run in a cloud are left out."""

    models: Mapping[str, Installed]
    loaded: Mapping[str, int]  # the context it is loaded with; 0 if the server does not say
    version: str = ""


class Traits(NamedTuple):
    capabilities: Sequence[str]  # Ollama's words: completion, tools, thinking, vision, embedding
    context: int  # the most that it can be given


class Backend(Protocol):
    """Every method raises the errors that `faults` makes. A `context` of 0 is the server's default."""

    def inventory(self) -> Inventory:
        """Returns soon if the server is alive, however busy."""

    def traits(self, model: str) -> Traits: ...

    def chat(
        self, model: str, request: Request, context: int, capabilities: Sequence[str], cancel: Cancel
    ) -> Iterator[Piece]:
        """Stream an answer, using only these capabilities. The last piece is the `Reply`."""

    def continues(self, model: str, request: Request, context: int, cancel: Cancel) -> bool:
        """Whether the model is known to go on with the request's last message, which is its own."""

    def embed(self, model: str, body: Json, cancel: Cancel) -> Json:
        """The body and the result have the shape of Ollama's /api/embed."""
