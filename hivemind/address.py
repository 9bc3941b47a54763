"""Where a model server listens, from any of the ways that people write it."""

from __future__ import annotations

import os
from typing import NamedTuple
from urllib.parse import urlsplit

from hivemind.errors import UsageError

OLLAMA_PORT = 11434

# A server is told to listen on these; a client reaches it on loopback.
_BIND_ADDRESSES = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Address(NamedTuple):
    host: str
    port: int = OLLAMA_PORT
    tls: bool = False
    path: str = ""  # the prefix under which a reverse proxy serves it

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https://' if self.tls else ''}{host}:{self.port}{self.path}"

    @property
    def is_loopback(self) -> bool:
        numbers = self.host.split(".")
        is_127 = len(numbers) == 4 and numbers[0] == "127" and all(map(str.isdecimal, numbers))
        return is_127 or self.host in ("localhost", "::1")


def parse_address(text: str, port: int | None = None, http_port: int = OLLAMA_PORT) -> Address:
    """Read a name, an IPv4 or IPv6 address, `host:port` or a URL. Raises ValueError with the reason."""
    scheme, _, rest = text.strip().strip("\"'").strip().rpartition("://")
    default_port = {"": OLLAMA_PORT, "http": http_port, "https": 443}.get(scheme.lower())
    if default_port is None:
        raise ValueError(f"{scheme}:// is neither http:// nor https://")
    place, slash, path = rest.partition("/")
    if place.count(":") > 1 and "[" not in place and "@" not in place:
        place = f"[{place}]"
    url = urlsplit(f"//{place}{slash}{path}")
    host = url.hostname or ""
    if "@" in url.netloc:
        raise ValueError("it holds a user name; put a key in the variable that api_key_env names")
    is_plain = all(it.isalnum() or it in "_.:%-" for it in host) and all("!" <= it <= "~" for it in url.path)
    if not is_plain or url.query or url.fragment:
        raise ValueError("it holds a character that no address has")
    if url.port == 0:
        raise ValueError("no server listens on port 0")
    if port and url.port and port != url.port:
        raise ValueError(f'it says port {url.port}, but "port" says {port}')
    host = _BIND_ADDRESSES.get(host, host)
    return Address(host, url.port or port or default_port, scheme.lower() == "https", url.path.rstrip("/"))


def local_address() -> Address:
    """The Ollama that `$OLLAMA_HOST` names, read as Ollama reads it: there, http:// implies port 80."""
    text = os.environ.get("OLLAMA_HOST", "")
    try:
        return parse_address(text, http_port=80)
    except ValueError as error:
        raise UsageError(f"OLLAMA_HOST is {text!r}, which is not an address: {error}.") from None
