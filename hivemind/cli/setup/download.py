"""Fetching from the internet. Unlike a prompt, a download follows redirects and takes the user's proxy."""

from __future__ import annotations

import hashlib
import http.client
import shutil
import socket
import ssl
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator, NamedTuple
from urllib.parse import urlsplit

from hivemind.backends.http import USER_AGENT
from hivemind.errors import HivemindError

SILENCE_SECONDS = 60
MAX_PAGE_BYTES = 4 << 20
PIECE_BYTES = 1 << 20

_FRUITLESS_TRIES = 3
_BROKEN_LINE = (ConnectionError, TimeoutError, socket.timeout, ssl.SSLError, http.client.HTTPException)


class DownloadFailed(HivemindError):
    """Running set-up again may work."""


class _Interrupted(DownloadFailed):
    """The server was reached, so it is worth another try at once."""


class RemoteFile(NamedTuple):
    url: str
    size: int
    algorithm: str
    checksum: str
    preamble: bytes = b""  # hashed ahead of the content, as git does


def read_page(url: str) -> bytes:
    """The whole of something small."""
    with _opened(url) as response:
        data = response.read(MAX_PAGE_BYTES)
        if response.length or response.read(1):
            raise DownloadFailed(f"{url} did not arrive whole. Run this again.")
        return data


def download(file: RemoteFile, path: Path, report: Callable[[int], None]) -> None:
    """Leave a verified copy at `path`, going on from what is there. `report` is told how many bytes have come."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    for _ in range(2):  # the start that was there may be of another version, or damaged
        _complete(file, path, report)
        if checksum(path, file.algorithm, file.preamble) == file.checksum:
            return
        path.write_bytes(b"")
    raise DownloadFailed(f"{file.url} does not match its checksum, so it was thrown away. Try again later.")


def checksum(path: Path, algorithm: str, preamble: bytes = b"") -> str:
    digest = hashlib.new(algorithm, preamble)
    for piece in pieces(path):
        digest.update(piece)
    return digest.hexdigest()


def pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(PIECE_BYTES), b"")


def _complete(file: RemoteFile, path: Path, report: Callable[[int], None]) -> None:
    furthest, tries = path.stat().st_size, 0
    if shutil.disk_usage(path.parent).free < file.size - furthest:
        raise DownloadFailed(f"{path.parent} has no room for {file.size / 1e9:.1f} GB. Free some, and run this again.")
    while path.stat().st_size < file.size:
        try:
            _extend(file, path, report)
        except _Interrupted:
            tries = 0 if path.stat().st_size > furthest else tries + 1
            furthest = max(furthest, path.stat().st_size)
            if tries == _FRUITLESS_TRIES:
                raise


def _extend(file: RemoteFile, path: Path, report: Callable[[int], None]) -> None:
    have = path.stat().st_size
    with _opened(file.url, have) as response, path.open("ab" if response.status == 206 else "wb") as output:
        while output.tell() < file.size:
            piece = response.read1(min(PIECE_BYTES, file.size - output.tell()))
            if not piece:
                raise http.client.IncompleteRead(b"")
            output.write(piece)
            report(output.tell())


@contextmanager
def _opened(url: str, start: int = 0) -> Iterator[http.client.HTTPResponse]:
    headers = {"User-Agent": USER_AGENT, **({"Range": f"bytes={start}-"} if start else {})}
    try:
        request = urllib.request.Request(url, headers=headers)
        with urllib.request.build_opener().open(request, timeout=SILENCE_SECONDS) as response:
            if url.startswith("https:") and not response.url.startswith("https:"):
                raise DownloadFailed(f"{url} redirects to an address without encryption, so it was not used.")
            yield response
    except urllib.error.HTTPError as error:
        error.close()
        raise DownloadFailed(f"{url} answers HTTP {error.code}. Try again later.") from None
    except urllib.error.URLError as error:
        cure = "Check the network, or set HTTPS_PROXY, and run this again."
        raise DownloadFailed(f"Cannot reach {urlsplit(url).hostname}: {error.reason}. {cure}") from None
    except ValueError as error:
        raise DownloadFailed(f"Cannot fetch {url}: {error}.") from None
    except _BROKEN_LINE:
        raise _Interrupted(f"The download of {url} broke off. Run this again to go on from there.") from None
