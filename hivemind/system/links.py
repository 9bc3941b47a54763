"""Links to files and folders, where the system lets an ordinary user make them."""

from __future__ import annotations

import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import _winapi
    import shutil

    def make_link(path: Path, target: Path, is_folder: bool) -> None:
        """A symbolic link needs a privilege. A junction does not, but it is for folders only."""
        target = Path(os.path.abspath(path.parent / target))
        if is_folder:
            _winapi.CreateJunction(str(target), str(path))
        elif target.is_file():
            shutil.copy2(target, path)

else:

    def make_link(path: Path, target: Path, is_folder: bool) -> None:
        os.symlink(target, path)
