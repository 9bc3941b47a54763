"""How each system installs Ollama."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NamedTuple, Sequence

from hivemind.system.hardware import has_nvidia_gpu
from hivemind.system.programs import find_program

MAKERS_SITE = "https://ollama.com"

_SYSTEM_MANAGERS = {
    "brew": "install ollama",
    "winget": "install --exact --id Ollama.Ollama --source winget --silent --accept-source-agreements "
    "--accept-package-agreements",
}
_CONDA_MANAGERS = ("micromamba", "mamba", "conda")


class Installer(NamedTuple):
    description: str  # completes "Installing Ollama ..."
    command: Sequence[str]
    prefix: Path | None = None  # the folder that it makes, which is Hivemind's own
    script: str = ""  # the address of a file to fetch, whose path completes the command


def installers(prefix: Path) -> list[Installer]:
    """In the order to try them. The makers' own may need root, so it is only for a computer that has no other."""
    return [*_system_managers(), *conda_managers(prefix)] or [_makers_installer()]


def conda_managers(prefix: Path) -> list[Installer]:
    build = "cuda" if has_nvidia_gpu() else "cpu"  # a CUDA build brings gigabytes of libraries
    options = ["--yes", "--quiet", "--prefix", str(prefix), "--override-channels", "--channel", "conda-forge"]
    what = f"(conda-forge's {build.upper()} build) into {prefix}"
    return [
        Installer(f"{what}, with {name}", [program, "create", *options, f"ollama=*={build}*"], prefix)
        for name, program in zip(_CONDA_MANAGERS, map(find_program, _CONDA_MANAGERS))
        if program
    ]


def _system_managers() -> list[Installer]:
    return [
        Installer(f"with {name}", [program, *_SYSTEM_MANAGERS[name].split()])
        for name, program in zip(_SYSTEM_MANAGERS, map(find_program, _SYSTEM_MANAGERS))
        if program
    ]


def _makers_installer() -> Installer:
    if sys.platform == "win32":
        shell = [find_program("powershell") or "powershell", "-NoProfile", "-ExecutionPolicy", "Bypass", "-File"]
        script, warning = f"{MAKERS_SITE}/install.ps1", ""
    else:
        shell = ["/bin/sh"]
        script, warning = f"{MAKERS_SITE}/install.sh", ", which installs for all users and may ask for your password"
    return Installer(f"with its makers' installer, {script}{warning}", shell, script=script)
