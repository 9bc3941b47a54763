import json

import pytest

from hivemind.agent.asking import Stuck
from hivemind.agent.loop import Agent
from hivemind.agent.session import Session
from hivemind.agent.store import Store
from hivemind.cancel import Cancel
from hivemind.errors import Cancelled, UsageError
from hivemind.events import Done, Routed, Text, ToolFinished, ToolOutput, ToolStarted
from hivemind.tools.approval import Approval
from support.agents import is_well_formed, make_agent, notices, texts
from support.fake import MEDIUM, Fail, Model, Say, call

WRITE = call("write_file", path="out.txt", content="hi\n")
WRITTEN = json.dumps({"name": "write_file", "arguments": {"path": "out.txt", "content": "hi\n"}})
FAILURES = {
    "empty": Say(),
    "only_thinking": Say(thinking="Hmm."),
    "made_up_result": Say("<tool_result>Wrote out.txt.</tool_result>"),
    "cut_off": Say(WRITTEN[:-8], cut=True),
    "swallowed_and_broken": Say(swallowed='<tool_call>{"name": "write_file", "arguments": {path}}</tool_call>'),
    "unparsed": Fail(500, "error parsing tool call: raw='{\"path\": out}', err=invalid character 'o'"),
    "looping": Say("round and " * 700),
}


def wrote(user):
    return (user.project / "out.txt").exists() and (user.project / "out.txt").read_text() == "hi\n"


def test_a_turn_runs_calls_until_the_model_answers(user):
    machine = user.model(WRITE, call("read_file", path="out.txt"), "It says hi.")
    events = list(make_agent(user).turn("go"))
    kinds = [type(event) for event in events if isinstance(event, (Routed, ToolStarted, ToolFinished, Done))]
    assert kinds == [Routed, ToolStarted, ToolFinished, ToolStarted, ToolFinished, Done]
    assert wrote(user) and events[-1].reply.text == "It says hi." and "hi" in machine.chats[2].last


@pytest.mark.parametrize("reply", [Say(WRITTEN), Say(swallowed=f"<tool_call>{WRITTEN}</tool_call>")])
def test_a_call_that_the_server_missed_runs_and_is_sent_back_as_a_real_one(user, reply):
    machine = user.model(reply, "Done.")
    assert texts(make_agent(user).turn("go")) == "Done." and wrote(user)
    assert machine.chats[1].messages[-2]["tool_calls"][0]["function"] == json.loads(WRITTEN)


def test_a_model_without_the_tools_capability_works(user):
    user.model(WRITTEN, "Done.", models=[Model(MEDIUM.name, capabilities=("completion",))])
    assert texts(make_agent(user).turn("go")) == "Done." and wrote(user)


def test_without_the_repairs_a_written_call_is_only_text(user, monkeypatch):
    monkeypatch.setattr(Agent, "repairs", False)
    user.model(WRITTEN)
    assert texts(make_agent(user).turn("Create out.txt")) == WRITTEN and not wrote(user)


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_an_unusable_reply_is_asked_for_again_and_at_last_under_a_schema(user, failure):
    machine = user.model(failure, failure, WRITTEN, "Done.")
    events = list(make_agent(user).turn("go"))
    assert wrote(user) and notices(events).count("asking again") == 2
    assert ["format" in chat.body for chat in machine.chats] == [False, False, True, False]
    assert [option["properties"]["name"]["enum"] for option in machine.chats[2].body["format"]["anyOf"]][1] == [
        "write_file"
    ]


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_model_that_never_gives_a_usable_reply_is_no_success(user, failure):
    machine = user.model(default=failure)
    with pytest.raises(Stuck, match="session is saved"):
        list(make_agent(user).turn("go"))
    assert len(machine.chats) == 3 and not wrote(user)


def test_the_model_can_answer_under_the_schema(user):
    user.model("", "", '{"name": "answer", "arguments": {"text": "Four."}}')
    events = list(make_agent(user).turn("two and two?"))
    assert texts(events) == events[-1].reply.text == "Four."


@pytest.mark.parametrize(
    ("prompt", "talk"), [("Fix long.txt", "Here it is:\n```\nhi\n```"), ("go", "Good idea. Let me write the file.")]
)
def test_talk_where_a_call_is_due_is_followed_up(user, prompt, talk):
    user.write("long.txt", "too long to write out\n" * 100)
    machine = user.model(talk, WRITTEN, "Done.")
    list(make_agent(user).turn(prompt))
    assert wrote(user) and "format" in machine.chats[1].body


def test_the_answer_stands_if_the_model_has_no_call_to_make(user):
    user.model("It is right as it is.", '{"name": "answer", "arguments": {"text": "No."}}')
    agent = make_agent(user)
    assert texts(agent.turn("Fix out.txt")) == agent.session.messages[-1]["content"] == "It is right as it is."


@pytest.mark.parametrize(
    ("prompt", "talk"),
    [
        ("How would I fix out.txt?", "So:\n```\nhi\n```"),
        ("Write a poem", "Roses."),
        ("Fix out.txt", "Which line do you mean?"),
        ("Explain out.txt", "It greets. Let me know if you need more."),
    ],
)
def test_a_fair_answer_is_not_followed_up(user, prompt, talk):
    machine = user.model(talk)
    list(make_agent(user).turn(prompt))
    assert len(machine.chats) == 1


