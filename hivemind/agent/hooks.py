"""The user's own commands, run before or after a tool. They come only from the user's config."""

from __future__ import annotations

import json
from contextlib import closing, contextmanager, suppress
from typing import Generator, Iterator, Sequence

from hivemind.agent.history import clipped
from hivemind.agent.progress import WRITING_TOOLS
from hivemind.cancel import Cancel
from hivemind.errors import HivemindError
from hivemind.events import Event, Notice, ToolFinished
from hivemind.request import Json, ToolCall
from hivemind.storage import write_atomic
from hivemind.tools.toolbox import Toolbox

_MAX_CHARS = 2000  # of a hook's output


class Hooks:
    def __init__(self, hooks: Sequence[Json], toolbox: Toolbox) -> None:
        self._hooks, self._toolbox = hooks, toolbox

    def guard(self, tool: str) -> bool:
        return bool(self._matching("before", tool))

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
        with self._undoable(call):
            outcomes = list(self._run("after", call, {"result": result.text}, cancel))
        for failure, output in outcomes:
            if failure:
                yield Notice(f"{failure}.")
            if output:
                result = result._replace(text=f"{result.text}\n{output}")
        return result

    @contextmanager
    def _undoable(self, call: ToolCall) -> Iterator[None]:
        """Redo a formatter's change through the history, which would else take it for the user's and refuse an undo."""
        if call.name not in WRITING_TOOLS or not self._matching("after", call.name):
            yield
            return
        workspace = self._toolbox.workspace
        real = workspace.resolve_for_writing(call.arguments["path"])
        written = workspace.read_bytes(real)
        yield
        with suppress(HivemindError, OSError):
            formatted = workspace.read_bytes(real)
            if written is not None and formatted not in (None, written) and not real.is_symlink():
                write_atomic(real, written)
                self._toolbox.history.change(real, written, formatted)

    def _run(self, when: str, call: ToolCall, more: Json, cancel: Cancel) -> Iterator[tuple[str, str]]:
        """Each hook's failure, if any, and its output. The model's words reach it as data, never in the command."""
        for hook in self._matching(when, call.name):
            facts = json.dumps({"tool": call.name, "arguments": call.arguments, **more}).encode()
            try:
                status, output = self._toolbox.shell.run(hook["command"], cancel, self._environment(call), facts)
                trouble = "met the time limit" if status is None else status and f"exited with status {status}"
            except (OSError, ValueError) as error:
                trouble, output = f"could not be run ({error})", ""
            yield f"The hook `{hook['command']}` {trouble}" if trouble else "", clipped(output.strip(), _MAX_CHARS)

    def _matching(self, when: str, tool: str) -> list[Json]:
        return [hook for hook in self._hooks if hook["when"] == when and tool in hook.get("tools", [tool])]

    def _environment(self, call: ToolCall) -> dict[str, str]:
        """The path is absolute, so that no program can take it for an option."""
        path = call.arguments.get("path")
        whole = str(self._toolbox.workspace.root / path) if isinstance(path, str) else ""
        return {"HIVEMIND_TOOL": call.name, "HIVEMIND_PATH": whole}
