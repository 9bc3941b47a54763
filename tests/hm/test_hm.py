"""`hm` as it is typed and piped."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support.asking import WORDS
from support.fake import LARGE, MEDIUM, MODEL_OF, SMALL, Model, Say
from support.user import CHECKOUT, eventually

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)


def test_stdout_is_the_answer_alone_and_stderr_a_plain_receipt(user):
    user.model(Say("**Grüße**, 世界", thinking="Let me see."))
    run = user.hm("-r", "quality", "hello")
    assert (run.status, run.out) == (0, "**Grüße**, 世界\n")
    assert run.err.startswith(f"[quality, {LARGE.name} on box0, ") and run.err.count("\n") == 1


def test_the_prompt_is_triaged_and_piped_material_is_not(user):
    machine = user.model()
    user.hm("python one-liner to reverse a string", stdin="distributed consensus deadlock architecture\n" * 20)
    assert machine.chats[0].model == SMALL.name and "consensus" in machine.chats[0].last


def test_options_may_follow_the_words_of_the_prompt(user):
    machine = user.model()
    user.hm("several", "words", "-r", "interactive", "-s", "Be brief.")
    assert machine.chats[0].model == MEDIUM.name
    assert [message["content"] for message in machine.chats[0].messages] == ["Be brief.", "several words"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_piped_text_is_the_same_however_it_was_saved(user, encoding):
    machine = user.model()
    user.hm("-r", "quick", stdin="café\r\nolé\r\n".encode(encoding))
    assert machine.chats[0].last == "café\nolé"


def test_late_input_on_a_pipe_that_does_not_block_is_waited_for(user):
    machine = user.model()
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading), open(writing, "w") as pipe:
        process = user.start("hm", "-r", "quick", "explain", stdin=reading)
        eventually(lambda: os.get_blocking(reading) or process.poll() is not None)
        pipe.write("late words")
    assert process.wait(30) == 0 and "late words" in machine.chats[0].last


def test_json_events(user):
    user.model(Say("One two.", thinking="Hm."))
    events = [event for event in user.hm("--json", "-r", "quality", "hello").events if event["type"] != "waiting"]
    assert [event["type"] for event in events] == ["route", "thinking", "text", "text", "done"]
    assert (events[0]["machine"], events[0]["model"], events[-1]["tokens"]) == ("box0", LARGE.name, 2)


def test_a_conversation_is_continued_on_its_route_with_files_and_a_schema(user):
    machine = user.model("Noted.", '{"n": 1}')
    user.write("notes.txt", "the word is quince")
    user.write("schema.json", '{"type": "object"}'.encode("utf-16"))
    user.hm("-r", "quality", "-f", "notes.txt", "read this")
    assert user.hm("-c", "--schema", "schema.json", "yes, do it").out == '{"n": 1}\n'
    chat = machine.chats[1]
    assert "quince" in chat.text and "Noted." in chat.text
    assert (chat.model, chat.body["format"]) == (LARGE.name, {"type": "object"})


def test_an_image_is_sent_to_a_model_that_can_see(user):
    machine = user.model(models=[MEDIUM, Model("seer:4b", 4, ("completion", "vision"))])
    user.write("shot.png", PNG)
    user.hm("-f", "shot.png", "what is this?")
    assert machine.chats[0].model == "seer:4b" and len(machine.chats[0].messages[0]["images"]) == 1


@pytest.mark.parametrize(
    ("arguments", "stdin", "word"),
    [
        (["-r", "qualty", "hi"], None, '"quality"'),
        (["-m", "nope:1b", "hi"], None, "nope:1b"),
        (["--stats"], None, "--status"),
        (["--status", "hi"], None, "takes no prompt"),
        ([], b" \n", "prompt is empty"),
        (["what is this"], bytes(range(256)), "binary"),
        (["--config", "absent.json", "hi"], None, "absent.json"),
        (["-f", "absent.txt", "hi"], None, "absent.txt"),
        (["--schema", "absent.json", "hi"], None, "absent.json"),
        (["-c", "hi"], None, "no conversation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_nothing_is_asked(user, arguments, stdin, word):
    machine = user.model()
    run = user.hm(*arguments, stdin=stdin)
    assert (run.status, run.out) == (2, "") and word in run.err and not machine.chats


@pytest.mark.parametrize(
    ("reply", "word"), [(Say(WORDS, words=5), "incomplete"), (Say("Half", cut=True), "incomplete"), ("", "empty")]
)
def test_less_than_a_whole_answer_is_a_failure(user, reply, word):
    user.model(default=reply)
    run = user.hm("-r", "quick", "hello")
    assert run.status == 1 and word in run.err


def test_an_empty_answer_is_not_kept_for_the_next_question(user):
    machine = user.model("First.", "")
    for arguments in (["one"], ["-c", "two"], ["-c", "three"]):
        user.hm("-r", "quick", *arguments)
    assert machine.chats[2].text == "one\nFirst.\nthree"


@pytest.mark.parametrize(("leave", "status"), [("ctrl-c", 130), ("close the pipe", 141)])
def test_leaving_early_stops_the_machine(user, leave, status):
    machine = user.model(WORDS, speed=10)
    process = user.start("hm", "-r", "quick", "hello")
    assert process.stdout.read(2) == b"w0"
    process.send_signal(signal.SIGINT) if leave == "ctrl-c" else process.stdout.close()
    assert process.wait(30) == status and b"Traceback" not in process.stderr.read()
    eventually(lambda: machine.chats[0].outcome == "abandoned")


def test_proxy_variables_are_ignored(user):
    proxy = user.machine()
    user.model()
    user.env.update(dict.fromkeys(("http_proxy", "HTTP_PROXY", "ALL_PROXY"), f"http://{proxy.host}"))
    assert user.hm("-r", "quick", "hello").status == 0 and not proxy.paths


def test_status_shows_what_was_learned_and_the_cure_for_what_is_down(user):
    user.configure(user.machine(WORDS, speed=2000, cold=True), user.machine(state="off"))
    user.hm("-r", "quick", "hello")
    text = user.hm("--status").out
    assert "loaded, context 4,096  writes 2,000 tokens/s" in text and "Start Ollama" in text and "andbox" in text
    assert all(f"{model} on box0" in text for model in MODEL_OF.values())
    up, down = json.loads(user.hm("--status", "--json").out)["machines"]
    assert (up["online"], up["loaded"], down["online"], down["models"]) == (True, [SMALL.name], False, [])


def test_explain_gives_the_ranking_with_reasons_and_asks_nobody(user):
    cold, warm = user.machine(cold=True), user.machine()
    user.configure(cold, warm)
    first, second = user.hm("--explain", "-r", "quick", "hello").out.splitlines()[-2:]
    assert "box1" in first and "box0" in second and "not loaded" in second
    assert [event["machine"] for event in user.hm("--explain", "--json", "hello").events] == ["box1"]
    assert not cold.chats and not warm.chats


def test_a_plain_answer_imports_nothing_that_it_does_not_use(user):
    user.model()
    command = [sys.executable, "-X", "importtime", CHECKOUT / "hm", "git command to rename a branch"]
    log = subprocess.run(command, env=user.env, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    unused = {f"hivemind.{name}" for name in ("agent", "tools", "jobs", "gateway", "mcp", "cli.setup")}
    assert "hivemind.fleet" in imported and not imported & {*unused, "dataclasses", "subprocess", "urllib.request"}
