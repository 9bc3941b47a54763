"""The user's own commands, run before or after a tool. They come only from the user's config."""

from __future__ import annotations

import json
from contextlib import closing
from typing import Generator, Iterator, Sequence

from hivemind.agent.history import clipped
from hivemind.cancel import Cancel
from hivemind.events import Event, Notice, ToolFinished
from hivemind.request import Json, ToolCall
from hivemind.tools.toolbox import Toolbox

_MAX_CHARS = 2000  # of a hook's output


class Hooks:
    def __init__(self, hooks: Sequence[Json], toolbox: Toolbox) -> None:
        self._hooks, self._toolbox = hooks, toolbox

    def around(self, call: ToolCall, run: Generator[Event, None, None], cancel: Cancel) -> Generator[Event, None, None]:
        """The events of `run`, unless a hook refuses it. One that breaks refuses too, as it may be a guard."""
        with closing(run):
            for failure, output in self._run("before", call, {}, cancel):
                if failure:
                    yield Notice(f"{failure}, so {call.name} was not run.")
                    yield ToolFinished(call.name, False, f"Refused by the user's hook. {output}".strip())
                    return
            for event in run:
                if isinstance(event, ToolFinished) and event.ok:
                    event = yield from self._after(call, event, cancel)
                yield event

    def _after(self, call: ToolCall, result: ToolFinished, cancel: Cancel) -> Generator[Event, None, ToolFinished]:
        for failure, output in self._run("after", call, {"result": result.text}, cancel):
            if failure:
                yield Notice(f"{failure}.")
            if output:
                result = result._replace(text=f"{result.text}\n{output}")
        return result

    def _run(self, when: str, call: ToolCall, more: Json, cancel: Cancel) -> Iterator[tuple[str, str]]:
        """Each hook's failure, if any, and its output. The model's words reach it as data, never in the command."""
        for hook in self._hooks:
            if hook["when"] != when or call.name not in hook.get("tools", [call.name]):
                continue
            facts = json.dumps({"tool": call.name, "arguments": call.arguments, **more}).encode()
            try:
                status, output = self._toolbox.shell.run(hook["command"], cancel, self._environment(call), facts)
                trouble = "met the time limit" if status is None else status and f"exited with status {status}"
            except (OSError, ValueError) as error:
                trouble, output = f"could not be run ({error})", ""
            yield f"The hook `{hook['command']}` {trouble}" if trouble else "", clipped(output.strip(), _MAX_CHARS)

    def _environment(self, call: ToolCall) -> dict[str, str]:
        """The path is absolute, so that no program can take it for an option."""
        path = call.arguments.get("path")
        whole = str(self._toolbox.workspace.root / path) if isinstance(path, str) else ""
        return {"HIVEMIND_TOOL": call.name, "HIVEMIND_PATH": whole}
