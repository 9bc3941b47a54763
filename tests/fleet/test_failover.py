"""A failing machine costs the user nothing."""

import pytest

from hivemind.backends import ollama
from hivemind.config import load_config
from hivemind.errors import BadOutput, BadRequest, HivemindError
from hivemind.events import Text, Waiting
from hivemind.fleet import Fleet, relay
from hivemind.request import ToolCall
from support.asking import TOOL, WORDS, Answer, request, routes
from support.fake import LARGE, MEDIUM, SMALL, Fail, Say, call
from support.user import eventually

REFUSALS = {
    "out of memory": Fail(500, "model requires more system memory (13 GiB) than is available (7 GiB)"),
    "queue full": Fail(503, "server busy, please try again.  maximum pending requests exceeded"),
    "model gone": Fail(404, "model 'medium:7b' not found"),
    "not Ollama": Fail(200, b"<html>Router login</html>"),
    "bad gateway": Fail(502, b"Bad Gateway"),
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_moves_the_request_on_and_is_remembered(user, refusal):
    user.configure(user.machine(default=REFUSALS[refusal]), user.machine())
    first = Answer()
    assert (first.asked, first.text) == (["box0", "box1"], "An answer.") and "box0" in first.notices
    assert Answer().asked == ["box1"]


@pytest.mark.parametrize(
    ("refusal", "kind"),
    [(Fail(500, "invalid JSON schema in format"), BadRequest), (Fail(500, "error parsing tool call"), BadOutput)],
)
def test_a_fault_of_the_request_or_the_model_is_not_held_against_the_machine(user, refusal, kind):
    first, second = user.machine(refusal), user.machine()
    user.configure(first, second)
    with pytest.raises(kind):
        Answer()
    assert not second.chats and Answer().machine == "box0"


def test_when_all_fail_each_cause_is_named(user):
    user.configure(*(user.machine(default=REFUSALS[name]) for name in ("out of memory", "queue full")))
    with pytest.raises(HivemindError, match=r"box0: model requires more system memory.*box1: server busy"):
        Answer()


@pytest.mark.parametrize("how", ["hang_up", "end", "error", "stall"])
def test_a_broken_answer_is_continued_with_nothing_repeated(user, impatient, how):
    second = user.machine(WORDS)
    user.configure(user.machine(Say(WORDS, words=10, then=how)), second)
    answer = Answer()
    assert answer.text == answer.done.reply.text == WORDS and answer.machine == "box1"
    assert second.chats[0].messages[-1] == {"role": "assistant", "content": " ".join(WORDS.split()[:10])}


def test_the_only_machine_gets_one_more_try_after_a_crash(user):
    user.model(Say(WORDS, words=10, then="error"), WORDS)
    assert Answer().text == WORDS


@pytest.mark.parametrize("fields", [{}, {"format": "json"}], ids=["closed template", "schema"])
def test_an_answer_that_cannot_be_continued_fails_where_text_cannot_be_taken_back(user, fields):
    continues = bool(fields)
    second = user.machine(WORDS, continues=continues)
    config = user.configure(user.machine(Say(WORDS, words=10), continues=continues), second)
    shown = []
    with pytest.raises(HivemindError, match=r"incomplete.*start the answer again"):
        shown.extend(event.text for event in Fleet(config).chat(request(**fields)) if isinstance(event, Text))
    assert "".join(shown).split() == WORDS.split()[:10] and not second.chats


def test_and_starts_again_where_it_can(user):
    user.configure(user.machine(Say(WORDS, words=10)), user.machine("Afresh.", continues=False))
    answer = Answer(retractable=True)
    assert answer.was_retracted and answer.done.reply.text == "Afresh."


def test_a_call_from_a_reply_that_broke_off_is_not_delivered(user):
    first = user.machine()
    frame = {"message": {"tool_calls": [{"function": {"name": "look", "arguments": {"n": 1}}}]}}
    first.endpoints["/api/chat"] = lambda _: [frame]
    user.configure(first, user.machine(call("look", n=2)))
    assert Answer(tools=[TOOL]).done.reply.calls == [ToolCall("look", {"n": 2})]


def test_a_stream_without_end_is_a_failed_machine(user):
    first = user.machine()
    first.endpoints["/api/chat"] = lambda _: [{"message": {"content": ""}}] * 1200
    user.configure(first, user.machine())
    answer = Answer(options={"num_predict": 10})
    assert answer.machine == "box1" and "does not end" in answer.notices


def test_a_stalled_machine_is_overtaken_hung_up_on_and_remembered(user, impatient):
    stalled = user.machine(state="stalled")
    user.configure(stalled, user.machine())
    assert Answer().asked == ["box0", "box1"]
    eventually(lambda: stalled.chats[0].outcome == "abandoned")
    assert Answer().asked == ["box1"]


def test_the_first_machine_keeps_the_answer_if_it_speaks_first(user, impatient):
    def once_the_second_is_asked(_):
        eventually(lambda: second.chats)
        return "Mine."

    second = user.machine(state="stalled")
    user.configure(user.machine(once_the_second_is_asked), second)
    answer = Answer()
    assert (answer.asked, answer.text) == (["box0"], "Mine.")
    eventually(lambda: second.chats[0].outcome == "abandoned")


def test_two_machines_that_pause_in_mid_answer_do_not_trade_it_for_ever(user, impatient):
    machines = [user.machine(default="One two.", speed=1.5, continues=False) for _ in range(2)]
    user.configure(*machines)
    assert Answer(retractable=True).done.reply.text == "One two."
    assert [len(machine.chats) for machine in machines] == [1, 1]


def test_a_long_prompt_is_given_time_to_be_read(user, impatient):
    second = user.machine()
    user.configure(user.machine(prompt_speed=3000), second)
    assert Answer("word " * 1500).machine == "box0" and not second.chats


def test_a_slow_load_is_waited_for_and_explained_and_no_weaker_model_is_asked(user, impatient):
    strong, weak = user.machine(cold=True, load_seconds=0.7), user.machine()
    user.configure(strong, weak, routes=routes(quality=[(0, LARGE), (1, SMALL)]))
    answer = Answer(route="quality")
    assert answer.of(Waiting)[0].what == f"loading {LARGE.name} on box0"
    assert answer.model == LARGE.name and not weak.chats


def test_a_machine_that_falls_asleep_with_the_request_gives_way_to_another_model(user, impatient, monkeypatch):
    def fall_asleep(_):
        first.state = "asleep"
        return Say(WORDS, words=0, then="stall")

    monkeypatch.setattr(ollama, "CONNECT_SECONDS", 0.5)
    first = user.machine(fall_asleep)
    user.configure(first, user.machine(), routes=routes(interactive=[(0, MEDIUM), (1, SMALL)]))
    assert Answer().model == SMALL.name


def test_a_machine_that_never_speaks_is_given_up_in_the_end(user, impatient, monkeypatch):
    monkeypatch.setattr(relay, "_GIVE_UP_SECONDS", (0, 0))
    monkeypatch.setattr(relay, "_SLOWEST_READ_PACE", 0)
    user.configure(user.machine(state="stalled"), routes=routes(interactive=[(0, MEDIUM)]))
    with pytest.raises(HivemindError, match="said nothing"):
        Answer()


def test_closing_the_stream_hangs_up_and_gives_back_the_lease(user):
    machine = user.model(WORDS, speed=20)
    fleet = Fleet(load_config())
    stream = fleet.chat(request())
    next(event for event in stream if isinstance(event, Text))
    assert fleet.ledger.read().leases
    stream.close()
    assert not fleet.ledger.read().leases
    eventually(lambda: machine.chats[0].outcome == "abandoned")


def test_a_request_for_one_machine_goes_to_no_other(user):
    first, second = user.machine(), user.machine("Second.", default=REFUSALS["queue full"])
    user.configure(first, second)
    assert Answer(machine="box1").text == "Second."
    with pytest.raises(HivemindError, match="box1: server busy"):
        Answer(machine="box1")
    assert not first.chats


def test_two_stalled_machines_do_not_hide_a_third(user, impatient):
    stalled = [user.machine(state="stalled") for _ in range(2)]
    user.configure(*stalled, user.machine())
    assert Answer().asked == ["box0", "box2"]
    eventually(lambda: [machine.chats[0].outcome for machine in stalled] == ["abandoned"] * 2)
    assert Answer().asked == ["box2"]


def test_the_same_model_is_found_further_down_the_route(user, impatient):
    machines = user.machine(state="stalled"), user.machine(), user.machine()
    user.configure(*machines, routes=routes(interactive=[(0, MEDIUM), (1, SMALL), (2, MEDIUM)]))
    assert Answer().machine == "box2" and not machines[1].chats


def test_a_machine_that_lost_one_race_still_rescues_the_answer(user, impatient):
    def once_the_second_is_asked(_):
        eventually(lambda: second.chats)
        second.state = "up"
        return Say(WORDS, words=10, then="stall")

    second = user.machine(WORDS, state="stalled")
    user.configure(user.machine(once_the_second_is_asked), second)
    answer = Answer()
    assert (answer.text, answer.machine) == (WORDS, "box1")


def test_three_faults_in_a_row_leave_one_whole_answer(user, impatient):
    text = " ".join(f"名{number}🐝é" for number in range(40))
    faults = [user.machine(default=Say(text, words=7, then=how)) for how in ("hang_up", "stall", "error")]
    user.configure(*faults, user.machine(text))
    answer = Answer()
    assert answer.text == text and answer.done.reply.tokens == 40


def test_a_continued_answer_keeps_to_the_token_limit_of_the_whole(user):
    second = user.machine(WORDS)
    user.configure(user.machine(Say(WORDS, words=10)), second)
    Answer(options={"num_predict": 50})
    assert second.chats[0].body["options"]["num_predict"] == 40


def test_a_closed_template_is_not_taken_for_an_open_one_after_a_short_start(user):
    user.configure(user.machine(Say("> A quotation.", words=1)), user.machine("> A quotation.", continues=False))
    assert Answer(retractable=True).done.reply.text == "> A quotation."


def test_a_closed_template_is_not_held_against_the_machine(user):
    user.configure(user.machine(Say(WORDS, words=10), continues=False), user.machine(continues=False))
    with pytest.raises(HivemindError, match="incomplete"):
        Answer()
    assert Answer().machine == "box1"


def test_the_only_machine_is_not_given_its_long_wait_in_mid_answer(user, impatient, monkeypatch):
    monkeypatch.setattr(relay, "_GIVE_UP_SECONDS", (0, 3600))
    monkeypatch.setattr(relay, "_SLOWEST_READ_PACE", 0)
    user.model(Say(WORDS, words=10, then="stall"))
    with pytest.raises(HivemindError, match=r"incomplete.*said nothing"):
        Answer()


def test_long_thinking_is_neither_an_endless_answer_nor_a_tool_call(user):
    thoughts = [{"message": {"content": "", "thinking": f" t{number}"}} for number in range(3000)]
    user.model().endpoints["/api/chat"] = lambda _: [*thoughts, {"message": {"content": "Yes."}, "done": True}]
    answer = Answer(route="quality", tools=[TOOL], options={"num_predict": 3001})
    assert (answer.asked, answer.text) == (["box0"], "Yes.")
    assert Waiting("writing a tool call") not in answer.of(Waiting)


def test_tool_calls_without_end_are_a_failed_machine(user, monkeypatch):
    monkeypatch.setattr(ollama, "MOST_ANSWER_CHARACTERS", 5000)
    first = user.machine()
    frame = {"message": {"tool_calls": [{"function": {"name": "look", "arguments": {"at": "x" * 1000}}}]}}
    first.endpoints["/api/chat"] = lambda _: [*[frame] * 10, {"done": True}]
    user.configure(first, user.machine())
    assert Answer(tools=[TOOL]).machine == "box1"


def test_a_machine_that_hangs_on_describing_its_model_is_waited_for_once(user, monkeypatch):
    monkeypatch.setattr(ollama, "SHOW_SECONDS", 0.3)
    first = user.machine()
    first.endpoints["/api/show"] = lambda _: first.closed.wait() and {}
    user.configure(first, user.machine())
    assert [Answer().machine, Answer().machine] == ["box1"] * 2 and first.paths.count("/api/show") == 1
    first.endpoints.clear()
    user.configure(first, routes=routes(interactive=[(0, MEDIUM)]))
    assert Answer().machine == "box0"


def test_a_queued_request_moves_to_a_machine_that_has_become_free(user, impatient):
    slow, quick = user.machine(default=WORDS, speed=0.1), user.machine(default=WORDS, speed=1)
    fleet = Fleet(user.configure(slow, quick))
    on_slow, on_quick = (fleet.chat(request(machine=name)) for name in ("box0", "box1"))
    next(on_slow), next(on_quick)
    eventually(lambda: slow.chats and quick.chats)
    queued = fleet.chat(request())
    assert next(queued).machine == "box0"
    quick.speed = 1e5
    on_quick.close()
    *_, done = queued
    assert done.routed.machine == "box1" and slow.chats[0].outcome == "running"
    on_slow.close()


def test_text_that_no_context_holds_is_started_again_and_not_sent_round(user):
    second = user.machine("Afresh.")
    user.configure(user.machine(Say("x" * 200_000 + " y", words=1)), second)
    assert Answer(retractable=True).done.reply.text == "Afresh." and second.loads == 0
