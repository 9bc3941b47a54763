"""The system prompt. A slow machine reads every word of it before the first answer, so each must earn its place."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from hivemind.agent.history import clipped
from hivemind.agent.memory import BUDGET, memory_path, recall
from hivemind.agent.skills import find_skills
from hivemind.errors import HivemindError
from hivemind.tools.workspace import Workspace

INSTRUCTION_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
MAX_INSTRUCTION_CHARS = 4000
MAX_SKILLS = 20
_MAX_DESCRIPTION_CHARS = 200

ROLE = (
    "You are a coding agent in the user's project, on {platform}. Do the work yourself with the tools. "
    "Read a file before you change it. Paths are relative. When done, say so briefly."
)


class Briefing(NamedTuple):
    text: str
    problems: list[str]  # for the user, a line each


def brief(workspace: Workspace) -> Briefing:
    problems: list[str] = []
    role = ROLE.format(platform=sys.platform)
    sections = (section(workspace, problems) for section in (_instructions, _memory, _skills))
    return Briefing("\n\n".join(filter(None, (role, *sections))), problems)


def _instructions(workspace: Workspace, problems: list[str]) -> str:
    for name in INSTRUCTION_FILES:
        try:
            text = workspace.read_text(name).strip() if os.path.lexists(workspace.root / name) else ""
        except HivemindError as error:
            problems.append(f"The instructions in {name} are left out: {error}")
            continue
        if len(text) > MAX_INSTRUCTION_CHARS:
            problems.append(f"The model is given the first {MAX_INSTRUCTION_CHARS:,} characters of {name}.")
            text = f"{text[:MAX_INSTRUCTION_CHARS]}\n[The rest is in {name}.]"
        if text and text[1:] not in INSTRUCTION_FILES:  # a CLAUDE.md often holds only "@AGENTS.md"
            return f"The project's instructions:\n{text}"
    return ""


def _memory(workspace: Workspace, problems: list[str]) -> str:
    notes = []
    for root in (None, workspace.root):
        try:
            notes.append(recall(root))
        except OSError as error:
            problems.append(f"The memory in {memory_path(root)} is left out: {error.strerror}.")
            continue
        if len(notes[-1]) > BUDGET:
            problems.append(f"The model is given the first {BUDGET:,} characters of {memory_path(root)}.")
    text = "\n".join(note[:BUDGET] for note in notes if note)
    return text and f"The user asked you to remember:\n{text}"


def _skills(workspace: Workspace, problems: list[str]) -> str:
    skills = find_skills(workspace)
    problems += skills.problems
    if len(skills.by_name) > MAX_SKILLS:
        problems.append(f"The model is told of {MAX_SKILLS} of the {len(skills.by_name)} skills; /skill has them all.")
    listed = list(skills.by_name.values())[:MAX_SKILLS]
    text = "\n".join(f"- {skill.path}: {clipped(skill.description, _MAX_DESCRIPTION_CHARS)}" for skill in listed)
    return text and f"If one of these guides fits the task, read it first:\n{text}"
