"""`python install.py`: put a checkout's `hm` and `hmc` on PATH."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Iterable

from hivemind.errors import HivemindError
from hivemind.system import launchers
from hivemind.system.programs import find_program

CHECKOUT = Path(__file__).resolve().parents[2]
LAUNCHERS = (CHECKOUT / "hm", CHECKOUT / "hmc")


def main() -> int:
    parser = argparse.ArgumentParser(description="Put hm and hmc on your PATH. It needs no administrator's rights.")
    parser.set_defaults(action=_install)
    actions = parser.add_mutually_exclusive_group()
    for flag, action in (("--check", _check), ("--remove", _remove)):
        actions.add_argument(flag, dest="action", action="store_const", const=action, help=action.__doc__)
    try:
        return int(parser.parse_args().action())
    except (HivemindError, OSError) as error:
        print(f"install.py: {error}", file=sys.stderr)
        return 1


def _install() -> int:
    _report(launchers.add(LAUNCHERS), "Nothing to change.")
    if all(map(_is_found, LAUNCHERS)):
        print("hm and hmc are ready.")
    else:
        print("Open a new terminal, where `install.py --check` will tell if hm and hmc are found.")
    for launcher in LAUNCHERS:
        other = find_program(launcher.name)
        if other and not _is_found(launcher):
            print(f"In this one, {launcher.name} is another program: {other}")
    return 0


def _check() -> int:
    """change nothing, and exit with 1 unless both commands lead to this checkout"""
    for launcher in LAUNCHERS:
        found = find_program(launcher.name)
        if not found:
            print(f"{launcher.name}: not on PATH. Run install.py, then open a new terminal.")
        else:
            print(f"{launcher.name}: {found}" + ("" if _is_found(launcher) else f", which is not {launcher}."))
    return 0 if all(map(_is_found, LAUNCHERS)) else 1


def _remove() -> int:
    """take back what was added; the config and the models stay"""
    _report(launchers.remove(LAUNCHERS), "Nothing to remove.")
    return 0


def _is_found(launcher: Path) -> bool:
    found = find_program(launcher.name)
    return found is not None and Path(os.path.realpath(found)) in (launcher, launcher.with_suffix(".bat"))


def _report(changes: Iterable[str], otherwise: str) -> None:
    change = ""
    for change in changes:
        print(change)
    if not change:
        print(otherwise)
