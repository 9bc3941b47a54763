"""The programs that Hivemind is measured beside: how each is installed, and how it is pointed at one local server.

Each has its documented settings, with telemetry and update checks off, and a home folder of its own.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

CHECKOUT = Path(__file__).resolve().parent.parent

PYTHON_PACKAGES = {
    "llm": ["llm==0.36", "llm-ollama==0.19.1"],
    "aider": ["aider-chat==0.86.2"],
    "mcp": ["mcp>=2,<3"],
    "litellm": ["litellm[proxy]==1.108.22"],
}
NODE_PACKAGES = {
    "pi": "@earendil-works/pi-coding-agent@1.11.0",
    "opencode": "opencode-ai@1.19.5",
    "mcp-server-filesystem": "@modelcontextprotocol/server-filesystem@2026.8.31",
}
CONDA_PACKAGES = {"node": "nodejs=22", "ollama": "ollama=0.24.0=cpu*"}


class Agent(NamedTuple):
    """In the command, {prompt} is the task and {files} the project's files."""

    command: Sequence[str]
    variables: Mapping[str, str]

    def words(self, prompt: str, files: Sequence[str]) -> list[str]:
        parts = [part for word in self.command for part in (files if word == "{files}" else [word])]
        return [part.replace("{prompt}", prompt) for part in parts]


class Peers:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch.resolve()

    def program(self, name: str) -> str:
        """Installs it on first use. "python" is a bare one, without the start-up hooks that site-packages may hold."""
        if name == "haproxy":
            found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
            return found or sys.exit("Install HAProxy with the system's package manager.")
        folder = self._scratch / name
        program = folder / ("node_modules/.bin" if name in NODE_PACKAGES else "bin") / name
        if not (folder / "installed").exists():
            print(f"Installing {name} into {folder}", file=sys.stderr)
            self._install(name, folder)
            (folder / "installed").touch()
        return str(program)

    def python_with(self, package: str) -> str:
        return str(Path(self.program(package)).with_name("python"))

    def agent(self, name: str, url: str, model: str, home: Path) -> Agent:
        """Writes its settings into `home`."""
        command, variables, files = _settings(name, url, model)
        for path, content in files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(json.dumps(content))
        ours = name in ("hm", "hmc")
        program = [self.program("python"), str(CHECKOUT / name)] if ours else [self.program(name)]
        path = self._path_with_node() if name in NODE_PACKAGES else os.defpath
        return Agent([*program, *command], {"HOME": str(home), "PATH": path, "DO_NOT_TRACK": "1", **variables})

    def _install(self, name: str, folder: Path) -> None:
        if name in CONDA_PACKAGES:
            channel = ["--override-channels", "--channel=conda-forge"]
            _run("micromamba", "create", "--yes", "--quiet", "--prefix", folder, *channel, CONDA_PACKAGES[name])
        elif name in NODE_PACKAGES:
            path = self._path_with_node()
            _run("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", NODE_PACKAGES[name], PATH=path)
            if name == "opencode":  # the script only links the binary for this system
                _run("node", folder / "node_modules/opencode-ai/postinstall.mjs", PATH=path)
        else:
            _run(sys.executable, "-m", "venv", folder, *([] if name in PYTHON_PACKAGES else ["--without-pip"]))
            if name in PYTHON_PACKAGES:
                _run(folder / "bin/pip", "install", "--quiet", *PYTHON_PACKAGES[name])

    def _path_with_node(self) -> str:
        return f"{Path(self.program('node')).parent}{os.pathsep}{os.defpath}"


def _settings(name: str, url: str, model: str) -> tuple[list[str], dict[str, str], dict[str, object]]:
    """Its arguments, its variables, and the JSON files in its home."""
    if name in ("hm", "hmc"):
        flags = ["--one-shot", "--trust"] if name == "hmc" else []
        routes = {route: [{"machine": "box", "model": model}] for route in ("quick", "interactive", "quality")}
        config = {"machines": {"box": {"host": url}}, "routes": routes}
        variables = {"OLLAMA_HOST": url, "HIVEMIND_CONFIG": "~/config.json"}
        return [*flags, "{prompt}"], variables, {"config.json": config}
    if name == "ollama":
        return ["run", model, "{prompt}"], {"OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}, {}
    if name == "llm":
        return ["-m", f"ollama/{model}", "{prompt}"], {"OLLAMA_HOST": url}, {}
    if name == "pi":
        server = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "none", "models": [{"id": model}]}
        command = ["--provider", "ollama", "--model", model, "-p", "{prompt}"]
        files: dict[str, object] = {".pi/agent/models.json": {"providers": {"ollama": server}}}
        return command, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files
    if name == "opencode":
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {model: {}}}
        quiet = {"autoupdate": False, "share": "disabled", "enabled_providers": ["ollama"]}
        files = {
            ".config/opencode/opencode.json": {**quiet, "model": f"ollama/{model}", "provider": {"ollama": provider}}
        }
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        variables = {"npm_config_offline": "true", **{f"OPENCODE_DISABLE_{it}": "1" for it in off}}
        return ["run", "--title", "task", "{prompt}"], variables, files
    return _aider_settings(url, f"ollama_chat/{model}")


def _aider_settings(url: str, model: str) -> tuple[list[str], dict[str, str], dict[str, object]]:
    off = ("analytics", "check-update", "show-release-notes", "gitignore", "detect-urls", "auto-commits", "pretty")
    facts = {"max_input_tokens": 8192, "max_output_tokens": 4096, "litellm_provider": "ollama_chat", "mode": "chat"}
    files: dict[str, object] = {
        ".aider.model.metadata.json": {model: {**facts, "input_cost_per_token": 0, "output_cost_per_token": 0}},
        ".aider.model.settings.yml": [{"name": model, "use_repo_map": True, "extra_params": {"num_ctx": 8192}}],
        ".aider/caches/model_prices_and_context_window.json": {"none": {}},  # or it downloads one
    }
    command = ["--model", model, *(f"--no-{it}" for it in off), "--yes-always", "-m", "{prompt}", "{files}"]
    return command, {"OLLAMA_API_BASE": url, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}, files


def _run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, env={**os.environ, **variables}, check=True, stdout=subprocess.DEVNULL)
