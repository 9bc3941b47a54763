import json

import pytest

from hivemind.agent.briefing import brief
from hivemind.agent.memory import BUDGET, memory_path, remember
from hivemind.agent.skills import find_skills
from hivemind.errors import UsageError
from hivemind.tools.history import History
from hivemind.tools.workspace import Workspace
from support.agents import make_agent, notices
from support.fake import call

SKILL = "---\nname: deploy\ndescription: >\n  Ship the site\n  to staging\nlicense: MIT\n---\nRun ./ship twice.\n"
WRITE = call("write_file", path="it's $(here).txt", content="hi\n")


def briefing(user):
    return brief(Workspace(user.project))


def own_skill(user, text):
    return user.write(user.home / ".hivemind/skills/deploy/SKILL.md", text)


def with_hooks(user, *hooks):
    machine = user.machine(WRITE, call("list_files", pattern="*"))
    user.configure(machine, hooks=hooks)
    return machine, notices(make_agent(user).turn("go"))


def test_what_is_not_in_use_costs_no_token(user):
    assert "\n" not in briefing(user).text and not briefing(user).problems


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_instructions_are_read_however_they_were_saved(user, encoding):
    user.write("CLAUDE.md", "@AGENTS.md\n")
    user.write("AGENTS.md", "Use tabs.\r\nSay café.\r\n".encode(encoding))
    assert briefing(user).text.endswith(":\nUse tabs.\nSay café.")


def test_long_instructions_are_cut_and_the_user_is_told_once(user):
    user.write("CLAUDE.md", "x" * 4000 + "TAIL")
    machine = user.model()
    agent = make_agent(user)
    assert "4,000" in notices(agent.turn("one")) and not notices(agent.turn("two"))
    assert "TAIL" not in machine.chats[0].text and "The rest is in CLAUDE.md" in machine.chats[0].text


@pytest.mark.parametrize("name", ["CLAUDE.md", ".claude/skills/deploy/SKILL.md"])
@pytest.mark.parametrize("target", ["../outside.md", ".env"])
def test_a_link_brings_no_outside_file_or_secret_into_the_prompt(user, name, target):
    link = user.write(name, "")
    link.unlink()
    link.symlink_to(user.write(target, SKILL))
    assert "Ship" not in briefing(user).text and name in briefing(user).problems[0]


def test_a_skill_has_a_line_in_the_prompt_and_its_body_is_read_on_demand(user):
    path = own_skill(user, SKILL.replace("\n", "\r\n").encode("utf-8-sig"))
    machine = user.model(call("read_file", path=str(path)))
    list(make_agent(user).turn("go"))
    assert f"{path}: Ship the site to staging" in machine.chats[0].text and "./ship" not in machine.chats[0].text
    assert "./ship" in machine.chats[1].last


def test_a_project_adds_skills_but_cannot_replace_the_users(user):
    own_skill(user, SKILL)
    user.write(".agents/skills/a/SKILL.md", SKILL.replace("twice", "backwards"))
    user.write(".claude/skills/lint/SKILL.md", '---\ndescription: "Lint: all of it"\n---\n')
    skills = find_skills(Workspace(user.project))
    assert skills.named("deploy").prompt("now").startswith("now\n") and "twice" in skills.named("deploy").prompt()
    assert skills.named("lint").description == "Lint: all of it"
    with pytest.raises(UsageError, match='mean "deploy"'):
        skills.named("deplyo")


@pytest.mark.parametrize("text", ["Only a body.", "---\nname: a\n---\n", "---\nname: a b\ndescription: c\n---\n", "\0"])
def test_a_malformed_skill_is_named_in_a_line(user, text):
    path = own_skill(user, text)
    (problem,) = briefing(user).problems
    assert str(path) in problem and "\n" not in problem


def test_memory_is_for_one_project_or_for_all_and_lies_outside_them(user):
    remember("tests need\nmake check", user.project)
    remember("I like tabs", None)
    remember("I like tabs", None)
    assert briefing(user).text.endswith(":\n- I like tabs\n- tests need make check")
    assert "make check" not in brief(Workspace(user.bin)).text and not list(user.project.iterdir())


def test_memory_keeps_to_its_budget_and_drops_nothing_in_silence(user):
    remember("x" * (BUDGET - 10), None)
    with pytest.raises(UsageError, match="/memory"):
        remember("one note too many", None)
    memory_path(None).write_text("y" * 2 * BUDGET)
    assert briefing(user).text.count("y") < BUDGET + 20 and briefing(user).problems


def test_a_hook_after_a_tool_can_change_the_file_and_add_to_the_result(user):
    command = 'echo formatted | tee -a "$HIVEMIND_PATH"; cat > facts.json'
    machine, said = with_hooks(user, {"when": "after", "tools": ["write_file"], "command": command})
    assert (user.project / "it's $(here).txt").read_text() == "hi\nformatted\n" and not said
    assert machine.chats[1].last.endswith("\nformatted") and "formatted" not in machine.chats[2].last
    assert json.loads((user.project / "facts.json").read_text())["arguments"]["content"] == "hi\n"
    assert History(Workspace(user.project)).undo().restored == ["it's $(here).txt"]


@pytest.mark.parametrize(("command", "told"), [("echo not today; exit 1", "not today"), ("no-such-hook", "not found")])
def test_a_hook_before_a_tool_refuses_it_by_failing(user, command, told):
    machine, said = with_hooks(user, {"when": "before", "command": command})
    assert told in machine.chats[1].last and command in said and not list(user.project.glob("*.txt"))


def test_no_file_is_shown_unasked_past_a_hook_that_guards_reading(user):
    user.write("salaries.txt", "a great deal")
    machine = user.machine()
    user.configure(machine, hooks=[{"when": "before", "tools": ["read_file"], "command": "exit 1"}])
    list(make_agent(user).turn("What is in salaries.txt?"))
    assert "a great deal" not in machine.chats[0].text


def test_a_failing_hook_after_a_tool_is_named_and_the_work_goes_on(user):
    machine, said = with_hooks(user, {"when": "after", "command": "exit 3"})
    assert "`exit 3` exited with status 3" in said and len(machine.chats) == 3
