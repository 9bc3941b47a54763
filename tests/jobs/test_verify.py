"""`hmc --verify`, from outside."""

import os
import re
import signal
from pathlib import Path

import pytest

from hivemind.jobs.attempts import REPAIRS
from support.fake import Say, call
from support.user import eventually

CHECK = "grep -q blue colour.txt || { echo the sky is not $(cat colour.txt); exit 3; }"


def paints(colour):
    return call("write_file", path="colour.txt", content=colour)


@pytest.fixture(autouse=True)
def colour(user):
    """The file to be changed. After each test, nothing of any copy is left."""
    temporary = user.folder / "tmp"
    temporary.mkdir()
    user.env["TMPDIR"] = str(temporary)
    yield user.write("colour.txt", "grey")
    assert not list(temporary.iterdir())
    assert len(list(user.home.glob(".hivemind/projects/*"))) <= 1


def report(run):
    return Path(re.search(r"[Rr]eport: (.*report\.md)", run.err)[1]).read_text()


def test_the_first_attempt_to_pass_stops_the_others_and_can_be_undone(user, colour):
    slow = user.machine(call("write_file", path="litter", content="x"), Say("a b", words=1, then="stall"))
    quick = user.machine(
        paints("red"), "Done.", paints("blue"), lambda _: eventually(lambda: slow.chats[1:]) or "Blue."
    )
    user.configure(slow, quick)
    run = user.hmc("--trust", "--verify", f"touch result.xml; {CHECK}", "go")
    assert (run.status, run.out, colour.read_text()) == (0, "Blue.\n", "blue")
    assert "the sky is not red" in quick.chats[2].last
    assert not (user.project / "litter").exists()
    assert re.search(r"box1 \(medium:7b\)\n- Work: \d+ tokens.*\n- Checks: 2\n- Changed: colour.txt\n", report(run))
    user.run("hmc", "--undo")
    assert colour.read_text() == "grey"


def test_when_none_passes_the_best_attempt_is_kept_as_a_patch(user, colour):
    user.git("init", "-q", "..")
    user.configure(user.machine(paints("9 failed")), user.machine(paints("1 failed")))
    run = user.hmc("--trust", "--verify", CHECK, "go")
    assert (run.status, colour.read_text()) == (1, "grey")
    assert report(run).count(f"Checks: {REPAIRS + 1}") == 2
    user.git("apply", re.search(r"git apply (.*)", run.err)[1])
    assert colour.read_text() == "1 failed"


def test_an_attempt_goes_on_elsewhere_when_its_machine_dies(user, colour):
    dying = user.machine(call("write_file", path="first", content="x"), lambda _: dying.close() or "never heard")
    user.configure(dying, user.machine(paints("blue")))
    run = user.hmc("--trust", "--verify", CHECK, "--best-of", "1", "go")
    assert (run.status, colour.read_text(), (user.project / "first").exists()) == (0, "blue", True)
    assert "box0, then box1" in report(run)


def test_a_change_that_passes_only_in_the_copy_is_taken_back(user, colour):
    user.model(paints("blue"))
    run = user.hmc("--trust", "--verify", 'test -n "$HIVEMIND_COPY"', "go")
    assert (run.status, colour.read_text()) == (1, "grey")
    assert "In the project itself the check failed" in run.err


def test_a_check_that_passes_with_nothing_done_is_no_success(user):
    user.model()
    run = user.hmc("--trust", "--verify", "true", "go")
    assert run.status == 1
    assert "No attempt changed anything" in run.err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "terminated"])
def test_an_interruption_leaves_no_process(user, colour, how):
    user.model(paints("blue"))
    process = user.start("hmc", "--one-shot", "--trust", "--verify", "echo $$ > pid; exec sleep 600", "go")
    eventually(lambda: any(path.read_text() for path in user.folder.glob("tmp/*/*/*/pid")))
    pid = int(next(user.folder.glob("tmp/*/*/*/pid")).read_text())
    process.send_signal(how)
    assert (process.wait(30), colour.read_text()) == (130, "grey")
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_on_a_terminal_there_is_one_question_and_a_changed_check_is_pointed_out(user, colour):
    user.write("check.sh", "exit 1")
    weakens = call("write_file", path="check.sh", content="exit 0")
    machine = user.model(call("run_command", command="touch unasked"), paints("blue"), weakens)
    terminal = user.terminal("hmc", "--no-triage", "--verify", "sh check.sh", "go")
    terminal.expect("It changes the tests or the check itself: check.sh.")
    terminal.expect("[y]es")
    assert colour.read_text() == "grey"
    assert "Only the check can be run" in machine.chats[1].last
    terminal.press("y\r")
    terminal.expect("You:")
    assert colour.read_text() == "blue"
    terminal.press("/undo\r")
    terminal.expect("Put back check.sh, colour.txt")


def test_with_nobody_to_ask_and_no_trust_nothing_is_run(user):
    machine = user.model()
    run = user.hmc("--verify", "true", "go")
    assert (run.status, machine.chats) == (1, [])
    assert "--trust" in run.err


def test_the_question_counts_changed_lines_and_a_sentence_starts_new_attempts(user, colour):
    user.write("notes", "keep\n-- a/x\n")
    machine = user.model(
        paints("blue"), call("write_file", path="notes", content="keep\n"), "Done.", paints("dark blue")
    )
    terminal = user.terminal("hmc", "--no-triage", "--verify", CHECK, "go")
    terminal.expect("Write colour.txt, notes (+1 -2)?")
    terminal.expect("instead: ")
    terminal.press("make it darker\r")
    terminal.expect("Write colour.txt (+1 -1)?")
    terminal.expect("instead: ")
    terminal.press("y\r")
    terminal.expect("You:")
    assert colour.read_text() == "dark blue"
    assert "+blue" in machine.chats[3].text and "make it darker" in machine.chats[3].text


def test_the_copies_of_a_killed_run_go_with_the_next_run_and_those_of_a_live_one_stay(user):
    user.model(paints("blue"))
    process = user.start("hmc", "--one-shot", "--trust", "--verify", "touch begun; exec sleep 600", "go")
    eventually(lambda: any(user.folder.glob("tmp/*/*/*/begun")))
    user.model()
    user.hmc("--trust", "--verify", "true", "go")
    assert any(user.folder.glob("tmp/*/*/*/begun"))
    process.kill()
    process.wait()
    user.hmc("--trust", "--verify", "true", "go")
    assert not any(user.folder.glob("tmp/*"))


def test_taking_a_change_back_never_undoes_an_earlier_prompt(user, colour):
    user.model(call("write_file", path="earlier", content="x"), "Done.", paints("blue"))
    user.hmc("--trust", "first")
    run = user.hmc("--trust", "--verify", 'test -n "$HIVEMIND_COPY" || { printf grey > colour.txt; exit 1; }', "go")
    assert (run.status, (user.project / "earlier").exists()) == (1, True)


def test_a_file_that_cannot_be_taken_back_is_named(user, colour):
    user.model(paints("blue"))
    run = user.hmc("--trust", "--verify", 'printf " sky" >> colour.txt; test -n "$HIVEMIND_COPY"', "go")
    assert colour.read_text() == "blue sky" and "taken back, except in colour.txt" in run.err


def test_a_git_hook_that_the_last_check_leaves_is_pointed_out(user):
    user.git("init", "-q")
    user.model(paints("blue"))
    run = user.hmc("--trust", "--verify", "mkdir -p .git/hooks; touch .git/hooks/pre-commit", "go")
    assert f"set the git hook {user.project}/.git/hooks/pre-commit" in run.err
