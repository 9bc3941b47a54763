"""A batch's results: put in the input's order, and kept so that a rerun asks only for what is missing.

Answers come in any order, so each goes at once to a journal beside the output, which is removed when the output is
whole. While there is a journal it holds every answer, and the output is only a view of it. An answer is recognised by
the digest of what was asked, so lines can be added, fixed or moved between runs.
"""

from __future__ import annotations

import json
import os
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Callable, Iterator

from hivemind.errors import HivemindError, UsageError
from hivemind.request import Json
from hivemind.system.locks import try_lock

_LOCK_BYTE = 1 << 40  # far past the end: on Windows, a locked byte cannot be read


class Rows:
    """What waits is in a temporary database, which is on disk as soon as it is large."""

    def __init__(self, write: Callable[[str], object], journal: Callable[[str], object] = len) -> None:
        self._write, self._journal = write, journal
        self._next = 0
        self._database = sqlite3.connect("")
        self._database.executescript(
            """CREATE TABLE early (position INTEGER PRIMARY KEY, row TEXT);
            CREATE TABLE earlier (digest TEXT, row TEXT);
            CREATE INDEX by_digest ON earlier (digest);"""
        )

    def close(self) -> None:
        self._database.close()

    def remember(self, row: Json) -> None:
        """An answer of an earlier run."""
        self._database.execute("INSERT INTO earlier VALUES (?, ?)", (row["digest"], _line(row)))

    def recall(self, digest: str) -> Json | None:
        """Each answer is given out once, so a prompt that is there five times gets five."""
        query = "SELECT rowid, row FROM earlier WHERE digest = ? ORDER BY rowid LIMIT 1"
        found = self._database.execute(query, (digest,)).fetchone()
        if found is None:
            return None
        self._database.execute("DELETE FROM earlier WHERE rowid = ?", found[:1])
        return dict(json.loads(found[1]))

    def unclaimed(self) -> Iterator[str]:
        return (line for (line,) in self._database.execute("SELECT row FROM earlier ORDER BY rowid"))

    def add(self, position: int, row: Json, is_new: bool = False) -> None:
        """Positions count from 0. A row is written as soon as all before it have been."""
        line = _line(row)
        if is_new:
            self._journal(line)
        self._database.execute("INSERT INTO early VALUES (?, ?)", (position, line))
        while found := self._database.execute("SELECT row FROM early WHERE position = ?", (self._next,)).fetchone():
            self._write(found[0])
            self._database.execute("DELETE FROM early WHERE position = ?", (self._next,))
            self._next += 1


@contextmanager
def rows_in(path: Path, notify: Callable[[str], object]) -> Iterator[Rows]:
    """Rows that go to this file, and know the answers that it holds already."""
    journal_path, old_path = (path.with_name(f"{path.name}.{ending}") for ending in ("journal", "old"))
    # One descriptor for all that is done to the output, since closing another would drop the lock.
    with _open(path) as out:
        if not try_lock(out.fileno(), _LOCK_BYTE):
            raise HivemindError(f"Another batch is writing {path}. Wait for it, or name another file.")
        _check_is_ours(out, path, journal_path.exists())
        with _journal(journal_path, out) as journal, closing(Rows(out.write, journal.write)) as rows:
            for row in filter(None, map(_parse, journal)):
                if "answer" in row:
                    rows.remember(row)
            out.truncate(0)
            yield rows
            os.fsync(out.fileno())
            if next(rows.unclaimed(), None):
                with _open(old_path) as old:
                    shutil.copymode(path, old_path)
                    old.writelines(rows.unclaimed())
                notify(f"Earlier answers to prompts that are not in this batch were moved to {old_path}.")


def _open(path: Path) -> IO[str]:
    """Each line that is written reaches the system at once, and so survives a kill."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"Cannot write {path}: it must be an ordinary file, in a folder that exists.")
    return open(path, "a+", buffering=1, encoding="utf-8", errors="replace", newline="\n")


def _check_is_ours(out: IO[str], path: Path, was_interrupted: bool) -> None:
    out.seek(0)
    for number, line in enumerate(out, 1):
        is_torn = not line.endswith("\n") and (was_interrupted or number > 1) and '{"id": '.startswith(line[:7])
        if line.strip() and _parse(line) is None and not is_torn:
            raise UsageError(f"{path} exists, and line {number} is not a batch's row. Name another file for --out.")


@contextmanager
def _journal(path: Path, out: IO[str]) -> Iterator[IO[str]]:
    """It starts as a copy of the output, and outlasts only a run that did not end and has something to keep."""
    if not path.exists():
        beside = path.with_name(f"{path.name}.tmp")
        beside.unlink(missing_ok=True)
        with _open(beside) as copy:
            shutil.copymode(out.name, beside)
            out.seek(0)
            shutil.copyfileobj(out, copy)
            copy.flush()
            os.fsync(copy.fileno())
        beside.replace(path)
    try:
        with _open(path) as journal:
            journal.write("\n")  # a kill may have left half a line
            journal.seek(0)
            yield journal
    except BaseException:
        if path.stat().st_size == 1:
            path.unlink()
        raise
    path.unlink()


def _parse(line: str) -> Json | None:
    try:
        row = json.loads(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    is_ours = isinstance(row, dict) and "id" in row and ("error" in row or isinstance(row.get("digest"), str))
    return row if is_ours and ("answer" in row) != ("error" in row) else None


def _line(row: Json) -> str:
    """ASCII, so no encoding can damage it, and no reader finds a line break in it."""
    return json.dumps(row) + "\n"
