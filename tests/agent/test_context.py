import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.agent.compaction import compacted, latest_work
from hivemind.agent.hints import BUDGET, file_hint
from hivemind.agent.history import healed, tool_message, user_message
from hivemind.errors import HivemindError, TooLong
from hivemind.request import ToolCall, assistant_message, message_tokens
from hivemind.tools.workspace import Workspace
from support.agents import is_well_formed, make_agent, notices, texts
from support.fake import MEDIUM, Model, Say, call
from support.user import eventually


def small_window(user, *replies):
    """A model with a context of 6,000 tokens that gives notes when it is asked for them."""
    replies = list(replies)

    def answer(chat):
        return "The plums are in f3." if chat.last.startswith("Summarise") else replies.pop(0)

    return user.model(default=answer, models=[Model(MEDIUM.name, context=6000)])


def reads(user, count):
    for n in range(count):
        user.write(f"f{n}.txt", f"this is a line in the file f{n}\n" * 80)
    return [call("read_file", path=f"f{n}.txt") for n in range(count)]


def test_the_first_request_is_small(user):
    for n in range(60):
        user.write(f"source/billing/a_long_name_for_billing_{n}.py", "")
    machine = user.model()
    list(make_agent(user).turn("Why is billing slow?"))
    assert machine.chats[0].prompt_tokens <= 650


@pytest.mark.parametrize(("lines", "is_shown"), [(5, True), (60, False)])
def test_the_file_in_question_is_shown_whole_or_not_at_all(user, lines, is_shown):
    user.write("billing.py", "rate = lookup()\n" * lines)
    machine = user.model()
    list(make_agent(user).turn("Why is billing slow?"))
    assert machine.chats[0].text.count("lookup") == lines * is_shown and machine.chats[0].prompt_tokens <= 650


@pytest.mark.parametrize(("route", "temperature"), [("interactive", 0.2), ("quality", None)])
def test_output_is_bounded_and_only_a_model_that_reasons_keeps_its_temperature(user, route, temperature):
    machine, agent = user.model(), make_agent(user)
    agent.router.use_route(route)
    list(agent.turn("go"))
    options = machine.chats[0].body["options"]
    assert (options.get("temperature"), options["num_predict"]) == (temperature, options["num_ctx"] // 2)


def test_every_request_extends_the_last_from_the_warm_up_on(user):
    machine = user.model(*reads(user, 3), "", "One.", "Two.", cold=True)
    agent = make_agent(user)
    agent.warm()
    eventually(lambda: machine.warm_ups and machine.warm_ups[0].outcome == "finished")
    for prompt in ("first", "second"):
        list(agent.turn(prompt))
    chats = machine.warm_ups + machine.chats
    assert [later.cached_tokens for later in chats[1:]] == [earlier.prompt_tokens for earlier in chats[:-1]]
    assert machine.loads == 1


def test_a_long_task_is_compacted_rarely_and_keeps_what_matters(user):
    machine = small_window(user, *reads(user, 20), "Finished.")
    events = list(make_agent(user).turn("Find the plums."))
    assert texts(events) == "Finished." and 2 <= notices(events).count("Compacted") <= 6
    assert all(chat.outcome == "finished" and "Find the plums." in chat.text for chat in machine.chats)
    last = machine.chats[-1]
    assert all(words in last.text for words in ("in the file f19", "read_file f12.txt", "The plums are in f3."))
    assert any("in the file f0" in path.read_text() for path in user.project.glob(".hivemind/earlier_*.json"))


def test_one_step_that_overfills_the_window_is_cut_down(user):
    machine = small_window(user, Say(calls=tuple(read.calls[0] for read in reads(user, 40))), "Finished.")
    assert texts(make_agent(user).turn("go")) == "Finished." and is_well_formed(machine.chats[-1].messages)


def test_a_prompt_that_fits_no_model_is_refused_and_does_not_spoil_the_session(user):
    small_window(user, "Hello.")
    agent = make_agent(user)
    with pytest.raises(TooLong):
        list(agent.turn("far too long " * 9000))
    assert texts(agent.turn("hello")) == "Hello."


def test_the_output_that_a_prompt_is_about_outlasts_compaction(user):
    machine = small_window(user, *reads(user, 4), "Read.", "I see.")
    agent = make_agent(user)
    list(agent.turn("go"))
    agent.add_material("a line of the test's output\n" * 330 + "FAILED test_plums")
    assert "Compacted" in notices(agent.turn("Why?")) and "FAILED test_plums" in machine.chats[-1].text


def test_the_user_can_compact(user):
    small_window(user, *reads(user, 2), "Finished.")
    agent = make_agent(user)
    with pytest.raises(HivemindError, match="nothing to compact"):
        list(agent.compact())
    list(agent.turn("go"))
    before = agent.context.used
    assert list(agent.compact())[-1].reply.prompt_tokens < before / 2


long_text = st.integers(1, 3000).map(lambda words: "word " * words)
steps = st.one_of(
    long_text.map(lambda text: [user_message(text)]),
    long_text.map(lambda text: [assistant_message(text[:900])]),
    st.lists(long_text, min_size=1, max_size=3).map(
        lambda results: [
            assistant_message("", [ToolCall("read_file", {"path": "a"})] * len(results)),
            *(tool_message("read_file", text) for text in results),
        ]
    ),
)


@given(st.lists(steps, max_size=30), st.lists(steps, max_size=3))
def test_compaction_keeps_the_task_and_a_valid_order_within_the_window(earlier, later):
    work = [message for step in later for message in step if message["role"] != "user"]
    messages = healed([*(message for step in earlier for message in step), user_message("THE TASK"), *work])
    kept = compacted(messages, latest_work(messages, 1600), "notes", 8000)
    assert is_well_formed(kept) and user_message("THE TASK") in kept and sum(map(message_tokens, kept)) < 6000


@pytest.fixture
def hint(user):
    for n in range(40):
        user.write(f"src/widgets/widget_{n}.py", "parse_header()\n")
    user.write("src/net/RetryPolicy.java", "")
    user.write("src/wire.py", "def parse_header():\n    pass\n")
    user.write("src/retry.key", "")
    return lambda prompt: file_hint(prompt, Workspace(user.project))


def test_a_path_in_the_prompt_is_found_where_the_walk_does_not_reach(hint, monkeypatch):
    monkeypatch.setattr(Workspace, "files", lambda _: [])
    assert hint("Compare src/wire.py, src/retry.key, ../config.json and src/no.py.") == "Files here: src/wire.py"


@pytest.mark.parametrize(
    ("prompt", "first"),
    [
        ("retrying ignores the policy", "src/net/RetryPolicy.java"),
        ("Tidy the widgets, starting with widget_31.py.", "src/widgets/widget_31.py"),
        ("parse_header drops a field", "src/wire.py"),
        ("hello", "src/"),
    ],
)
def test_the_likeliest_file_is_named_first(hint, prompt, first):
    names = hint(prompt).partition(": ")[2]
    assert names.split(", ")[0] == first and len(names) <= BUDGET and "retry.key" not in names
