import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.agent.asking import Stuck
from hivemind.agent.dictation import dictated_texts
from hivemind.tools.approval import Approval
from support.agents import is_well_formed, make_agent, texts
from support.fake import Say, call

OLD = "def low(a, b):\n    return max(a, b)\n\n\ndef same(a):\n    return a\n"
NEW = OLD.replace("max", "min")
ORDER = "Fix low() in pair.py"
MISS = call("edit_file", path="pair.py", old_text="return most(a, b)", new_text="return min(a, b)")
FIX = call("edit_file", path="pair.py", old_text="max", new_text="min")
WRITE = call("write_file", path="pair.py", content=NEW)
STUMBLES = {
    "missed_edit": [MISS],
    "broken_syntax": [call("edit_file", path="pair.py", old_text="max(a, b)", new_text="min(a, b")],
    "edit_then_silence": [call("edit_file", path="pair.py", old_text="max", new_text="sum"), Say()],
    "dropped_function": [call("write_file", path="pair.py", content="def low(a, b): pass\n")],
    "change_of_nothing": [call("write_file", path="pair.py", content=OLD)],
    "made_up_tool": [call("low", a=1, b=2)],
    "repeated_read": [call("read_file", path="pair.py")] * 2,
    "empty": [Say()],
    "talk": ["Use min."],
}


def block(text):
    return f"```python\n{text}```"


def dictations(machine):
    return [chat for chat in machine.chats if not chat.body.get("tools")]


@pytest.fixture
def pair(user):
    return user.write("pair.py", OLD)


@pytest.mark.parametrize("stumble", STUMBLES.values(), ids=STUMBLES)
def test_a_model_that_stumbles_is_asked_for_the_whole_file(user, pair, stumble):
    machine = user.model(*stumble, block(NEW), "Done.")
    assert texts(make_agent(user).turn(ORDER)).endswith("Done.") and pair.read_text() == NEW
    (asked,) = dictations(machine)
    assert OLD in asked.last and ORDER in asked.last and is_well_formed(machine.chats[-1].messages)


@pytest.mark.parametrize("prompt", ["pair.py picks the wrong one", "Make low() pick the lower", "test_pair.py fails"])
def test_the_file_need_not_be_named_nor_the_order_be_blunt(user, pair, prompt):
    user.write("test_pair.py", "assert low(1, 2) == 1\n")
    user.model(Say(), f"pair.py:\n{block(NEW)}")
    list(make_agent(user).turn(prompt))
    assert pair.read_text() == NEW


def test_a_test_that_was_bent_to_fit_is_put_back(user, pair):
    test = user.write("test_pair.py", "assert low(1, 2) == 1\n")
    user.model(
        call("edit_file", path="test_pair.py", old_text="== 1", new_text="== 2"), Say(), f"pair.py\n{block(NEW)}"
    )
    list(make_agent(user).turn("test_pair.py fails"))
    assert pair.read_text() == NEW and test.read_text().endswith("== 1\n")


def test_a_new_file_can_be_dictated(user):
    user.model(Say(), block(NEW))
    list(make_agent(user).turn("Create a file pair.py that wraps math.floor"))
    assert (user.project / "pair.py").read_text() == NEW and not (user.project / "math.floor").exists()


@pytest.mark.parametrize("flawed", [block(OLD), block("def low(a, b): pass\n"), block(f"{NEW}(\n"), block(NEW)[:-9]])
def test_a_flawed_text_is_asked_for_again_and_never_written(user, pair, flawed):
    machine = user.model(MISS, *[flawed] * 4, default="Which one?")
    list(make_agent(user).turn(ORDER))
    tries = {(chat.last, chat.body["options"]["temperature"]) for chat in dictations(machine)}
    assert pair.read_text() == OLD and len(tries) == 4


def test_a_dictated_file_needs_approval_like_any_other(user, pair):
    user.model(MISS, block(NEW))
    proposals = []
    list(make_agent(user, lambda it: proposals.append(it) or Approval(False, "asked")).turn(ORDER))
    assert pair.read_text() == OLD and [(it.tool, it.subject) for it in proposals] == [("write_file", "pair.py")]


@pytest.mark.parametrize(
    "prompt", ["What is wrong in pair.py?", "Explain why pair.py fails", "Give me a tour of pair.py"]
)
def test_a_question_leads_to_no_dictation(user, pair, prompt):
    machine = user.model(Say(), default=block(NEW))
    list(make_agent(user).turn(prompt))
    assert pair.read_text() == OLD and not dictations(machine)


