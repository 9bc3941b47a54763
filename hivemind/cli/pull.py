"""Having a machine fetch a model from Ollama's library. Ollama itself resumes and verifies the download."""

from __future__ import annotations

import re
import threading
import time
from typing import Iterator

from hivemind.backends.http import field
from hivemind.backends.ollama import Ollama
from hivemind.cancel import Cancel
from hivemind.cli.output.progress import Progress
from hivemind.errors import Cancelled, Crashed, HivemindError, UnknownModel, Unreachable
from hivemind.request import Json

# How long a pull may go without news. A network that drops packets gives no error, so the first wait is short.
MANIFEST_SECONDS = 10.0
DOWNLOAD_SECONDS = 120.0
VERIFY_SECONDS = 1800.0

_NETWORK_WORDS = (
    r'dial tcp|proxyconnect|(Get|Head) "|max retries|tls:|pull model manifest: (403|407|5\d\d|invalid char)'
)


class LibraryUnreachable(HivemindError):
    """The machine is up, but cannot download from Ollama's library."""


def pull(ollama: Ollama, model: str, progress: Progress, label: str) -> None:
    layers: dict[str, tuple[int, int]] = {}
    status = ""
    try:
        for frame in _while_it_advances(ollama, model):
            status = field(frame, "status", "")
            if field(frame, "digest", ""):
                layers[frame["digest"]] = field(frame, "completed", 0), field(frame, "total", 0)
            done, total = (sum(layer[side] for layer in layers.values()) for side in (0, 1))
            progress.update(label, done, total, "" if "digest" in frame else status)
    except HivemindError as error:
        raise _explained(error, model) from None
    finally:
        progress.remove(label)
    if status != "success":
        raise HivemindError(f"The pull of {model} broke off. Run this again to go on from there.")


def _while_it_advances(ollama: Ollama, model: str) -> Iterator[Json]:
    """The frames that hold news. Raises `Cancelled` when none has come for too long."""
    cancel, finished = Cancel(), threading.Event()
    deadline = time.monotonic() + MANIFEST_SECONDS

    def watch() -> None:
        while not finished.wait(0.1):
            if time.monotonic() > deadline:
                cancel.set()

    threading.Thread(target=watch, daemon=True).start()
    latest = None
    try:
        for frame in ollama.frames("/api/pull", {"model": model}, cancel):
            if frame != latest:
                latest, deadline = frame, time.monotonic() + _patience(frame)
                yield frame
    finally:
        finished.set()


def _patience(frame: Json) -> float:
    if "digest" in frame:
        return DOWNLOAD_SECONDS
    return MANIFEST_SECONDS if frame.get("status") == "pulling manifest" else VERIFY_SECONDS


def _explained(error: HivemindError, model: str) -> HivemindError:
    if isinstance(error, (Crashed, Unreachable)):
        return HivemindError(f"The pull of {model} broke off: {error}. Run this again to go on from there.")
    if isinstance(error, Cancelled):
        return LibraryUnreachable("Ollama's model library does not answer.")
    if re.search(_NETWORK_WORDS, str(error)):
        return LibraryUnreachable(f"Ollama's model library cannot be reached ({error}).")
    if re.search("file does not exist|invalid model name", str(error)):
        return UnknownModel(f"Ollama's library has no model {model}. Look it up at https://ollama.com/library.")
    return HivemindError(f"Cannot pull {model}: {error}")
