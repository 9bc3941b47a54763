"""A folder for the length of a job. One that a killed run has left is removed by the next."""

from __future__ import annotations

import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Iterator

from hivemind.system.locks import try_lock

_PREFIX = "hivemind-job-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In the temp folder by default. One at a time in each parent, as a process is not shut out by its own lock."""
    parent = Path(os.path.realpath(parent or gettempdir()))
    for lock in parent.glob(f"{_PREFIX}*/lock"):
        with suppress(OSError):  # another user's
            with lock.open("r+b") as file:
                is_abandoned = bool(os.fstat(file.fileno()).st_size) and try_lock(file.fileno())
            if is_abandoned:
                shutil.rmtree(lock.parent, ignore_errors=True)
    with TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder, open(f"{folder}/lock", "wb", buffering=0) as held:
        try_lock(held.fileno())
        held.write(b"x")  # until now, a free lock did not mean that its run was over
        yield Path(folder)
