"""Commands never hang, flood or outlive their run."""

import signal
import subprocess
import sys
import tracemalloc

import pytest

from hivemind.cancel import Cancel
from hivemind.errors import Cancelled
from hivemind.events import ToolOutput
from support.tools import Tools, is_running
from support.user import CHECKOUT, eventually

CHILD = "sleep 60 & echo $!; wait"


def test_the_model_gets_both_streams_and_the_status(tools):
    assert tools.ok("run_command", command="true") == "[exit status 0]"
    command = r"printf '\033[31mred\033[0m \377\n'; echo err >&2; exit 3"
    assert tools.refused("run_command", command=command) == "red \ufffd\nerr\n[exit status 3]"
    assert tools.refused("run_command", command="kill -TERM $$") == "[killed by signal 15]"


def test_output_is_live(user, tools):
    events = tools.start("run_command", command="echo early; until [ -e go ]; do sleep 0.01; done")
    assert next(events) == ToolOutput("early\n")
    user.write("go", "")
    assert list(events)[-1].ok


def test_nothing_waits_for_a_person(user, tools, monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", "sleep 600 #")
    user.git("init", "-q")
    commit = "git -c user.name=T -c user.email=t@example.invalid commit --allow-empty"
    assert "through" in tools.ok("run_command", command=f"cat; read x < /dev/tty; {commit}; echo through")


def test_a_background_server_runs_on_and_can_log(user, tools):
    command = "(until [ -e go ]; do sleep 0.01; done; seq 100000; touch logged) & echo up"
    assert tools.ok("run_command", command=command).startswith("up")
    user.write("go", "")
    eventually((user.project / "logged").exists)


def test_a_flood_takes_little_memory_and_keeps_both_ends(tools):
    tools.ok("run_command", command="true")
    tracemalloc.start()
    text = tools.ok("run_command", command="echo first; head -c 50000000 /dev/zero | tr '\\0' x; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.startswith("first") and "left out" in text and "last\n" in text
    assert len(text) <= 10_000 and peak < 10_000_000


def test_a_small_context_still_gets_the_end(tools):
    tools.max_chars = 800
    text = tools.ok("run_command", command="seq 9999")
    assert len(text) <= 800 and text.endswith("9999\n[exit status 0]")


def test_the_time_limit_ends_the_whole_tree(user):
    # With job control on, the child is in a process group of its own.
    text = Tools(user.project, timeout=1).refused("run_command", command="set -m; " * (sys.platform == "linux") + CHILD)
    assert "time limit of 1 s" in text
    eventually(lambda: not is_running(int(text.split()[0])))


@pytest.mark.parametrize("how", ["cancel", "ctrl-c"])
def test_stopping_ends_the_tree_and_tells_what_was_printed(tools, how):
    tools.cancel = Cancel()
    events = tools.start("run_command", command=CHILD)
    child = int(next(events).text)
    result = events.throw(KeyboardInterrupt) if how == "ctrl-c" else tools.cancel.set() or next(events)
    assert result.text == f"{child}\n[interrupted by the user]"
    with pytest.raises((KeyboardInterrupt, Cancelled)):
        next(events)
    eventually(lambda: not is_running(child))


def test_leaving_the_events_unread_ends_the_tree(tools):
    events = tools.start("run_command", command=CHILD)
    child = int(next(events).text)
    events.close()
    eventually(lambda: not is_running(child))


@pytest.mark.parametrize("ending", [None, signal.SIGKILL])
def test_a_background_server_ends_with_the_program_however_that_ends(user, ending):
    script = """if True:
        import pathlib, sys
        from hivemind.config import Commands
        from hivemind.tools.shell import Shell
        shell = Shell(pathlib.Path(sys.argv[1]), Commands(), sandbox=False)
        print(shell.run("sleep 60 >/dev/null 2>&1 & echo $!").output, flush=True)
        sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, user.project], cwd=CHECKOUT, **pipes) as program:
        child = int(program.stdout.readline())
        assert is_running(child)
        if ending:
            program.send_signal(ending)
    eventually(lambda: not is_running(child))


def test_the_runner_takes_variables_and_input(tools):
    shell = tools.toolbox.shell
    assert shell.run('echo "$WORD"; wc -c | tr -d " "', env={"WORD": "$(x)"}, stdin=bytes(10**6)) == (
        0,
        "$(x)\n1000000\n",
    )
    assert shell.run("exit 4", stdin=bytes(10**6)) == (4, "")


@pytest.mark.parametrize("command", [" ", "echo \0", "echo \ud800", "#" * 200_000], ids=len)
def test_what_no_shell_can_run_is_an_error(tools, command):
    assert "command" in tools.refused("run_command", command=command)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("mkdir -p .git/hooks; echo true > .git/hooks/pre-push", "pre-push"),
        ("mv .git store; echo 'gitdir: store' > .git; echo true > store/hooks/pre-push", "pre-push"),
        ("git config core.hooksPath own; mkdir own; echo true > own/pre-push", "own/pre-push"),
        ("git config core.fsmonitor true", "core.fsmonitor"),
        ("git config alias.st '!true'", "alias.st"),
        ("git config diff.word.textconv cat", "diff.textconv"),
        ("git config include.path ../more", "include.path"),
    ],
)
def test_a_command_that_gives_git_a_program_is_reported_once(user, tools, command, named):
    user.git("init", "-q")
    tools.ok("run_command", command=command)
    assert named in tools.notices
    tools.ok("run_command", command="true")
    assert tools.notices == ""


def test_ordinary_git_work_is_not(tools):
    tools.ok("run_command", command="git init -q; git config user.name Ada; git remote add origin ../elsewhere")
    assert tools.notices == ""
