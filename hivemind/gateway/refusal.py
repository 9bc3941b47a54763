"""Every failure as an HTTP status, which each dialect then puts in its own words."""

from __future__ import annotations

from typing import Mapping

from hivemind.errors import BadOutput, BadRequest, Cancelled, HivemindError, TooLong, UnknownModel, UsageError

HUNG_UP = 499  # never sent, but counted, as nginx does

# The first that fits. Clients retry a 5xx and not a 4xx, and some shorten the conversation on the code for TooLong.
_STATUSES = (
    (UnknownModel, 404, "model_not_found"),
    (TooLong, 400, "context_length_exceeded"),
    ((UsageError, BadRequest), 400, None),
    (BadOutput, 502, "bad_model_output"),
    ((Cancelled, ConnectionError), HUNG_UP, None),
    (HivemindError, 503, None),
)


class Refusal(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, headers: Mapping[str, str] = {}) -> None:
        super().__init__(message)
        self.status, self.message, self.code, self.headers = status, message, code, headers


def as_refusal(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RecursionError):
        return Refusal(400, "The body is nested too deeply.")
    for kind, status, code in _STATUSES:
        if isinstance(error, kind):
            return Refusal(status, str(error), code)
    return Refusal(500, "The gateway met a bug in itself. Its terminal has the details.")
