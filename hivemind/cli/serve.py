"""`hm --serve`: run the gateway until Ctrl-C."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress

from hivemind.address import Address
from hivemind.cli.output.screen import duration, say
from hivemind.cli.output.view import emit
from hivemind.errors import HivemindError, UsageError
from hivemind.fleet import Fleet
from hivemind.gateway import Gateway
from hivemind.gateway.activity import Visit

DEFAULT = Address("127.0.0.1", 11435)


def serve(fleet: Fleet, where: str, as_json: bool) -> int:
    address, token = listening_address(where), os.environ.get("HIVEMIND_TOKEN", "").strip()
    if not re.fullmatch(r"[ -~]*", token):
        raise UsageError("HIVEMIND_TOKEN has to fit in an HTTP header. Use ASCII letters, digits and punctuation.")
    try:
        gateway = Gateway(fleet, address, token, _log)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise HivemindError(f"Cannot listen on {address}: {reason}. Give --serve another [HOST:]PORT.") from None
    with gateway:
        url = f"http://{gateway.address}"
        if as_json:
            emit("listening", url=url)
        say(f"The fleet is at {url}, which is also its status page. Ctrl-C stops it.")
        say(f"OpenAI clients take {url}/v1. Models: auto, quick, interactive, quality, or any by name.", "dim")
        gateway.serve_forever()
    return 0


def listening_address(text: str) -> Address:
    """Unlike a machine's address, this may be 0.0.0.0 or [::], for every interface, and port 0, for any free one."""
    if not text:
        return DEFAULT
    parts = re.fullmatch(r"(?:(?:([\w.-]*)|\[([\w:.%]+)\]):)?([0-9]{1,5})", text)
    if not parts or int(parts[3]) > 65535:
        raise UsageError(f'--serve takes PORT or HOST:PORT, such as 11435 or 0.0.0.0:11435, not "{text[:40]}".')
    return Address((parts[1] or parts[2] or DEFAULT.host).lower(), int(parts[3]))


def _log(visit: Visit) -> None:
    """Only for someone who is watching: a pipe that nobody reads would fill, and stop the gateway."""
    if sys.stderr.isatty():
        path = " > ".join(f"{routed.model} on {routed.machine}" for routed in visit.routes)
        facts = (f"{visit.dialect} {visit.asked!r}", path, visit.state, duration(visit.seconds))
        with suppress(OSError):
            say(", ".join(filter(None, facts)), "dim" if visit.status == 200 else "yellow")
