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
from contextlib import ExitStack, closing, contextmanager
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
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not an ordinary file. Leave out --out to write to stdout.")
    with ExitStack() as stack:
        # One descriptor for all that is done to the output, since closing another would drop the lock.
        out = stack.enter_context(open(path, "a+", 1, "utf-8", "replace", "\n"))
        if not try_lock(out.fileno(), _LOCK_BYTE):
            raise HivemindError(f"Another batch is writing {path}. Wait for it, or name another file.")
        out.seek(0)
        for number, line in enumerate(out, 1):
            if line.strip() and _parse(line) is None and (line.endswith("\n") or not line.startswith('{"id')):
                raise UsageError(f"{path} exists, and line {number} is not a batch's row. Name another file for --out.")
        if not journal_path.exists():
            out.seek(0)
            with _replacing(journal_path, path) as copy:
                shutil.copyfileobj(out, copy)
        journal = stack.enter_context(open(journal_path, "a+", 1, "utf-8", "replace", "\n"))
        journal.write("\n")  # a kill may have left half a line
        journal.seek(0)
        rows = stack.enter_context(closing(Rows(out.write, journal.write)))
        for row in filter(None, map(_parse, journal)):
            if "answer" in row:
                rows.remember(row)
        out.truncate(0)
        yield rows
        os.fsync(out.fileno())
        if next(rows.unclaimed(), None):
            with open(old_path, "a", encoding="utf-8") as old:
                old.writelines(rows.unclaimed())
            notify(f"Earlier answers to prompts that are not in this batch were moved to {old_path}.")
        journal.close()
        journal_path.unlink()


@contextmanager
def _replacing(path: Path, like: Path) -> Iterator[IO[str]]:
    """A file that appears whole or not at all, and is as private as the other."""
    beside = path.with_name(f"{path.name}.tmp")
    with open(beside, "w", encoding="utf-8", newline="\n") as file:
        shutil.copymode(like, beside)
        yield file
        file.flush()
        os.fsync(file.fileno())
    beside.replace(path)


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
