"""What all of a user's `hm` processes know together, in one small file and with no daemon.

The file is a cache. If it is deleted, damaged or cannot be written, a run goes on with what it learns itself.
It is also the lock: one byte far past its end guards the contents, and each process holds a byte of its own for as
long as it lives, which is how the leases of a killed process are told from live ones.
"""

from __future__ import annotations

import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple

from hivemind.address import Address
from hivemind.fleet.record import Record
from hivemind.storage import PRIVATE, home
from hivemind.system.locks import try_lock, unlock

_GUARD_BYTE = 1 << 30
_GUARD_WAIT_SECONDS = 1.0  # its holder may have been suspended with Ctrl-Z


class Lease(NamedTuple):
    """A request in flight."""

    id: int = 0
    owner: int = 0  # the byte that its process holds
    address: str = ""
    model: str = ""
    context: int = 0
    seconds: float = 0.0  # the work that it is expected to be
    ends: float = 0.0  # when, counting the queue before it


class State(NamedTuple):
    """Never changed in place, so it can be read outside the lock."""

    asleep: frozenset[str] = frozenset()
    records: Mapping[str, Record] = {}
    leases: tuple[Lease, ...] = ()

    def record(self, address: Address, model: str) -> Record:
        return self.records.get(_key(address, model)) or Record()

    def leases_on(self, address: Address) -> list[Lease]:
        place = str(address)
        return [lease for lease in self.leases if lease.address == place]


class Ledger:
    def __init__(self, path: Path) -> None:
        self.state = State()
        self.owner = _GUARD_BYTE + 1 + int.from_bytes(os.urandom(3), "big")
        self._path = path
        self._lock = threading.Lock()
        self._descriptor: int | None = None
        self._data = b""
        self._guard_wait = _GUARD_WAIT_SECONDS
        self._ids = count(1)

    def read(self) -> State:
        with self.editing():
            return self.state

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Bring `state` up to date, and save what the block assigns to it. No other run gets in between."""
        with self._lock, self._guarded() as descriptor:
            if descriptor is not None:
                with suppress(OSError):
                    self._load(descriptor)
            before = self.state
            yield
            if descriptor is not None and self.state is not before:
                with suppress(OSError):
                    self._save(descriptor)

    def update(self, address: Address, model: str, change: Callable[[Record], Record], release: int = 0) -> Record:
        """Change one record, and give back the lease with this id."""
        with self.editing():
            record = change(self.state.record(address, model))
            leases = tuple(lease for lease in self.state.leases if (lease.id, lease.owner) != (release, self.owner))
            self.state = self.state._replace(
                records={**self.state.records, _key(address, model): record}, leases=leases
            )
        return record

    def new_lease(self, address: Address, model: str, context: int, seconds: float, queue: float = 0) -> int:
        """Call inside `editing`. Returns the lease's id."""
        lease = Lease(next(self._ids), self.owner, str(address), model, context, seconds, time.time() + queue + seconds)
        self.state = self.state._replace(leases=(*self.state.leases, lease))
        return lease.id

    def set_asleep(self, addresses: list[Address], asleep: bool) -> None:
        with self.editing():
            known, named = self.state.asleep, set(map(str, addresses))
            now = known | named if asleep else known - named
            if now != known:
                self.state = self.state._replace(asleep=now)

    @contextmanager
    def _guarded(self) -> Iterator[int | None]:
        descriptor = self._take_guard()
        try:
            yield descriptor
        finally:
            if descriptor is not None:
                unlock(descriptor, _GUARD_BYTE)

    def _take_guard(self) -> int | None:
        with suppress(OSError):
            descriptor, deadline = self._open(), time.monotonic() + self._guard_wait
            while not try_lock(descriptor, _GUARD_BYTE):
                if time.monotonic() >= deadline:
                    self._guard_wait = 0  # waited for once, not at every step of a run
                    return None
                time.sleep(0.001)
            self._guard_wait = _GUARD_WAIT_SECONDS
            return descriptor
        return None

    def _open(self) -> int:
        if self._descriptor is not None and os.fstat(self._descriptor).st_nlink == 0:
            os.close(self._descriptor)
            self._descriptor = None
        if self._descriptor is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, PRIVATE)
            try_lock(self._descriptor, self.owner)
        return self._descriptor

    def _load(self, descriptor: int) -> None:
        os.lseek(descriptor, 0, os.SEEK_SET)
        data = os.read(descriptor, os.fstat(descriptor).st_size)
        if data != self._data:
            stored = parse_state(data)
            theirs = [lease for lease in stored.leases if lease.owner != self.owner]
            ours = [lease for lease in self.state.leases if lease.owner == self.owner]
            self._data, self.state = data, stored._replace(leases=(*theirs, *ours))
        others = {lease.owner for lease in self.state.leases} - {self.owner}
        dead = {owner for owner in others if not _is_held(descriptor, owner)}
        if dead:
            self.state = self.state._replace(leases=tuple(x for x in self.state.leases if x.owner not in dead))

    def _save(self, descriptor: int) -> None:
        state = self.state
        data = json.dumps({"asleep": sorted(state.asleep), "records": state.records, "leases": state.leases}).encode()
        os.lseek(descriptor, 0, os.SEEK_SET)
        os.write(descriptor, data.ljust(len(self._data)))  # padded, as the process may end before the next line
        os.ftruncate(descriptor, len(data))
        self._data = data


def shared_ledger() -> Ledger:
    return _ledger_at(home() / "fleet-state.json")


# One a process: the system's locks do not tell two users in one process apart.
_ledger_at = lru_cache(maxsize=None)(Ledger)


def parse_state(data: bytes) -> State:
    try:
        document = json.loads(data)
        records = {key: _restore(Record, row) for key, row in document["records"].items()}
        leases = tuple(_restore(Lease, row) for row in document["leases"])
        return State(frozenset(map(str, document["asleep"])), records, leases)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return State()


def _key(address: Address, model: str) -> str:
    return f"{address} {model}"


def _restore(kind: Any, row: list[Any]) -> Any:
    defaults = kind()
    values = [type(default)(value) for default, value in zip(defaults, row)]
    if len(row) != len(defaults) or not all(isinstance(value, str) or 0 <= value < 2**53 for value in values):
        raise ValueError(row)
    return kind(*values)


def _is_held(descriptor: int, byte: int) -> bool:
    if byte == _GUARD_BYTE:
        return False
    if not try_lock(descriptor, byte):
        return True
    unlock(descriptor, byte)
    return False