def test_an_insertion_is_not_made_twice(user):
    path, insert = user.write("a.txt", "one\n"), call("edit_file", path="a.txt", old_text="one", new_text="one\ntwo")
    user.model(insert, insert)
    list(make_agent(user).turn("go"))
    assert path.read_text() == "one\ntwo\n"


@pytest.mark.parametrize(
    ("prompt", "writes", "is_kept"),
    [("Add g to a.py", 1, True), ("Add g to a.py", 2, False), ("Rewrite a.py", 1, False)],
)
def test_a_rewrite_that_drops_a_function_unasked_is_queried_once(user, prompt, writes, is_kept):
    path = user.write("a.py", "def older(): pass\n")
    user.model(*[call("write_file", path="a.py", content="def g(): pass\n")] * writes)
    list(make_agent(user).turn(prompt))
    assert ("older" in path.read_text()) == is_kept


def test_a_change_that_the_user_refused_is_not_insisted_on(user):
    machine = user.model(WRITE, "Very well.")
    list(make_agent(user, lambda _: Approval(False, "asked", "Use tabs.")).turn("Create out.txt"))
    assert len(machine.chats) == 2 and "Use tabs." in machine.chats[1].last


def test_plan_mode_reads_but_changes_nothing(user):
    user.write("a.txt", "apple")
    machine = user.model(call("read_file", path="a.txt"), WRITE, call("run_command", command="echo hi > out.txt"))
    agent = make_agent(user)
    agent.read_only = True
    list(agent.turn("Create out.txt"))
    assert "apple" in machine.chats[1].last and not wrote(user) and len(machine.chats) == 4


def test_going_in_circles_is_pointed_out_and_then_stopped(user):
    machine = user.model(*[call("list_files", pattern=pattern) for pattern in "ab" * 20])
    with pytest.raises(Stuck, match="repeating"):
        list(make_agent(user).turn("go"))
    assert "that call before" in machine.chats[3].last and len(machine.chats) == 6


def test_an_edit_that_is_made_and_unmade_for_ever_is_a_circle(user):
    user.model(*[call("write_file", path="a", content=text) for text in "ab" * 20])
    with pytest.raises(Stuck):
        list(make_agent(user).turn("go"))


def test_the_same_failing_test_between_new_edits_is_no_circle(user):
    steps = [(call("write_file", path="a", content=str(n)), call("run_command", command="exit 1")) for n in range(9)]
    user.model(*sum(steps, ()), "Done.")
    assert texts(make_agent(user).turn("go")) == "Done."


def test_a_long_run_of_different_failures_is_stopped(user):
    user.model(*[call("read_file", path=f"absent{n}") for n in range(20)])
    with pytest.raises(Stuck, match="all failed"):
        list(make_agent(user).turn("go"))


@pytest.mark.parametrize("stop_at", [Text, ToolStarted, ToolOutput])
@pytest.mark.parametrize("how", ["close", "interrupt", "cancel"])
def test_a_stopped_turn_leaves_a_history_that_goes_on(user, stop_at, how):
    calls = (("run_command", {"command": "echo begun; sleep 30"}), *WRITE.calls)
    machine = user.model(Say("On my way now.", calls), "Still here.")
    agent, cancel = make_agent(user), Cancel()
    turn = agent.turn("go", cancel=cancel)
    next(event for event in turn if isinstance(event, stop_at))
    if how == "close":
        turn.close()
    else:
        with pytest.raises((KeyboardInterrupt, Cancelled)):
            turn.throw(KeyboardInterrupt) if how == "interrupt" else cancel.set()
            list(turn)
    assert is_well_formed(json.loads((user.project / ".hivemind/session.json").read_text())["messages"])
    assert texts(agent.turn("and now?")) == "Still here."
    assert is_well_formed(machine.chats[-1].messages) and "On" in machine.chats[-1].text and not wrote(user)


def test_retry_asks_the_last_prompt_again(user):
    machine = user.model("One.", "Bad.", "Good.")
    agent = make_agent(user)
    with pytest.raises(UsageError):
        agent.retry()
    list(agent.turn("first"))
    list(agent.turn("second"))
    assert texts(agent.retry()) == "Good." and machine.chats[2].messages == machine.chats[1].messages


def test_retry_keeps_what_it_drops_and_no_second_copy_of_the_rest(user):
    user.model("One.", "Bad.", "Good.")
    agent = make_agent(user)
    list(agent.turn("first"))
    list(agent.turn("second"))
    list(agent.retry())
    (kept,) = user.project.glob(".hivemind/earlier_*.json")
    assert [message["content"] for message in json.loads(kept.read_text())["messages"]] == ["second", "Bad."]


def test_material_goes_with_the_next_prompt(user):
    machine = user.model()
    agent = make_agent(user)
    agent.add_material("$ date\nMonday")
    list(agent.turn("which day?"))
    assert machine.chats[0].messages[1:] == [
        {"role": "user", "content": text} for text in ("$ date\nMonday", "which day?")
    ]


def test_an_unsaved_agent_on_a_pinned_machine_leaves_no_trace(user):
    machines = [user.machine(), user.machine()]
    user.configure(*machines)
    list(make_agent(user, session=Session(), machine="box1").turn("go"))
    assert [len(machine.chats) for machine in machines] == [0, 1] and not list(user.project.iterdir())


def test_a_prompt_that_is_not_valid_unicode_is_sent_and_saved(user):
    user.model("Yes.")
    assert texts(make_agent(user).turn("caf\udce9")) == "Yes." and Store(user.project).latest().title == "caf\udce9"
