"""A small model to try Hivemind with, imported from Hugging Face for those who cannot reach Ollama's library."""

from __future__ import annotations

import http.client
import json
import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import Callable, Iterator

from hivemind.backends.faults import from_error_body
from hivemind.backends.http import USER_AGENT, field
from hivemind.backends.ollama import Ollama
from hivemind.cli.output.progress import Progress
from hivemind.cli.setup.download import DownloadFailed, RemoteFile, checksum, download, pieces, read_page
from hivemind.config import model_key
from hivemind.errors import HivemindError, UsageError
from hivemind.request import Json

MODELS = tuple(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))
FILES = (
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)

# Ollama grants the `tools` capability because this template reads .Tools, and takes the text after `if .ToolCalls`
# as the tag that opens a call. Calls are shown without spaces, which the smallest model copies far more surely.
_TEMPLATE = Path(__file__).with_name("smollm2.gotmpl")

# Ollama's default repeat penalty of 1.1 works against copying the shape of an earlier call.
_PARAMETERS = {"stop": ["<|im_end|>", "<|im_start|>"], "repeat_penalty": 1}

_UPLOAD_SILENCE_SECONDS = 300


def trial_model(name: str) -> str | None:
    """The trial model that has this name, spelled as its makers do."""
    for model in MODELS:
        if model_key(model) == model_key(name):
            return model
    if name.lower().startswith("huggingfacetb/"):
        raise UsageError(f"Set-up cannot import {name}. Choose from: {', '.join(MODELS)}.")
    return None


def import_model(ollama: Ollama, model: str, folder: Path, progress: Progress) -> None:
    """Through Ollama's API, so that it works as well for a server in a container or under another account."""
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    files = _list_files(hub, model)
    progress.say(f"Importing {model} from {hub} ({sum(file.size for file in files.values()) / 1e9:.1f} GB).")
    folder /= model.rpartition("/")[2]
    digests = {name: _hand_over(ollama, file, folder / name, progress) for name, file in files.items()}
    template = _TEMPLATE.read_text(encoding="utf-8").rstrip("\n")
    body = {"model": model, "files": digests, "template": template, "parameters": _PARAMETERS, "quantize": "q8_0"}
    status = ""
    for frame in ollama.frames("/api/create", body):
        status = field(frame, "status", "")
        progress.update(model, field(frame, "completed", 0), field(frame, "total", 0), status)
    progress.remove(model)
    if status != "success":
        raise HivemindError(f"Ollama stopped before it had imported {model}. Run this again.")
    shutil.rmtree(folder)


def _list_files(hub: str, model: str) -> dict[str, RemoteFile]:
    page = read_page(f"{hub}/api/models/{model}/tree/main")
    try:
        listing = {entry["path"]: entry for entry in json.loads(page)}
        return {name: _remote_file(f"{hub}/{model}/resolve/main/{name}", listing[name]) for name in FILES}
    except (ValueError, KeyError, TypeError):
        raise DownloadFailed(f"{hub} does not list the files of {model}. Is a sign-in page in the way?") from None


def _remote_file(url: str, entry: Json) -> RemoteFile:
    """The hub lists a SHA-256 for a large file, and git's own hash for the others."""
    size = int(entry["size"])
    if "lfs" in entry:
        return RemoteFile(url, size, "sha256", entry["lfs"]["oid"])
    return RemoteFile(url, size, "sha1", entry["oid"], b"blob %d\0" % size)


def _hand_over(ollama: Ollama, file: RemoteFile, path: Path, progress: Progress) -> str:
    """Download a file, and give it to Ollama. Returns the name that Ollama knows it by."""
    download(file, path, lambda done: progress.update(path.name, done, file.size, "downloading"))
    digest = "sha256:" + (file.checksum if file.algorithm == "sha256" else checksum(path, "sha256"))
    content = _counted(path, lambda done: progress.update(path.name, done, file.size, "copying to Ollama"))
    # Ollama hangs up on the upload of a file that it has, so it is asked first.
    if _blob_request(ollama, "HEAD", digest)[0] != 200:
        status, body = _blob_request(ollama, "POST", digest, content, file.size)
        if status not in (200, 201):
            raise HivemindError(f"Ollama did not take {path.name}: {from_error_body(status, body)}")
    progress.remove(path.name)
    return digest


def _blob_request(
    ollama: Ollama, method: str, digest: str, content: Iterator[bytes] | None = None, size: int = 0
) -> tuple[int, bytes]:
    address, headers = ollama.server.machine.address, {"User-Agent": USER_AGENT, "Content-Length": str(size)}
    connect = http.client.HTTPSConnection if address.tls else http.client.HTTPConnection
    try:
        with closing(connect(address.host, address.port, timeout=_UPLOAD_SILENCE_SECONDS)) as connection:
            connection.request(method, f"{address.path}/api/blobs/{digest}", content, headers)
            response = connection.getresponse()
            return response.status, response.read(1 << 16)
    except (OSError, http.client.HTTPException) as error:
        raise HivemindError(f"Ollama broke off the import ({error}). Is its disk full? Run this again.") from None


def _counted(path: Path, report: Callable[[int], None]) -> Iterator[bytes]:
    done = 0
    for piece in pieces(path):
        yield piece
        done += len(piece)
        report(done)
