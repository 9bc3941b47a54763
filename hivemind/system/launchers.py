"""Putting a checkout's commands on PATH, and taking them off. Both yield a sentence for each change they make."""

from __future__ import annotations

import sys

if sys.platform == "win32":
    from hivemind.system.launchers_windows import add, remove
else:
    from hivemind.system.launchers_posix import add, remove

__all__ = ["add", "remove"]
