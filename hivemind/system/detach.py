"""Starting a program that outlives this one."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any, Mapping, Sequence


def start_detached(command: Sequence[str], environment: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """It holds none of our pipes, no folder of the user's and no terminal, so Ctrl-C does not reach it."""
    apart: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    if sys.platform == "win32":
        apart["creationflags"] = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        apart["start_new_session"] = True
    return subprocess.Popen(command, env=environment, cwd=os.path.abspath(os.sep), **apart)
