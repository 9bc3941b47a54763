"""The format of a saved session. A file may be damaged, or planted by the author of a cloned project."""

from __future__ import annotations

import json
import math
import stat
from pathlib import Path
from typing import NamedTuple, Sequence

from hivemind.agent.history import ORIGIN, ORIGINS, healed, is_prompt
from hivemind.request import ROUTES, Message
from hivemind.shape import check
from hivemind.storage import decode

VERSION = 1
MAX_BYTES = 256 << 20

# There is no place in it for a system prompt, a host, or anything that was approved.
_SHAPE = {
    "version": int,
    "route?": ROUTES,
    "model?": str,
    "messages": [
        {
            "role": ("user", "assistant", "tool"),
            "content": str,
            "images?": [str],
            "tool_calls?": [{"function": {"name": str, "arguments": dict}}],
            "tool_name?": str,
            f"{ORIGIN}?": ORIGINS,
        }
    ],
}


class Saved(NamedTuple):
    path: Path
    time: float  # of the last save, in seconds since the epoch
    messages: Sequence[Message]
    route: str | None
    model: str | None

    @property
    def title(self) -> str:
        """The start of the first prompt."""
        first: str = next((message["content"] for message in self.messages if is_prompt(message)), "")
        return first.strip().partition("\n")[0][:70]


def read_session(path: Path) -> Saved:
    """Raises `ValueError` with the reason if the file is no session, and `OSError` if it cannot be read."""
    status = path.lstat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a plain file")
    if status.st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(decode(path.read_bytes()), parse_constant=str, parse_float=_finite)
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("it is damaged") from None
    if isinstance(document, dict) and document.get("version", VERSION) != VERSION:
        raise ValueError("it is from another version of Hivemind")
    check(document, _SHAPE)
    return Saved(path, status.st_mtime, healed(document["messages"]), document.get("route"), document.get("model"))


def _finite(number: str) -> float | str:
    """1e999 would be sent on as `Infinity`, which is not JSON."""
    return float(number) if math.isfinite(float(number)) else number


def encode_message(message: Message) -> bytes:
    return json.dumps(message).encode()


def encode_session(route: str | None, model: str | None, messages: Sequence[bytes]) -> bytes:
    """A message a line, each encoded only once however often the session is saved."""
    head = {key: value for key, value in {"version": VERSION, "route": route, "model": model}.items() if value}
    return b'%s, "messages": [\n%s\n]}\n' % (json.dumps(head)[:-1].encode(), b",\n".join(messages))
