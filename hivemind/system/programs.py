"""Finding another program."""

from __future__ import annotations

import os
import shutil
from typing import Iterable


def find_program(name: str, more_folders: Iterable[str] = ()) -> str | None:
    """Like `shutil.which`, but never in the working directory, where Windows looks first: a project is not trusted."""
    extensions = os.environ.get("PATHEXT", ".EXE").split(os.pathsep) if os.name == "nt" else [""]
    folders = filter(os.path.isabs, (*os.get_exec_path(), *more_folders))
    paths = (os.path.join(folder, name + extension) for folder in folders for extension in extensions)
    return next(filter(shutil.which, paths), None)
