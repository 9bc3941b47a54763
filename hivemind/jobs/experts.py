"""Experts on disk, and the fleet's notes that make one. Each is a folder: expert.json, notes.md and code/."""

from __future__ import annotations

import json
import re
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from hivemind.errors import HivemindError, UsageError, did_you_mean
from hivemind.jobs.library import Source, fetch
from hivemind.jobs.passages import Passage, whole
from hivemind.jobs.scratch import scratch_folder
from hivemind.shape import check, parse_json
from hivemind.storage import PRIVATE, decode, home, write_atomic

MAX_NOTED_CHARACTERS = 1_500_000  # what is beyond it can still be searched and read

PURPOSE = (
    "A reference for programmers who use the library {name}. For each file: its path, what it is for, and its public "
    "names, with their arguments, defaults and pitfalls."
)

_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_SHAPE = {"source": str, "ref": str, "commit": str, "date": str}
_NOT_NOTED = re.compile(
    r"(^|/)(\.|(tests?|specs?|__tests__|testdata|fixtures|vendor|third_party|benchmarks?)/|test_|licen[cs]e|copying)"
    r"|[._-](test|spec|min|lock)\.\w+$|\.(lock|sum|svg|map|csv|tsv|po|snap|ipynb)$",
    re.I,
)
# What is read first, when not all can be.
_BY_WORTH = tuple(re.compile(pattern, re.I) for pattern in (r"^readme", r"^(?!docs?/|examples?/|change|news)", r""))


class Expert(NamedTuple):
    name: str
    folder: Path
    source: Source
    commit: str
    date: str

    @property
    def code(self) -> Path:
        return self.folder / "code"

    @property
    def notes(self) -> Path:
        return self.folder / "notes.md"

    @property
    def title(self) -> str:
        return f"{self.name} at {self.commit[:10]}"

    def material(self) -> tuple[list[Passage], int]:
        """The files to take notes on, and how many there are in all."""
        names = sorted(path.relative_to(self.code).as_posix() for path in self.code.rglob("*") if path.is_file())
        wanted = [name for name in names if not _NOT_NOTED.search(name)] or names
        passages, room = [], MAX_NOTED_CHARACTERS
        for name in sorted(wanted, key=lambda name: [not pattern.search(name) for pattern in _BY_WORTH]):
            text = decode((self.code / name).read_bytes()).replace("\r\n", "\n")
            if text.strip() and len(text) <= room:
                passages.append(whole(name, text))
                room -= len(text)
        if not passages:
            raise UsageError("The library has nothing to take notes on.")
        return passages, len(names)


def names() -> list[str]:
    return sorted(path.parent.name for path in _shelf().glob("*/expert.json") if _NAME.fullmatch(path.parent.name))


def name_for(source: Source, chosen: str) -> str:
    """For a new expert."""
    last = re.sub(r"\.git$", "", re.split(r"[/\\:]", source.place.rstrip("/\\"))[-1])
    name = chosen or re.sub(r"[^\w.-]+", "-", last, flags=re.ASCII).strip(".-")
    if not _NAME.fullmatch(name):
        raise UsageError(f'"{name}" cannot name an expert. Give one word after the source: letters, digits, - . or _.')
    if name.lower() in map(str.lower, names()):
        raise UsageError(f"There is an expert {name} already. Use --expert-update, or give a name after the source.")
    return name


def find(name: str) -> Expert:
    path = _folder(name) / "expert.json"
    try:
        facts = parse_json(path.read_bytes())
        check(facts, _SHAPE)
    except ValueError as mistake:
        raise HivemindError(f"{path} is damaged ({mistake}) Remove the expert, and add it again.") from None
    return Expert(name, path.parent, Source(facts["source"], facts["ref"]), facts["commit"], facts["date"])


def remove(name: str) -> None:
    folder = _folder(name)
    folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)


@contextmanager
def drafting(name: str, source: Source) -> Iterator[Expert]:
    """The library, fetched, with no notes yet. Unless it is published, nothing of it stays."""
    _shelf().mkdir(0o700, parents=True, exist_ok=True)
    with scratch_folder(_shelf()) as beside:
        folder = beside / "new"
        yield Expert(name, folder, source, fetch(source, folder / "code"), time.strftime("%Y-%m-%d"))


def publish(draft: Expert, notes: Sequence[Passage]) -> Expert:
    """It takes the place of an expert of the same name."""
    # Only these headings may be of the second level, since they divide the notes.
    sections = [f"## {note.place}\n\n{re.sub('(?m)^##? ', '### ', note.text)}" for note in notes]
    opening = f"# {draft.title}\n\nNotes that a model wrote on {draft.source.shown}."
    write_atomic(draft.notes, ("\n\n".join([opening, *sections]) + "\n").encode(errors="replace"))
    facts = {"source": draft.source.place, "ref": draft.source.ref, "commit": draft.commit, "date": draft.date}
    write_atomic(draft.folder / "expert.json", json.dumps(facts, indent=2).encode(), PRIVATE)
    folder = _shelf() / draft.name
    with suppress(FileNotFoundError):
        folder.rename(draft.folder.with_name("old"))
    draft.folder.rename(folder)
    return draft._replace(folder=folder)


def _folder(name: str) -> Path:
    known = names()
    if name not in known:
        hint = did_you_mean(name, known) or " Add one with: hm --expert-add GIT_URL_OR_FOLDER"
        raise UsageError(f'There is no expert "{name}".{hint}')
    return _shelf() / name


def _shelf() -> Path:
    return home() / "experts"
