"""The limit on open files and sockets, which starts at 256 on macOS."""

from __future__ import annotations

import sys
from contextlib import suppress


def allow_descriptors(count: int) -> None:
    """Raise this process's limit to the count, or as near as the system lets it."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft != resource.RLIM_INFINITY and soft < count:
            with suppress(OSError, ValueError):
                most = count if hard == resource.RLIM_INFINITY else min(count, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
