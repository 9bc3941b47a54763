"""`hm --batch`: the files, the progress bar and the summary."""

from __future__ import annotations

import os
import sys
import time
from argparse import Namespace
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, ContextManager

from hivemind.cli.ask import read_schema
from hivemind.cli.output.progress import Progress
from hivemind.cli.output.screen import duration, say
from hivemind.errors import Cancelled, UsageError
from hivemind.fleet import Fleet
from hivemind.jobs.batch import Batch, Settings
from hivemind.jobs.prompts import Prompts
from hivemind.jobs.rows import Rows, rows_in


def run_batch(fleet: Fleet, args: Namespace) -> int:
    if args.file or args.resume:
        raise UsageError("--batch cannot be used with -f or -c. Each line is a conversation of its own.")
    settings = Settings(args.route, args.model, args.system, read_schema(args.schema), args.think, args.prompt.strip())
    started = time.monotonic()
    with TemporaryFile() as spool, Progress("prompts") as progress:
        prompts = _read(args.batch, spool)
        with _open_rows(args, progress) as rows:
            batch = Batch(fleet, settings, rows)
            try:
                _follow(batch, prompts, progress)
            except KeyboardInterrupt:
                advice = "The same command goes on from here." if args.out else "With --out, a batch can be resumed."
                raise Cancelled(f"Stopped after {_count(batch):,} of {prompts.count:,} prompts. {advice}") from None
    say(_summary(batch, time.monotonic() - started), "dim")
    if batch.failed:
        advice = " The same command tries those again." if args.out else ""
        say(f"{batch.failed:,} of {prompts.count:,} failed.{advice} For one, {batch.first_error}", "red")
    return 1 if batch.failed else 0


def _read(name: str, spool: IO[bytes]) -> Prompts:
    if name == "-":
        if sys.stdin.isatty():
            say("Type a prompt a line, then end the input (Ctrl-D, or Ctrl-Z on Windows).", "dim")
        return Prompts(sys.stdin.buffer, "The piped input", spool)
    try:
        with open(os.path.expanduser(name), "rb") as file:
            return Prompts(file, name, spool)
    except OSError as error:
        raise UsageError(f"Cannot read the batch {name}: {error.strerror}.") from None


def _open_rows(args: Namespace, progress: Progress) -> ContextManager[Rows]:
    if args.out in (None, "-"):
        return closing(Rows(progress.put))
    return rows_in(Path(args.out).expanduser(), partial(progress.say, style="yellow"))


def _follow(batch: Batch, prompts: Prompts, progress: Progress) -> None:
    progress.update("batch", 0, prompts.count)
    with closing(batch.run(prompts)) as news:
        for notice in news:
            if notice:
                progress.say(notice.text, "yellow")
            # Answers that were kept are left out of the bar, or they would count towards its rate.
            note = ", ".join(f"{n:,} {word}" for n, word in ((batch.kept, "kept"), (batch.failed, "failed")) if n)
            progress.update("batch", _count(batch) - batch.kept, prompts.count - batch.kept, note)


def _count(batch: Batch) -> int:
    return batch.kept + batch.failed + sum(batch.answered.values())


def _summary(batch: Batch, seconds: float) -> str:
    parts = [f"{sum(batch.answered.values()):,} answered in {duration(seconds)}"]
    if batch.answered:
        shares = ", ".join(f"{machine} {count:,}" for machine, count in batch.answered.most_common())
        parts += [f"{batch.tokens / seconds:,.0f} tokens/s", shares]
    if batch.kept:
        parts.append(f"{batch.kept:,} kept from before")
    return f"[{'; '.join(parts)}]"
