"""`hm -i` on a pseudo-terminal: the line editor, and the commands that `hmc` has too."""

import json
import termios
import threading

from support.fake import LARGE, MEDIUM, SMALL, Fail, Model, Say
from support.screen import at_prompt, enter, leave, shown
from support.user import eventually

UP, LEFT = "\x1b[A", "\x1b[D"


def chat(user, *arguments, **settings):
    return user.terminal("hm", "-i", "-r", "quick", *arguments, **settings)


def program(user, name, script):
    (user.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (user.bin / name).chmod(0o755)


def test_editing_across_wrapped_wide_text_shows_what_is_sent(user):
    machine = user.model()
    terminal = chat(user, columns=20)
    at_prompt(terminal)
    terminal.press("一二三四五六七八九十")
    terminal.expect("十")
    terminal.press(LEFT * 4 + "x")
    eventually(lambda: terminal.read() or "x" in terminal.text[terminal.position :])
    lines, (row, column) = shown(terminal.raw, 20)
    assert (lines[row - 1 :], column) == (["You: 一二三四五六x", "七八九十"], 0)
    terminal.press("\r")
    leave(terminal)
    assert machine.chats[0].last == "一二三四五六x七八九十"


def test_a_paste_is_one_prompt_with_or_without_brackets(user):
    machine = user.model()
    terminal = chat(user)
    for paste in ("/quit\r\tsecond\r", "\x1b[200~/quit\r\tsecond\r\x1b[201~"):
        at_prompt(terminal)
        terminal.press(paste)
        terminal.expect("second")
        terminal.press("\r")
        terminal.expect("An answer.")
    leave(terminal)
    assert [it.last for it in machine.chats] == ["/quit\n\tsecond"] * 2


def test_history_outlives_the_run_and_can_be_searched(user):
    machine = user.model()
    first = chat(user)
    enter(first, "about Apples", "about pears")
    leave(first)
    second = chat(user)
    enter(second, f"{UP} again", "\x12appl")
    leave(second)
    assert [it.last for it in machine.chats[2:]] == ["about pears again", "about Apples"]


def test_route_model_and_thinking_can_be_changed_in_mid_conversation(user):
    machine = user.model("One.", Say("Two.", thinking="Hidden."), Say("Three.", thinking="Pondering."))
    terminal = chat(user)
    at_prompt(terminal)
    terminal.press("/m med\t")
    terminal.expect(MEDIUM.name)
    terminal.press("\r")
    enter(terminal, "first", "/r qualty", "/m absent", "/r quality", "second", "/think high", "/think show", "third")
    enter(terminal, "/m", "/m 3", "/hlep", "/help", "/etc/hosts is empty")
    leave(terminal)
    assert [it.model for it in machine.chats] == [MEDIUM.name, LARGE.name, LARGE.name, SMALL.name]
    assert "One." in machine.chats[3].text and machine.chats[2].body["think"] == "high"
    assert "Pondering." in terminal.text and "Hidden." not in terminal.text
    assert all(sign in terminal.text for sign in ('mean "quality"', 'mean "/help"', "absent", "/export FILE"))


def test_ctrl_c_and_esc_hang_up_and_keep_the_chat(user):
    stalled = Say("Half of an answer never ends", words=4, then="stall")
    machine = user.model(stalled, stalled)
    terminal = chat(user)
    for number, key in enumerate("\x03\x1b"):
        enter(terminal, f"question {number}")
        terminal.expect("Half of")
        terminal.press(key)
        eventually(lambda number=number: machine.chats[number].outcome == "abandoned")
    enter(terminal, "go on")
    leave(terminal)
    assert "question 0\nHalf of" in machine.chats[2].text
    assert termios.tcgetattr(terminal.descriptor)[3] & termios.ECHO


def test_the_wait_is_shown_and_typing_meanwhile_is_queued(user):
    go = threading.Event()
    machine = user.model(lambda _: go.wait(20) and "**First**.")
    terminal = chat(user, "hello")
    terminal.expect(" s")
    terminal.press("and then\r")
    terminal.expect("queued: and then")
    go.set()
    terminal.expect("An answer.")
    leave(terminal)
    lines, _ = shown(terminal.raw)
    assert lines[0] == "First." and lines[1].startswith(f"[quick, {SMALL.name} on box0, ") and "context" in lines[1]
    assert machine.chats[1].last == "and then"


def test_a_silence_in_mid_answer_is_shown_below_the_text(user):
    user.model(Say("Half of an answer", words=3, then="stall"))
    terminal = chat(user, "hello")
    terminal.expect("Half of")
    terminal.expect("\x1b7\r\n")
    terminal.expect(" s")
    terminal.press("\x03")
    terminal.expect("\x1b8")
    leave(terminal)


def test_retry_replaces_an_answer_or_repeats_a_prompt_that_failed(user):
    machine = user.model("Poor.", "Better.", Fail(400, {"error": "not now"}))
    terminal = chat(user)
    enter(terminal, "first", "/retry", "second", "/retry")
    leave(terminal)
    assert machine.chats[-1].text == "first\nBetter.\nsecond"


def test_the_editor_the_clipboard_and_export(user):
    machine = user.model("Run:\n```sh\nls -l\n```")
    program(user, "my-editor", 'printf " and\\r\\nmore\\r\\n" >> "$1"')
    program(user, "pbcopy", "cat > clipboard")
    user.env["EDITOR"] = "my-editor"
    user.write("taken.md", "mine")
    terminal = chat(user)
    enter(terminal, "/edit this", "/copy code", "/export taken.md", "/export chat.md", "that\x07")
    leave(terminal)
    assert [it.last for it in machine.chats] == ["this and\nmore", "that and\nmore"]
    assert (user.project / "clipboard").read_text() == "ls -l" and (user.project / "taken.md").read_text() == "mine"
    assert "## You\n\nthis and\nmore\n\n## Hivemind\n\nRun:" in (user.project / "chat.md").read_text()


def test_a_terminal_without_escape_codes_gets_none(user):
    machine = user.model("**Yes**")
    user.env["TERM"] = "dumb"
    terminal = chat(user)
    enter(terminal, "hellp\x7fo")
    leave(terminal)
    assert machine.chats[0].last == "hello" and "\x1b" not in terminal.raw


def test_a_conversation_that_outgrows_the_context_is_compacted_and_says_so(user):
    machine = user.model(default="word " * 300, models=[Model(SMALL.name, 3, context=2048)])
    prompts = ["my name is Ada", *(f"question {n}" for n in range(8)), "too long " * 2000, "last"]
    run = user.hm("-i", "-r", "quick", stdin="\n".join(prompts))
    assert run.status == 0 and "Compacted" in run.err
    assert all(it.prompt_tokens < 2048 for it in machine.chats)
    assert (
        machine.chats[-1].last == "last"
        and "Ada" in machine.chats[-1].text
        and "too long" not in machine.chats[-1].text
    )


def test_chat_and_single_answers_continue_each_other(user):
    machine = user.model("One.", "Two.")
    user.hm("-s", "Be brief.", "first")
    user.hm("-i", "-c", stdin="second\n")
    user.hm("-c", "third")
    assert machine.chats[2].text == "Be brief.\nfirst\nOne.\nsecond\nTwo.\nthird"
    path = user.home / ".hivemind/conversation.json"
    assert path.stat().st_mode & 0o077 == 0
    path.write_text(json.dumps({"version": 2, "messages": []}))
    assert "Cannot continue" in user.hm("-c", "fourth").err
