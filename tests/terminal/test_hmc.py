"""`hmc` as a user meets it: confirmations, sessions and commands."""

import sys
import threading

import pytest

from support.fake import Say, call
from support.screen import at_prompt, enter, leave
from support.user import CHECKOUT, eventually

ASKED = "instead:"


def hmc(user, *arguments):
    return user.terminal("hmc", "--no-triage", *arguments)


def write(name, content="text\n"):
    return call("write_file", path=name, content=content)


def run(command):
    return call("run_command", command=command)


def test_a_diff_is_shown_whole_on_request_and_a_refusal_can_say_why(user):
    machine = user.model(write("a.txt", "".join(f"line {n}\n" for n in range(100))), write("b.txt"), "Finished.")
    terminal = hmc(user, "go")
    terminal.expect("Write a.txt (+100 -0)?")
    assert "\x1b[32m+line 0" in terminal.raw and "line 99" not in terminal.text
    enter(terminal, "", "v", label=ASKED)
    terminal.expect("+line 99")
    enter(terminal, "yes but call it b.txt", "y", label=ASKED)
    leave(terminal)
    assert "yes but call it b.txt" in machine.chats[1].last
    assert [path.name for path in user.project.glob("*.txt")] == ["b.txt"]


def test_always_covers_edits_or_one_exact_command_until_the_session_ends(user):
    again = run("echo . >> log")
    user.model(write("a"), write("b"), again, again, run("echo .. >> log"), write(".env"), "Finished.", write("c"))
    terminal = hmc(user, "go")
    enter(terminal, "a", "a", "n", "a", "n", label=ASKED)
    enter(terminal, "/clear", "more")
    enter(terminal, "n", label=ASKED)
    leave(terminal)
    assert sorted(path.name for path in user.project.iterdir()) == [".hivemind", "a", "b", "log"]
    assert (user.project / "log").read_text() == ".\n.\n"


def test_a_confirmation_hides_nothing_and_takes_no_key_from_before_it(user):
    typed = threading.Event()
    command = "touch ran #\r\x1b[2K\u202e\u200b" + "\n" * 50 + "ls"
    machine = user.model(lambda _: typed.wait(20) and run(command))
    terminal = hmc(user, "go")
    eventually(lambda: machine.chats)
    terminal.press("y\r")
    terminal.expect("queued: y")
    typed.set()
    terminal.expect(r"$ touch ran #\r\x1b[2K\u202e\u200b")
    terminal.expect("in 51 lines")
    at_prompt(terminal, ASKED)
    terminal.press("\x03")
    leave(terminal)
    assert not (user.project / "ran").exists() and len(machine.chats) == 1


def test_trust_shows_each_change_and_still_asks_about_a_secret(user):
    user.write(".env", "KEY=quince\n")
    machine = user.model(write("a.txt"), call("read_file", path=".env"), "Finished.")
    terminal = hmc(user, "--trust", "go")
    terminal.expect("+text")
    terminal.expect("read .env? It may hold secrets.")
    enter(terminal, "y", label=ASKED)
    leave(terminal)
    assert "quince" in machine.chats[2].last


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_with_nobody_to_ask_a_change_is_refused_and_the_run_fails(user, flags):
    user.model(write("a.txt"), "I could not.")
    result = user.hmc(*flags, "go")
    assert result.status == 1 and "--trust" in result.err and not (user.project / "a.txt").exists()
    assert not flags or result.events[-1]["type"] == "error"


def test_one_shot_takes_piped_text_prints_the_answer_alone_and_can_be_undone(user):
    user.write("private.txt", "quince")
    machine = user.model(Say("First I write.", write("a.txt").calls), "Finished.")
    result = user.hmc("--trust", "go", stdin="a log that names @private.txt")
    assert (result.status, result.out) == (0, "Finished.\n") and "\x1b" not in result.err
    assert machine.chats[0].last == "go\n\na log that names @private.txt"
    assert [user.run("hmc", "--undo").status for _ in range(2)] == [0, 1] and not (user.project / "a.txt").exists()


