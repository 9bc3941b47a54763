"""The tools of the user's MCP servers, as extra tools for a `Toolbox`. A bad server costs a warning and no more."""

from __future__ import annotations

import json
import re
import threading
import time
from pathlib import Path
from typing import Generator, Iterator

from hivemind.config import Config
from hivemind.errors import did_you_mean
from hivemind.events import Event, Notice, Waiting
from hivemind.mcp.remote import Remote
from hivemind.request import Json, compact
from hivemind.system.processes import in_background
from hivemind.tools.approval import Proposal
from hivemind.tools.table import TOOLS, Tool
from hivemind.tools.toolbox import Use

_PATIENCE_SECONDS = 8  # from the launch; a server that takes longer joins at a later prompt
_MAX_DESCRIPTION_CHARS = 400
_MAX_SCHEMA_CHARS = 12_000  # of one server: it is in every request


class Servers:
    """They start in the background. Call `settle` before each prompt is sent."""

    def __init__(self, config: Config, root: Path) -> None:
        self._remotes = [Remote(name, settings, root) for name, settings in config.mcp_servers.items()]
        self._timeout = config.commands.timeout
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        self._offered: dict[Remote, list[Tool]] = {}
        self._told: set[str] = set()
        for remote in self._remotes:
            in_background(remote.start)

    def tools(self) -> list[Tool]:
        """They change only in `settle`, since a change costs the model its cached prompt."""
        return [tool for tools in list(self._offered.values()) for tool in tools]

    def settle(self) -> Generator[Event, None, None]:
        """Take in the servers that have started, drop those that have failed, and tell of either trouble once."""
        for remote in self._remotes:
            if not remote.started.is_set() and time.monotonic() < self._deadline:
                yield Waiting(f"starting the MCP server {remote.name}")
                remote.started.wait(self._deadline - time.monotonic())
            for problem in self._update(remote):
                warning = f'The MCP server "{remote.name}" {problem}'
                if warning not in self._told:
                    self._told.add(warning)
                    yield Notice(warning)

    def close(self) -> None:
        closers = [threading.Thread(target=remote.close) for remote in self._remotes]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()

    def _update(self, remote: Remote) -> list[str]:
        if not remote.started.is_set():
            return ["has not answered yet. Its tools are left out until it does."]
        if remote.failure:
            self._offered.pop(remote, None)
            return [f"{remote.failure}. Its tools are left out."]
        return [] if remote in self._offered else list(self._take_in(remote))

    def _take_in(self, remote: Remote) -> Iterator[str]:
        listed = {entry["name"]: entry for entry in remote.listed}
        wanted = dict.fromkeys(remote.settings.get("tools", listed))
        self._offered[remote], room = [], _MAX_SCHEMA_CHARS
        for name in wanted:
            if name not in listed:
                yield f'has no tool "{name}".{did_you_mean(name, listed)[:400]}'
                continue
            tool = self._tool(remote, listed[name])
            room -= len(compact(tool.schema))
            if room < 0 and "tools" not in remote.settings:
                kept = f"{len(self._offered[remote])} of {len(wanted)}"
                yield f'has too many tools for a small model, so {kept} are offered. Choose with "tools" in the config.'
                return
            self._offered[remote].append(tool)

    def _tool(self, remote: Remote, entry: Json) -> Tool:
        """Each call is confirmed: a server's own word that a tool only reads is not trusted."""

        def run(use: Use, /, **arguments: object) -> str:
            use.permit(Proposal(name, "external", json.dumps(arguments, indent=2, ensure_ascii=False)))
            return remote.call(entry["name"], arguments, self._timeout, use.cancel)

        name = self._free_name(remote.name, entry["name"])
        description = " ".join(str(entry.get("description") or "").split())
        if len(description) > _MAX_DESCRIPTION_CHARS:
            description = f"{description[:_MAX_DESCRIPTION_CHARS]}..."
        return Tool(name, description, _usable(entry.get("inputSchema")), run, external=True)

    def _free_name(self, server: str, tool: str) -> str:
        """The tool's own, unless that is taken."""
        taken = {*TOOLS, *(tool.name for tool in self.tools())}
        names = (tool, f"{server}_{tool}", f"{len(taken)}_{server}_{tool}")
        return next(
            name for name in (re.sub(r"[^\w-]", "_", n, flags=re.ASCII)[:64] for n in names) if name not in taken
        )


def _usable(schema: object) -> Json:
    """Ollama refuses a whole request for one schema that does not have the shape it expects."""
    schema = schema if isinstance(schema, dict) else {}
    properties, required = schema.get("properties"), schema.get("required")
    properties = {key: _property(value) for key, value in properties.items()} if isinstance(properties, dict) else {}
    required = [key for key in properties if isinstance(required, list) and key in required]
    definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {"type": "object", "properties": properties, "required": required, **definitions}


def _property(schema: object) -> Json:
    kinds = {"type": (str, list), "description": (str,), "enum": (list,), "anyOf": (list,), "properties": (dict,)}
    fields = schema.items() if isinstance(schema, dict) else ()
    return {key: value for key, value in fields if key != "title" and isinstance(value, kinds.get(key, object))}
