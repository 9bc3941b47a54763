"""`hm --batch`: what it reads, what it writes, and what a rerun asks for."""

import io
import json
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.cli.hm import main
from hivemind.errors import UsageError
from hivemind.jobs import prompts
from support.fake import LARGE, SMALL, Fail, Say
from support.user import eventually

BATCH = ("-r", "quick", "--batch", "in.txt")
TO_FILE = (*BATCH, "--out", "out.jsonl")
STALL = Say("a b", words=1, then="stall")


def echo(chat):
    return f"re {chat.last}"


def read(data):
    return list(prompts.Prompts(io.BytesIO(data.encode() if isinstance(data, str) else data), "in", io.BytesIO()))


def written(user, name="out.jsonl"):
    return [json.loads(line) for line in (user.project / name).read_text().splitlines()]


@pytest.fixture
def hm(user, monkeypatch):
    monkeypatch.chdir(user.project)
    return lambda *arguments: main(arguments)


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs"]), min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_json_lines_read_the_same_however_they_were_saved(texts, encoding, ending):
    lines = [json.dumps({"prompt": text}, ensure_ascii=False) + ending * 2 for text in texts]
    found = read("".join(lines).encode(encoding))
    assert [(it.id, it.prompt, it.mistake) for it in found] == [(2 * n + 1, text, "") for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("line", "mistake"),
    [
        ('{"prompt": "cut', "not valid JSON"),
        ("\0\0", "NUL"),
        ("some prose", "not valid JSON"),
        ("[1, 2]", "should be an object"),
        ('{"question": "x"}', '"prompt" is missing. The line has: question'),
        ('{"prompt": 7}', "should be text"),
        ('{"prompt": " "}', "empty"),
        ('{"prompt": "x", "route": "qick"}', 'Did you mean "quick"'),
        ('{"prompt": "x", "Route": "quick"}', 'Did you mean "route"'),
        ('{"prompt": "x", "id": NaN}', "id:"),
        ('{"prompt": "caf\udce9"}', "not UTF-8"),
        ('{"prompt": "' + "x" * 500 + '"}', "over the limit"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_are_read(line, mistake, monkeypatch):
    monkeypatch.setattr(prompts, "MAX_LINE_CHARACTERS", 100)
    good = '{"prompt": "fine", "expected": 1, "route": null}'
    first, bad, last = read(f"{good}\n{line}\n{good}".encode(errors="surrogateescape"))
    assert mistake in bad.mistake
    assert (first.prompt, bad.line, last.prompt, last.line) == ("fine", 2, "fine", 3)


def test_among_prose_a_brace_is_part_of_a_prompt():
    lines = ["{a,b} means what in bash?", '{"a": 1} is valid?', "[x] or [ ]?", "why?", "how?"]
    assert [it.prompt for it in read("\n".join(lines))] == lines


@pytest.mark.parametrize("data", [b"", b" \n\n", b"\x89PNG\r\n\x1a\n\0\0", b'[\n{"prompt": "x"}\n]', b'["a", "b"]'])
def test_a_file_that_is_no_batch_is_refused(data):
    with pytest.raises(UsageError):
        read(data)


def test_rows_come_in_the_order_of_the_input_and_a_failure_is_its_rows_alone(user):
    replies = {"refused": Fail(400, "invalid format"), "long": Say("half", cut=True), "mute": ""}
    answer = {"default": lambda chat: replies.get(chat.last, echo(chat))}
    user.configure(user.machine(**answer, speed=20), user.machine(**answer))
    lines = [{"prompt": "one", "id": "a"}, {"prompt": "two", "route": "quality"}, {"promt": "three"}]
    lines += [*({"prompt": word} for word in replies), {"prompt": "x", "model": "absent"}, {"prompt": "end"}]
    run = user.hm("-r", "quick", "--batch", "-", stdin="\n".join(map(json.dumps, lines)))
    rows = run.events
    assert [row["id"] for row in rows] == ["a", *range(2, 9)]
    assert [row.get("answer") for row in rows] == ["re one", "re two", *[None] * 5, "re end"]
    assert (rows[0]["model"], rows[1]["model"], rows[4]["partial"]) == (SMALL.name, LARGE.name, "half")
    assert all(row["error"].startswith(f"line {row['id']}: ") for row in rows[2:7])
    assert run.status == 1
    assert "5 of 8 failed" in run.err


def test_the_command_line_applies_to_every_line(user, hm):
    machine = user.model()
    user.write("in.txt", "Guten Tag\n")
    user.write("schema.json", '{"type": "string"}')
    assert hm("--batch", "in.txt", "-s", "Be brief.", "--schema", "schema.json", "Translate", "that.") == 0
    assert machine.chats[0].text == "Be brief.\nGuten Tag\n\nTranslate that."
    assert machine.chats[0].body["format"] == {"type": "string"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])
def test_answers_behind_an_unfinished_one_survive_an_interruption(user, hm, how):
    machines = [user.machine(default=lambda chat: STALL if chat.last == "q1" else echo(chat)) for _ in range(2)]
    user.configure(*machines)
    user.write("in.txt", "".join(f"q{n}\n" for n in range(6)))
    process, journal = user.start("hm", *TO_FILE), user.project / "out.jsonl.journal"
    eventually(lambda: journal.exists() and journal.read_text().count("answer") == 5)
    assert hm(*TO_FILE) == 1  # the file is taken
    process.send_signal(how)
    assert process.wait() in (130, -signal.SIGKILL)
    assert [row["answer"] for row in written(user)] == ["re q0"]
    with journal.open("a") as file:
        file.write('{"id": 2, "answ')
    machine = user.model(default=echo)
    assert hm(*TO_FILE) == 0
    assert [chat.last for chat in machine.chats] == ["q1"]
    assert [row["answer"] for row in written(user)] == [f"re q{n}" for n in range(6)]
    assert sorted(path.name for path in user.project.iterdir()) == ["in.txt", "out.jsonl"]


def test_a_rerun_follows_the_prompts_when_lines_are_changed(user, hm):
    machine = user.model("A1", "A2", "B", Fail(400, "invalid format"), default=echo)
    user.write("in.txt", "a\na\nb\nc\n")
    assert hm(*TO_FILE) == 1
    user.write("in.txt", "new\na\nc\na\na\n")
    assert hm(*TO_FILE) == 0
    assert [(row["id"], row["answer"]) for row in written(user)] == [
        *[(1, "re new"), (2, "A1"), (3, "re c"), (4, "A2"), (5, "re a")]
    ]
    assert [row["answer"] for row in written(user, "out.jsonl.old")] == ["B"]
    machine.close()
    assert hm(*TO_FILE) == 0


@pytest.mark.parametrize("content", ["my notes", '{"id": 1, "prompt": "x"}', '{"id": 1, "answer": "by hand"}\n'])
def test_a_file_that_is_not_a_batchs_output_is_left_alone(user, hm, content):
    user.model()
    user.write("in.txt", "a\n")
    out = user.write("out.jsonl", content)
    assert hm(*TO_FILE) == 2
    assert out.read_text() == content


def test_what_would_fail_every_line_is_said_once(user, hm, capsys):
    user.model()
    user.write("in.txt", "a\nb\n")
    assert hm("-m", "absent", "--batch", "in.txt", "--out", "out.jsonl") == 2
    assert capsys.readouterr().err.count("absent") == 1
    assert not (user.project / "out.jsonl.journal").exists()


def test_a_terminal_shows_a_bar_with_the_rate_and_the_time_left(user):
    user.model(default="one two", speed=10)
    user.write("in.txt", "q\n" * 100)
    terminal = user.terminal("hm", *TO_FILE)
    terminal.expect("prompts/s")
    terminal.expect("left")
    terminal.press("\x03")
    terminal.expect("The same command goes on from here.")
    assert terminal.wait() == 130
