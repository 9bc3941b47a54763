"""Stopping work that is blocked in another thread."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Callable, Iterator

from hivemind.errors import Cancelled


class Cancel:
    """A one-way switch. Blocking work says how it can be woken, and any thread can throw the switch."""

    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.RLock()
        self._wakers: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self.is_set = True
            for wake in list(self._wakers):
                wake()

    def check(self) -> None:
        if self.is_set:
            raise Cancelled("Stopped.")

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Call `wake`, which must not block, if the switch is thrown during the block. Raises if it already is."""
        with self._lock:
            self.check()
            self._wakers.append(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)
