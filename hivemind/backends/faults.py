"""Whose fault a failure is: the machine's, the model's or the request's. That decides what is tried next."""

from __future__ import annotations

import http.client
import json
import re
import socket
from typing import Any

from hivemind.address import Address
from hivemind.errors import (
    BadOutput,
    BadRequest,
    Crashed,
    HivemindError,
    MachineError,
    OutOfMemory,
    Refused,
    TooLong,
    Unreachable,
    Unsupported,
)

# Ollama's status codes say little: a bad request can be a 500, and any error after the first token is a 200.
_KIND_BY_WORDS = (
    (r"context (length|size|window)|maximum model length", TooLong),
    (r"more system memory|out of memory|(failed|unable) to allocate|cudaMalloc failed", OutOfMemory),
    (r"must be of type|invalid JSON schema|invalid format", BadRequest),
    (r"image: unknown format|failed to load image|only supports one image", BadRequest),
    (r"unexpectedly stopped|encountered while running the model", Crashed),
    (r"does not support (chat|generate)|not found", MachineError),
)


def from_error(error: Any, status: int = 200) -> HivemindError:
    """`error` is the value of the `error` key: text from Ollama, an object with a message from the others."""
    text = str(error.get("message", error) if isinstance(error, dict) else error)
    brief = " ".join(text.split())[:300]
    if re.search(r"error parsing tool call|XML syntax error|failed to parse (tool|input)", text, re.I):
        raw = re.search(r"raw='(.*)', err=", text, re.S)
        return BadOutput(f"The model wrote a tool call that the server could not read: {brief}", raw[1] if raw else "")
    missing = re.search(r"does not support (tools|thinking)|(logprobs) (?:is|are) not supported", text)
    if missing:
        return Unsupported(brief, missing[1] or missing[2])
    for words, kind in _KIND_BY_WORDS:
        if re.search(words, text, re.I):
            return kind(brief)
    return BadRequest(brief) if status in (400, 422) else MachineError(brief)


def from_error_body(status: int, body: bytes) -> HivemindError:
    if 300 <= status < 400:
        return Unreachable(f"it redirects (HTTP {status})", "Redirects are not followed: give the final address.")
    if status == 401:
        return Unreachable("it wants an API key (HTTP 401)", "Name the variable that holds it in api_key_env.")
    try:
        document = json.loads(body)
        return from_error(document.get("error") or document["message"], status)
    except (ValueError, KeyError, AttributeError, RecursionError):
        if status == 403:
            cure = "An Ollama that listens on loopback refuses other names: set OLLAMA_HOST=0.0.0.0 there."
            return Unreachable("it refuses the request (HTTP 403)", cure)
        return not_a_model_server(f"it answers HTTP {status}")


def not_a_model_server(sign: str) -> Unreachable:
    return Unreachable(f"not a model server: {sign}", 'Check the port, and "api" if it is not Ollama.')


def from_socket_error(error: Exception, address: Address, connected: bool) -> MachineError:
    if isinstance(error, (socket.gaierror, UnicodeError)):
        return Unreachable(f"the name {address.host} does not resolve", "Check the spelling, or use its IP address.")
    if isinstance(error, socket.timeout):
        return silent()
    if isinstance(error, ConnectionRefusedError):
        listen = (
            "" if address.is_loopback else " there with OLLAMA_HOST=0.0.0.0, since by default it serves only itself"
        )
        return Refused(f"nothing listens at {address}", f"Start Ollama{listen}.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        reason = getattr(error, "verify_message", error)
        return Unreachable(f"its certificate is not trusted: {reason}", "If it is your own, name it in $SSL_CERT_FILE.")
    if not connected:
        return Unreachable(f"cannot connect: {error}", "Check that it is on, and on this network.")
    if isinstance(error, (OSError, http.client.IncompleteRead)):
        return Crashed("the connection broke")
    return not_a_model_server("it does not speak HTTP")


def silent() -> Unreachable:
    return Unreachable("no answer", "It may be asleep or off the network, or a firewall may block the port.")
