"""The tool that searches in files. The work is done in a process, since a running match cannot be stopped otherwise."""

from __future__ import annotations

import json
import re
import sys
import warnings
from contextlib import closing
from pathlib import Path

from hivemind.system.processes import Running
from hivemind.tools.reading import TIME_LIMIT, fitting, open_to_read
from hivemind.tools.table import ToolError
from hivemind.tools.toolbox import Use

_MAX_MATCHES = 200
# Isolated, so that no module of the project is imported in place of Python's own.
_SCANNER = (
    *(sys.executable, "-I", "-S", "-W", "ignore", "-X", f"utf8={sys.flags.utf8_mode}", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from hivemind.tools.scanner import main; main()",
    str(Path(__file__).parents[2]),
)


def search_files(use: Use, pattern: str, path: str = ".") -> str:
    if not pattern:
        raise ToolError("The pattern is empty. To see which files there are, use list_files.")
    start = use.workspace.resolve(path)
    if not start.is_dir():
        open_to_read(use, "search_files", path, start)
    pattern, note = _as_regex(pattern)
    job = json.dumps([pattern, str(use.workspace.root), str(start), _MAX_MATCHES + 1]).encode()
    with closing(Running(_SCANNER, use.workspace.root, stdin=job)) as scanner:
        lines = b"".join(scanner.output(TIME_LIMIT, use.cancel)).decode(errors="replace").split("\n")[:-1]
    shown = fitting(lines[:_MAX_MATCHES], use.max_chars - len(note))
    if scanner.status is None:
        advice = f"[stopped after {TIME_LIMIT} s: use a simpler pattern, or give a path]"
        raise ToolError("\n".join((*shown, advice)))
    if scanner.status:
        raise ToolError(f"The search failed: {' '.join(lines[-1:])}")
    if len(shown) < len(lines):
        shown.append(f"[only the first {len(shown)} matches are shown: use a narrower pattern, or give a path]")
    return note + ("\n".join(shown) or "No line matches.")


def _as_regex(pattern: str) -> tuple[str, str]:
    """A model that looks for `total(` means just that."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return re.escape(pattern), f"[not a regular expression ({str(error)[:80]}), so it was taken as plain text]\n"
    return pattern, ""
