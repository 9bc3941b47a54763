"""The failures that a user can act on. Anything else is a bug, and is left to propagate."""

from __future__ import annotations

from typing import Iterable


class HivemindError(Exception):
    """The work failed or is incomplete. The message names the cause and the next step."""

    exit_status = 1


class UsageError(HivemindError):
    """The arguments, the input or the config are wrong."""

    exit_status = 2


class Cancelled(HivemindError):
    """Whoever asked for the work no longer wants it."""

    exit_status = 130


class UnknownModel(UsageError):
    """No machine that is up has the model that was asked for by name."""


class BadRequest(HivemindError):
    """The request itself is at fault, so no other machine would do better."""


class BadOutput(HivemindError):
    """The machine is fine, but its model looped or wrote a tool call that the server could not parse."""

    def __init__(self, message: str, raw: str = "") -> None:
        super().__init__(message)
        self.raw = raw  # what the model wrote, where the server tells


class TooLong(HivemindError):
    """The prompt does not fit the context."""

    def __init__(self, message: str, context: int = 0) -> None:
        super().__init__(message)
        self.context = context  # the largest one on offer, in tokens


class MachineError(HivemindError):
    """This machine cannot serve the request now. Another might."""


class Unreachable(MachineError):
    """Nothing answers at the address, or what answers is not a model server."""

    def __init__(self, message: str, cure: str = "") -> None:
        super().__init__(message)
        self.cure = cure


class Refused(Unreachable):
    """The computer is there, but no server is running on it."""


class Crashed(MachineError):
    """The answer broke off. Ollama restarts a crashed model, so a second try may work."""


class OutOfMemory(MachineError):
    """The model does not fit the machine with this context. A smaller one might."""


class Unsupported(MachineError):
    """The model lacks a capability that the request used."""

    def __init__(self, message: str, capability: str) -> None:
        super().__init__(message)
        self.capability = capability


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error: the near miss, or else all the choices."""
    from difflib import get_close_matches

    options = sorted(set(choices))
    for match in get_close_matches(word.lower(), options, n=1):
        return f' Did you mean "{match}"?'
    return f" Choose from: {', '.join(options)}." if options else ""