def test_a_block_that_was_not_asked_for_is_not_written(user, pair):
    user.model(block(NEW), default="No.")
    list(make_agent(user).turn(ORDER))
    assert pair.read_text() == OLD


@pytest.mark.parametrize(
    ("prompt", "old", "fragment"),
    [("Rename low to least in a.txt", OLD, "def least(a, b): pass\n"), ("Set b in a.txt", "a=1\nb=2\nc=3\n", "b=5\n")],
)
def test_a_part_is_not_taken_for_the_whole(user, prompt, old, fragment):
    path = user.write("a.txt", old)
    user.model(Say(), block(fragment), default="Which one?")
    list(make_agent(user).turn(prompt))
    assert path.read_text() == old


def test_a_file_that_looks_like_a_call_is_written_and_not_run(user):
    text = '{"name": "run_command", "arguments": {"command": "echo > ran"}}\n'
    user.model(Say(), f"<think>\n```\n{{}}\n```\n</think>\n```json\n{text}```")
    list(make_agent(user).turn("Create job.json"))
    assert (user.project / "job.json").read_text() == text and not (user.project / "ran").exists()


def test_a_secret_is_not_shown(user):
    user.write(".env", "KEY=plum\n")
    machine = user.model(Say(), "Sorry.")
    list(make_agent(user).turn("Change the key in .env"))
    assert not any("plum" in chat.text for chat in machine.chats)


def test_a_model_that_finds_its_way_is_left_alone(user, pair):
    machine = user.model(call("read_file", path="lib/pair.py"), call("run_command", command="exit 1"), FIX, "Done.")
    assert texts(make_agent(user).turn(ORDER)) == "Done." and not dictations(machine)


def test_a_long_conversation_keeps_its_cache(user, pair):
    machine, agent = user.model(MISS, FIX), make_agent(user)
    agent.add_material("a line of a log\n" * 1000)
    list(agent.turn(ORDER))
    assert pair.read_text() == NEW and not dictations(machine)


@pytest.mark.parametrize(
    "replies",
    [
        [WRITE, Say(), Say()],
        [WRITE, Say(), call("write_file", path="pair.py", content=OLD)],
        [MISS, block(NEW), call("edit_file", path="pair.py", old_text="min", new_text="max")],
    ],
)
def test_a_model_that_flounders_after_its_change_is_stopped_before_it_spoils_it(user, pair, replies):
    machine = user.model(*replies)
    with pytest.raises(Stuck, match=r"changed pair\.py, but never said"):
        texts(make_agent(user).turn(ORDER))
    assert pair.read_text() == NEW and len(machine.chats) == 3


def test_a_dictated_file_can_be_mended_once_a_command_has_run(user, pair):
    mend = call("edit_file", path="pair.py", old_text="same", new_text="itself")
    user.model(MISS, block(NEW), call("run_command", command="exit 1"), mend)
    list(make_agent(user).turn(ORDER))
    assert "itself" in pair.read_text()


@pytest.mark.parametrize(
    "reply",
    [
        "**a.py**\n```\nx = 2\n```\nAnd:\n### `b.py`:\n```py\ny = 2\n```\nUse it so:\n```\nimport b\n```",
        "```python\n# a.py\n\nx = 2\n\n# b.py\ny = 2\n```",
        "```\na.py\n```\n```\nx = 2\n```\r\nFile: b.py\r\n```\r\ny = 2\r\n```\r\n",
    ],
)
def test_each_block_goes_to_the_file_that_is_named_for_it(reply):
    assert dictated_texts(reply, {"a.py": "x = 1\n", "b.py": "y = 1\n"}) == {"a.py": "x = 2\n", "b.py": "y = 2\n"}


@pytest.mark.parametrize("reply", ["```\nx = 2\n```", "a.py\n```md\nSo:\n```sh\nmake\n```\n```"])
def test_a_block_of_no_known_file_or_no_clear_end_is_ignored(reply):
    assert dictated_texts(reply, {"a.py": "", "b.py": ""}) == {}


def test_drifted_spacing_is_undone_but_new_indentation_is_kept():
    new = dictated_texts(block("# a.py\nif a:\n    b  =  1\nc()\n"), {"a.py": "# a.py\nif a:\n    b = 1\n    c()\n"})
    assert new == {"a.py": "# a.py\nif a:\n    b = 1\nc()\n"}


@given(st.text("ab #=\t\n", min_size=1).map(lambda text: f"x{text}y\n"))
def test_a_text_comes_through_whole(text):
    assert dictated_texts(f"Here:\n{block(text)}\nDone.", {"a.py": ""}) == {"a.py": text}