def test_plan_mode_changes_nothing_even_under_trust(user):
    user.model(write("a.txt"), "My plan.", write("b.txt"), "Finished.")
    terminal = hmc(user, "--trust")
    enter(terminal, "/plan go")
    enter(terminal, "/plan", label="(plan) You:")
    enter(terminal, "go")
    leave(terminal)
    assert [path.name for path in user.project.glob("*.txt")] == ["b.txt"]


def test_diff_undo_and_the_users_own_command_are_told_to_the_model(user):
    path = user.write("a.txt", "old\n")
    machine = user.model(call("edit_file", path="a.txt", old_text="old", new_text="new"), "Finished.")
    terminal = hmc(user, "--trust", "go")
    enter(terminal, "/diff")
    terminal.expect("+new")
    enter(terminal, "/undo", "!printf 'qui%s' nce; exit 3")
    terminal.expect("quince")
    enter(terminal, "and now?")
    leave(terminal)
    assert path.read_text() == "old\n"
    assert all(sign in machine.chats[2].text for sign in ("undid", "quince", "status 3"))


def test_the_last_session_is_offered_and_older_ones_can_be_opened(user):
    machine = user.model()
    user.hmc("about apples")
    user.hmc("about pears")
    terminal = hmc(user)
    terminal.expect("about pears")
    enter(terminal, "y", label="[Y/n]")
    enter(terminal, "one", "/sessions")
    terminal.expect("1  just now, 1 prompt: about apples")
    enter(terminal, "/resume 9", "/resume 1", "two", "/retry", "/session", "/save")
    leave(terminal)
    assert [("pears" in it.text, "apples" in it.text) for it in machine.chats[2:]] == [(1, 0), (0, 1), (0, 1)]
    assert machine.chats[3].messages == machine.chats[4].messages and machine.warm_ups
    assert "session.json" in terminal.text and 'no session "9"' in terminal.text


def test_compact_shrinks_the_conversation(user):
    machine = user.model(" ".join(f"word{n}" for n in range(400)), "Second.", "My notes.")
    terminal = hmc(user, "tell me")
    enter(terminal, "more", "/compact", "go on")
    leave(terminal)
    assert "My notes." in machine.chats[-1].text and "word200" not in machine.chats[-1].text


def test_skills_and_memory(user):
    user.write(".agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ship it\n---\nTag with quince.\n")
    user.write(".agents/skills/broken/SKILL.md", "no front matter")
    machine = user.model()
    user.env["EDITOR"] = "echo '- by editor' >>"
    terminal = hmc(user)
    enter(terminal, "/remember use tabs", "/remember --all be brief", "/memory edit", "/skill", "/skill shp")
    enter(terminal, "/skill ship now")
    leave(terminal)
    assert all(sign in machine.chats[0].text for sign in ("use tabs", "be brief", "by editor", "quince", "now"))
    assert all(sign in terminal.text for sign in ("ship: Ship it", "broken", 'mean "ship"', "- be brief"))


def test_a_tool_of_an_mcp_server_is_confirmed_with_its_arguments(user):
    user.write("a.txt", "quince")
    machine = user.machine(call("own_read_file", path="a.txt"), "Finished.")
    own = {"command": sys.executable, "args": [str(CHECKOUT / "hivemind_mcp.py")], "tools": ["read_file"]}
    user.configure(machine, mcpServers={"own": own, "absent": {"command": "no-such-program"}})
    terminal = hmc(user, "go")
    terminal.expect('"absent"')
    terminal.expect('"path": "a.txt"')
    enter(terminal, "y", label=ASKED)
    leave(terminal)
    assert "quince" in machine.chats[1].last


def test_a_prompt_that_can_never_fit_does_not_spoil_the_session(user):
    user.write("big.txt", "many words " * 100_000)
    machine = user.model()
    terminal = hmc(user, "read @big.txt")
    enter(terminal, "hello")
    leave(terminal)
    assert machine.chats[-1].last == "hello" and machine.chats[-1].outcome == "finished"


def test_running_without_a_sandbox_is_said_first(user):
    user.model()
    assert "unconfined" in user.hmc("--no-sandbox", "hello").err.splitlines()[0]
