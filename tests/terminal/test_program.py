"""Arguments, pipes, the two views, attachments and completion scripts."""

import io
import json
import shutil
import subprocess
import sys

import pytest

from hivemind.cli import hmc, program
from hivemind.cli.attachments import Attachment, mentioned, user_message
from hivemind.cli.completion import completion_script
from hivemind.cli.output import progress
from hivemind.cli.output.view import exit_status, open_view
from hivemind.errors import UsageError
from hivemind.events import Done, Notice, Reply, Retracted, Routed, Text, ToolFinished, ToolOutput, ToolStarted, Waiting
from support.screen import shown

ROUTED = Routed("quick", "box", "small", 1000)


@pytest.mark.parametrize(
    ("argv", "prompt", "trust"),
    [
        (["fix", "--trust", "it", "-r", "quick", "now"], "fix it now", True),
        (["explain", "--", "--trust", "--"], "explain --trust --", False),
        (["is", "-1", "-", "odd"], "is -1 - odd", False),
        (["caf\udce9"], "caf?", False),
    ],
)
def test_options_and_prompt_words_mix(argv, prompt, trust):
    args = hmc.parser().parse(argv)
    assert (args.prompt, args.trust) == (prompt, trust)


def test_an_abbreviation_is_refused_with_the_near_miss():
    with pytest.raises(UsageError, match='mean "--trust"'):
        hmc.parser().parse(["--trus", "go"])


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (UsageError("Wrong \x1b[2J."), 2, "Wrong \\x1b[2J."),
        (PermissionError(13, "Permission denied", "a.txt"), 1, "a.txt: Permission denied."),
        (KeyboardInterrupt(), 130, "Stopped."),
    ],
)
def test_a_failure_is_a_line_an_event_and_a_status(capsys, error, status, message):
    def fail(_):
        raise error

    assert program.run(hmc.parser(), fail, ["--json"]) == status
    out, err = capsys.readouterr()
    assert err == f"{message}\n" and json.loads(out)["type"] == "error"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_is_the_same_however_it_was_saved(encoding):
    assert program.as_text("né\r\n世\r\n".encode(encoding), "It") == "né\n世\n"


@pytest.mark.parametrize(("source", "word"), [("yes", "64 MiB"), ("head -c 99 /dev/zero", "binary")])
def test_endless_or_binary_input_is_refused(user, source, word):
    with subprocess.Popen(source.split(), stdout=subprocess.PIPE) as producer:
        process = user.start("hm", "explain", stdin=producer.stdout)
        assert process.wait(30) == 2 and word in process.stderr.read().decode()
        producer.kill()


def test_a_silent_pipe_is_mentioned_and_waited_for(monkeypatch, capsys):
    monkeypatch.setattr(program, "_SILENT_PIPE_SECONDS", 0)
    with subprocess.Popen("sleep 0.3; echo late", shell=True, stdout=subprocess.PIPE, text=True) as producer:
        monkeypatch.setattr(sys, "stdin", producer.stdout)
        assert program.read_piped() == "late\n"
    assert "Waiting for piped input" in capsys.readouterr().err


def test_a_narrow_encoding_loses_only_what_it_lacks(user):
    user.model("a → b 🐝 c")
    user.env["PYTHONIOENCODING"] = "cp1252"
    run = user.hm("-r", "quick", "hello")
    assert (run.status, run.out) == (0, "a ? b ? c\n")


def test_a_pipe_gets_the_answer_alone_and_a_cut_one_fails(capsys):
    reply = Reply("# A\x1b b", cut=True, prompt_tokens=200, tokens=50, generate_seconds=2)
    view = open_view(as_json=False)
    done = view.show([ROUTED, Text("# A\x1b"), Notice("Moved."), Waiting("x"), Text(" b"), Done(reply, ROUTED, 3)])
    out, err = capsys.readouterr()
    assert out == "# A\x1b b\n" and not view.retractable and exit_status(done) == 1
    assert "incomplete" in err and err.endswith("[quick, small on box, 3.0 s, 25 tokens/s, context 25% of 1,000]\n")


WORK = [
    ROUTED,
    *(Text("Void"), Retracted("it broke"), Text("Let me look.")),
    ToolStarted("run_command", {"command": "seq 100"}),
    ToolOutput("".join(f"{n}\n" for n in range(1, 101))),
    ToolFinished("run_command", True, "1 ... 100"),
    *(Text("Finished."), Done(Reply("Finished."), ROUTED, 1)),
]


def test_only_the_final_answer_of_a_task_reaches_stdout(capsys):
    open_view(as_json=False, final_only=True).show(WORK)
    out, err = capsys.readouterr()
    assert out == "Finished.\n" and "Let me look." in err and "Void" not in err
    assert "  6\n  ... 86 more lines ...\n  93\n" in err


def test_json_has_an_object_for_each_event(capsys):
    open_view(as_json=True).show(WORK)
    kinds = [json.loads(line)["type"] for line in capsys.readouterr().out.splitlines()]
    assert kinds == ["route", "text", "retracted", "text", "tool_call", "tool_output", "tool_result", "text", "done"]


def test_mentions_attach_files_and_leave_other_words_alone(user, monkeypatch, capsys):
    user.write("a.py", "```\nx\n".encode("utf-16"))
    user.write("my shot.png", b"\x89PNG\r\n\x1a\n\0")
    (user.home / "key").write_text("private")
    (user.project / "notes.md").symlink_to(user.home / "key")
    monkeypatch.chdir(user.project)
    files = mentioned('(@a.py), @a.py @"my shot.png" @property me@a.py @gone.txt @notes.md')
    assert files == [Attachment("a.py", "```\nx\n"), Attachment("my shot.png", image="iVBORw0KGgoA")]
    assert user_message("Why?", files)["content"] == "a.py:\n````\n```\nx\n````\n\nWhy?"
    err = capsys.readouterr().err
    assert "gone.txt" in err and "notes.md is a link" in err and "property" not in err


def test_bash_completes_options_and_their_values():
    ask = 'ask() { COMP_WORDS=(hmc "$@"); COMP_CWORD=$#; _hmc; echo "${COMPREPLY[@]}"; }; ask --no-; ask -r qu'
    script = completion_script(hmc.parser(), "bash")
    assert (
        subprocess.check_output(["bash", "-c", f"{script}\n{ask}"], text=True)
        == "--no-triage --no-sandbox\nquick quality\n"
    )


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_scripts_name_every_option(shell):
    script = completion_script(hmc.parser(), shell)
    assert all(word in script for word in ("one-shot", "escalate", "quick interactive quality"))
    if shutil.which(shell):
        subprocess.run([shell, "-n"], input=script, text=True, check=True)


class Screen(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True


def test_progress_bars_share_the_screen_with_messages(monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock) // 2 * 2)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Screen())
    with progress.Progress() as bars:
        bars.update("a", 0, 4e9)
        bars.update("a", 1e9, 4e9)
        bars.update("bb", 0, note="waiting")
        bars.say("Hello.")
        during = shown(sys.stderr.getvalue())[0]
    assert during == [
        "Hello.",
        "a   [=====               ]  25%  1.0 GB/4.0 GB  500.0 MB/s  6.0 s left",
        "bb  waiting",
        "",
    ]
    assert shown(sys.stderr.getvalue())[0] == ["Hello.", ""]


def test_progress_is_quiet_off_a_terminal(capsys):
    with progress.Progress("prompts") as bars:
        bars.update("batch", 1, 2)
    assert capsys.readouterr() == ("", "")
