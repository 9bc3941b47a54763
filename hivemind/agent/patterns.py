"""Regular expressions that are compiled when first used: those for reading a reply must not delay the request."""

from __future__ import annotations

import re
from typing import Any, Pattern, cast


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def regex(source: str, flags: int = 0) -> Pattern[str]:
    """Has a compiled pattern's methods, but cannot be passed to the functions of `re`."""
    return cast("Pattern[str]", _Deferred(source, flags))
