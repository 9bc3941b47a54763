"""The tool that runs a command."""

from __future__ import annotations

import re
from typing import Generator

from hivemind.errors import Cancelled
from hivemind.events import Event, Notice, ToolFinished
from hivemind.tools.approval import Proposal
from hivemind.tools.blocklist import danger_in
from hivemind.tools.git import watch_for_programs
from hivemind.tools.shell import MAX_OUTPUT_CHARS, Finished, Shell, Transcript
from hivemind.tools.table import ToolError
from hivemind.tools.toolbox import Use

_MAX_COMMAND_CHARS = 100_000
_ROOM_FOR_NOTES = 350
_DENIED = re.compile(r"[:\]] +(?:permission denied|operation not permitted)|\b(?:EACCES|EPERM):", re.IGNORECASE)


def run_command(use: Use, command: str) -> Generator[Event, None, str]:
    shell = use.toolbox.shell
    _check(command, shell)
    use.permit(Proposal("run_command", "command", command))
    planted = watch_for_programs(shell.root)
    transcript = Transcript(min(use.max_chars, MAX_OUTPUT_CHARS) - _ROOM_FOR_NOTES)
    try:
        finished = yield from shell.stream(command, use.cancel, transcript=transcript)
    except (KeyboardInterrupt, Cancelled):
        yield from map(Notice, planted())
        yield ToolFinished("run_command", False, _joined(transcript.text, "[interrupted by the user]"))
        raise
    yield from map(Notice, planted())
    text = _joined(finished.output, _ending(finished, shell))
    if shell.sandbox and _DENIED.search(finished.output):
        limits = "write only in the project, the temp folder and build caches"
        limits += "" if shell.commands.network else ", and open no connections"
        yield Notice(f'The sandbox may have stopped that: commands {limits}. See "commands.writable" or --no-sandbox.')
        text += f"\nCommands run in a sandbox: they may {limits}. If more is needed, tell the user."
    if finished.status != 0:
        raise ToolError(text)
    return text


def _check(command: str, shell: Shell) -> None:
    if not command.strip():
        raise ToolError("The command is empty.")
    if len(command) > _MAX_COMMAND_CHARS:
        raise ToolError(f"The command is over {_MAX_COMMAND_CHARS} characters. Put it in a file, and run that.")
    if re.search("[\0\ud800-\udfff]", command):
        raise ToolError("The command holds a character that no shell can be given.")
    danger = danger_in(command, shell.root)
    if danger:
        raise ToolError(f"Refused, and no part of it was run: the command would {danger}.")


def _ending(finished: Finished, shell: Shell) -> str:
    if finished.status is None:
        return f"[stopped at the time limit of {shell.commands.timeout} s; to leave a server running, end it with &]"
    return f"[killed by signal {-finished.status}]" if finished.status < 0 else f"[exit status {finished.status}]"


def _joined(output: str, ending: str) -> str:
    return f"{output.rstrip()}\n{ending}".lstrip("\n")
