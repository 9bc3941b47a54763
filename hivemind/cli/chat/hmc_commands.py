"""The commands of `hmc` that concern the project: changes, modes, the shell, skills and memory."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

from hivemind.agent.memory import memory_path, recall, remember
from hivemind.agent.skills import find_skills
from hivemind.cli.attachments import fenced
from hivemind.cli.chat.commands import one_of
from hivemind.cli.chat.loop import Command
from hivemind.cli.output.highlight import diff_lines
from hivemind.cli.output.screen import clip, say, screen_size, visible, write
from hivemind.storage import PRIVATE, write_atomic

if TYPE_CHECKING:
    from hivemind.cli.chat.workbench import Workbench


def _undo(bench: Workbench, _: str) -> None:
    undone = bench.toolbox.history.undo()
    say(undone.text, "yellow" if undone.refused else "")
    if undone.restored and bench.session.messages:
        bench.agent.add_material(f"The user undid your last changes to {', '.join(undone.restored)}.")


def _diff(bench: Workbench, _: str) -> None:
    diff = bench.toolbox.history.diff()
    write("\n".join(diff_lines(diff)) + "\n" if diff else "No file has been changed.\n")


def _plan(bench: Workbench, task: str) -> None:
    bench.agent.read_only = bool(task) or not bench.agent.read_only
    if bench.agent.read_only:
        say("Plan mode: the model can only read. /plan ends it.")
    else:
        say("Plan mode is over: the model can make changes again.")
        if bench.session.messages:
            bench.agent.add_material("Planning is over. You may change files and run commands again.")
    if task:
        bench.send(task)


def _shell(bench: Workbench, command: str) -> None:
    """The user's own command is neither asked about nor confined."""
    from hivemind.tools.shell import Shell, Transcript

    transcript, last = Transcript(), "\n"
    output = Shell(bench.root, bench.fleet.config.commands, sandbox=False).stream(command, transcript=transcript)
    with bench.prompt.collecting(lambda _: None), closing(output):
        try:
            while True:
                last = next(output).text
                write(visible(last.replace("\r\n", "\n").replace("\r", "\n")))
        except StopIteration as end:
            status = end.value.status
        finally:
            write("" if last.endswith(("\n", "\r")) else "\n")
    outcome = "met the time limit" if status is None else f"ended with status {status}"
    say(f"It {outcome}. The model sees this with your next prompt.", "dim" if status == 0 else "yellow")
    bench.agent.add_material(fenced(f"I ran `{command}`, which {outcome}", transcript.text))


def _skill(bench: Workbench, argument: str) -> None:
    skills = find_skills(bench.toolbox.workspace)
    if argument:
        name, *request = argument.split(None, 1)
        bench.send("".join(request), skills.named(name).prompt())
        return
    for skill in skills.by_name.values():
        say(clip(f"  {skill.name}: {skill.description}", screen_size().columns - 1))
    for problem in skills.problems:
        say(problem, "yellow")
    if not skills.by_name:
        say("There are no skills. A skill is a folder with a SKILL.md, in ~/.hivemind/skills or .agents/skills.")


def _remember(bench: Workbench, argument: str) -> None:
    first, _, rest = argument.partition(" ")
    everywhere = first == "--all"
    remember(rest if everywhere else argument, None if everywhere else bench.root)
    say(f"Remembered for {'all projects' if everywhere else 'this project'}.")


_MEMORY_CHOICES = ("edit", "edit-all")


def _memory(bench: Workbench, how: str) -> None:
    if how:
        from hivemind.cli.chat.desktop import edit_file

        path = memory_path(bench.root if one_of(how, _MEMORY_CHOICES, "action") == "edit" else None)
        if not path.exists():
            write_atomic(path, b"", PRIVATE)
        edit_file(path)
    for title, root in (("This project (/memory edit)", bench.root), ("All projects (/memory edit-all)", None)):
        say(title, "bold")
        say(recall(root) or "Nothing yet.")


def _skill_names(bench: Workbench) -> list[str]:
    return list(find_skills(bench.toolbox.workspace).by_name)


def _expert(bench: Workbench, argument: str) -> None:
    from hivemind.cli.experts import expert_command

    expert_command(bench, argument)


def _expert_names(_: Workbench) -> list[str]:
    from hivemind.jobs.experts import names

    return names()


AGENT_COMMANDS = {
    "!": Command("COMMAND", "run it yourself; the model sees the output", _shell),
    "/diff": Command("", "show what has been changed", _diff),
    "/undo": Command("", "put back the files that the last prompt changed", _undo),
    "/plan": Command("[TASK]", "switch plan mode, in which the model can only read", _plan),
    "/skill": Command("[NAME [TASK]]", "follow a skill, or list them", _skill, _skill_names),
    "/expert": Command("[NAME QUESTION]", "ask the expert on a library, or list them", _expert, _expert_names),
    "/remember": Command("TEXT", "keep a note for this project; with --all first, for all", _remember),
    "/memory": Command("[edit]", "show or edit the notes", _memory, lambda _: _MEMORY_CHOICES),
}
