"""Makes Python import from a copy of the project, where the project itself is installed as editable.

This file becomes the `sitecustomize` of the user's own Python, whichever that is, so it imports nothing of Hivemind.
An editable install is a line in a .pth file, or a finder that knows where each package is. Both are covered.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

PROJECT, COPY = "HIVEMIND_PROJECT", "HIVEMIND_COPY"
_FOLDERS = os.environ.get(PROJECT, ""), os.environ.get(COPY, "")


def moved(path: str, project: str, copy: str) -> str:
    """The copy's own version of a path in the project. What the copy only links to stays where it is."""
    real = os.path.realpath(path)
    if not os.path.isabs(path) or not (real + os.sep).startswith(project + os.sep):
        return path
    counterpart = copy + real[len(project) :]
    return path if os.path.realpath(counterpart) == real else counterpart


def _moved(path: str) -> str:
    return moved(path, *_FOLDERS)


class _Redirected:
    """A finder whose modules come from the copy."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        if spec and spec.origin and _moved(spec.origin) != spec.origin:
            return spec_from_file_location(name, _moved(spec.origin))
        return spec


def _install() -> None:
    sys.path[:] = [_moved(path) for path in sys.path if path != os.path.dirname(__file__)]
    for index, finder in enumerate(sys.meta_path):
        if not finder.__module__.startswith(("_frozen_importlib", "_distutils_hack")) and hasattr(finder, "find_spec"):
            sys.meta_path[index] = _Redirected(finder)
    shadowed = PathFinder.find_spec("sitecustomize")
    if shadowed and shadowed.loader:
        shadowed.loader.exec_module(module_from_spec(shadowed))


if __name__ == "sitecustomize":
    _install()
