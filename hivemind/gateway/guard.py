"""Who may use the gateway. Any web page can make a browser call loopback, so being local is not enough."""

from __future__ import annotations

import hmac
import re
from base64 import b64decode
from contextlib import suppress
from email.message import Message
from typing import Iterator

from hivemind.backends.http import USER_AGENT
from hivemind.gateway.refusal import Refusal

# Names that no site can own. A site that points its own name at this computer is told apart by that name.
_THIS_COMPUTER = re.compile(
    r"(([\w-]+\.)*localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1\]|host\.(docker|containers)\.internal)(:\d+)?"
)
_ASK_BROWSER = {"WWW-Authenticate": 'Basic realm="Hivemind"'}


def admit(headers: Message, token: str) -> None:
    """Raises `Refusal`. With a token the gateway may go by any name, since no other site's page has the token."""
    host = _header(headers, "Host").lower()
    if _header(headers, "User-Agent") == USER_AGENT:
        raise Refusal(508, "that is a Hivemind gateway, which cannot be a machine of a fleet")
    if not token and not _THIS_COMPUTER.fullmatch(host):
        raise Refusal(403, "The Host header does not name this computer. To use another name, set HIVEMIND_TOKEN.")
    if _is_from_another_site(headers, host):
        raise Refusal(403, "Requests from another site's web page are refused.")
    if token and not any(hmac.compare_digest(offer, token.encode()) for offer in _credentials(headers)):
        raise Refusal(401, "Send the gateway's HIVEMIND_TOKEN as the API key.", "invalid_api_key", _ASK_BROWSER)


def _is_from_another_site(headers: Message, host: str) -> bool:
    if "Origin" in headers:
        return _header(headers, "Origin").lower() not in (f"http://{host}", f"https://{host}")
    # An image or a script is fetched with no Origin. Following a link to the status page is harmless.
    is_foreign = _header(headers, "Sec-Fetch-Site") in ("cross-site", "same-site")
    return is_foreign and _header(headers, "Sec-Fetch-Dest") != "document"


def _credentials(headers: Message) -> Iterator[bytes]:
    yield _header(headers, "X-Api-Key").encode(errors="replace")
    scheme, _, value = _header(headers, "Authorization").partition(" ")
    if scheme.lower() == "bearer":
        yield value.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield b64decode(value).partition(b":")[2]


def _header(headers: Message, name: str) -> str:
    return str(headers.get(name, "")).strip()
