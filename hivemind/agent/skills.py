"""Skills: folders with a SKILL.md. The prompt holds a line for each, and the body is read when it is needed."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from hivemind.agent.patterns import regex
from hivemind.errors import HivemindError, UsageError, did_you_mean
from hivemind.storage import home
from hivemind.tools.workspace import Workspace

PROJECT_FOLDERS = (".agents/skills", ".claude/skills", ".hivemind/skills")

_FRONT_MATTER = regex(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = regex(r"^(\w+):[ \t]*(?:[>|][-+]?[ \t]*$)?(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)
_NAME = regex(r"[\w.:-]{1,64}")


class Skill(NamedTuple):
    name: str
    description: str
    path: str  # as read_file takes it
    body: str

    def prompt(self, request: str = "") -> str:
        """What to say to have this skill followed."""
        guide = f"Follow this guide, from {self.path}. Paths in it are relative to that folder.\n\n{self.body}"
        return f"{request}\n\n{guide}".strip()


class Skills(NamedTuple):
    by_name: dict[str, Skill]
    problems: list[str]  # a line for each that is malformed

    def named(self, name: str) -> Skill:
        if name not in self.by_name:
            advice = did_you_mean(name, self.by_name) or f" Put one in {home() / 'skills' / 'NAME' / 'SKILL.md'}."
            raise UsageError(f'There is no skill "{name}".{advice}')
        return self.by_name[name]


def find_skills(workspace: Workspace) -> Skills:
    """The user's own come first, and a project cannot replace them."""
    skills = Skills({}, [])
    for folder in (home().absolute() / "skills", *(workspace.root / name for name in PROJECT_FOLDERS)):
        for path in sorted(folder.glob("*/SKILL.md")):
            try:
                skill = _read(path, workspace)
                skills.by_name.setdefault(skill.name, skill)
            except (HivemindError, OSError, ValueError) as error:
                skills.problems.append(f"The skill {workspace.name(path)} is left out: {str(error).rstrip('.')}.")
    return skills


def _read(path: Path, workspace: Workspace) -> Skill:
    text = workspace.open(workspace.resolve(str(path), skills=True)).shown
    if workspace.is_secret(str(path), text):
        raise ValueError("it may hold secrets")
    front = _FRONT_MATTER.match(text)
    if not front:
        raise ValueError("it must start with a name and a description between two lines of ---")
    fields = {key: _unquoted(" ".join(value.split())) for key, value in _FIELD.findall(front[1])}
    name = fields.get("name") or path.parent.name
    if not _NAME.fullmatch(name):
        raise ValueError("its name must be one word")
    if not fields.get("description"):
        raise ValueError("it has no description")
    return Skill(name, fields["description"], workspace.name(path), text[front.end() :].strip())


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
