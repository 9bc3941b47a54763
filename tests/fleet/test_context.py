"""`num_ctx` fits the request, and causes no reload that could be avoided."""

import pytest

from hivemind.config import load_config
from hivemind.errors import TooLong
from hivemind.events import Text
from hivemind.fleet import Fleet, probes
from support.asking import WORDS, Answer, request, routes
from support.fake import LARGE, MEDIUM, SMALL, Fail, Model, Say

TOO_LONG = Fail(400, "the input length exceeds the context length")


@pytest.mark.parametrize("loaded", [2048, 4096, 20000])
def test_the_loaded_size_is_reused_when_it_is_enough(user, loaded):
    machine = user.model()
    machine.loaded[MEDIUM.name] = loaded
    for prompt in ("hi", "word " * 500):
        assert Answer(prompt).done.routed.context == loaded
    assert machine.loads == 0


def test_a_cold_model_is_loaded_at_the_size_that_other_programs_will_ask_for(user):
    machine = user.model(cold=True)
    assert Answer().done.routed.context == 4096
    assert machine.chats[0].num_ctx is None


def test_a_long_lived_process_sees_that_another_program_changed_the_size(user, monkeypatch):
    monkeypatch.setattr(probes, "_RECHECK_SECONDS", 0)
    monkeypatch.setattr(probes, "_RECHECK_WAIT_SECONDS", 30)
    machine, fleet = user.model(), Fleet(load_config())
    list(fleet.chat(request()))
    machine.loaded[MEDIUM.name] = 16384
    list(fleet.chat(request()))
    assert machine.loads == 0


def test_a_large_default_is_kept_while_the_request_that_loaded_it_runs(user):
    machine = user.model(WORDS, cold=True, speed=20)
    running = Fleet(load_config()).chat(request())
    next(event for event in running if isinstance(event, Text))
    machine.loaded[MEDIUM.name] = 32768
    assert Fleet(load_config()).plan(request(room=16384)).candidates[0].context == 32768
    running.close()


def test_a_growing_conversation_reloads_rarely(user):
    machine = user.model()
    for size in range(1000, 21000, 2000):
        Answer("word " * size)
    assert machine.loads <= 3 and {chat.outcome for chat in machine.chats} == {"finished"}


def test_room_is_taken_from_the_start_and_capped_at_what_the_model_was_trained_for(user):
    machine = user.model(models=[Model(MEDIUM.name, context=8192)])
    Answer(room=16384)
    assert machine.chats[0].num_ctx == 8192


def test_a_pinned_size_is_always_sent(user):
    machine = user.machine()
    user.configure(machine, routes={"interactive": [{"machine": "box0", "model": MEDIUM.name, "num_ctx": 6000}]})
    Answer(room=16384)
    Answer(model=MEDIUM.name)
    assert [chat.num_ctx for chat in machine.chats] == [6000, 6000]
    with pytest.raises(TooLong, match="holds 6,000 tokens"):
        Answer("word " * 8000)


def test_a_machine_short_of_memory_gets_a_smaller_context_and_that_is_remembered(user):
    machine = user.model(most_context=8192)
    Answer(room=32768)
    machine.loaded.clear()
    Answer(room=32768)
    assert [chat.num_ctx for chat in machine.chats] == [32768, 16384, 8192, 8192]


def test_the_server_has_the_last_word_on_the_size_of_a_prompt(user):
    machine = user.model(TOO_LONG)
    assert Answer().text == "An answer."
    assert [chat.num_ctx for chat in machine.chats] == [4096, 8192]


def test_a_prompt_that_the_server_refuses_at_every_size_is_too_long(user):
    user.model(default=TOO_LONG)
    with pytest.raises(TooLong) as caught:
        Answer()
    assert caught.value.context == MEDIUM.context


def test_a_long_prompt_passes_over_a_model_that_cannot_hold_it(user):
    machine = user.machine()
    user.configure(machine, routes=routes(interactive=[(0, SMALL), (0, LARGE)]))
    assert Answer("word " * 40000).model == LARGE.name


def test_a_triaged_prompt_moves_up_to_a_route_that_holds_it_and_a_forced_one_does_not(user):
    machine = user.model()
    assert Fleet(load_config()).roomy_enough(request("word " * 40000, route="quick")).route == "quality"
    with pytest.raises(TooLong):
        Answer("word " * 40000, route="quick")
    assert not machine.chats


def test_an_answer_that_fills_the_context_goes_on_in_a_larger_one(user):
    essay = " ".join(f"w{number}" for number in range(4100))
    machine = user.model(Say(essay, cut=True), f"{essay} The end.")
    answer = Answer()
    assert answer.text == f"{essay} The end." and not answer.done.reply.cut
    assert machine.chats[1].num_ctx == 8192


@pytest.mark.parametrize("text", [WORDS, "round and round " * 1400], ids=["met num_predict", "goes in circles"])
def test_other_cut_answers_stay_cut(user, text):
    machine = user.model(Say(text, cut=True))
    assert Answer().done.reply.cut and len(machine.chats) == 1
