"""Who does which task."""

import itertools
import threading
from contextlib import closing

import pytest

from hivemind.errors import BadRequest, HivemindError, TooLong
from hivemind.events import Notice
from hivemind.fleet import Fleet
from hivemind.jobs import pacing
from hivemind.jobs import spread as spreading
from hivemind.jobs.spread import Finished, Task, spread
from hivemind.request import Request
from support.fake import LARGE, MEDIUM, SMALL, Fail, Model, Say
from support.user import eventually

CRASH = Fail(500, "llama runner process has terminated")


def echo(chat):
    return f"re {chat.last}"


def task(key, route="interactive"):
    return Task(key, Request([{"role": "user", "content": str(key)}], route))


def results(config, tasks):
    finished = [item for item in spread(Fleet(config), tasks) if isinstance(item, Finished)]
    assert len({item.key for item in finished}) == len(finished)
    return dict(finished)


def texts(config, keys):
    return {key: done.reply.text for key, done in results(config, map(task, keys)).items()}


def test_the_faster_machine_takes_more(user):
    fast, slow = user.machine(default=echo), user.machine(default=echo, speed=5)
    assert texts(user.configure(slow, fast), range(20)) == {n: f"re {n}" for n in range(20)}
    assert 0 < len(slow.chats) < len(fast.chats)


def test_an_idle_machine_repeats_a_straggler_and_the_loser_is_hung_up_on(user):
    stalled, healthy = user.machine(state="stalled"), user.machine(default=echo)
    assert texts(user.configure(stalled, healthy), range(4)) == {n: f"re {n}" for n in range(4)}
    eventually(lambda: [chat.outcome for chat in stalled.chats] == ["abandoned"])


def test_a_stalled_task_is_repeated_while_others_still_wait(user, monkeypatch):
    monkeypatch.setattr(pacing, "_STALL_SECONDS", 0.3)
    stalled, healthy = user.machine(default=Say("a b", words=1, then="stall")), user.machine(default=echo)
    with closing(spread(Fleet(user.configure(stalled, healthy)), map(task, itertools.count()))) as news:
        for item in news:
            if stalled.chats and isinstance(item, Finished) and str(item.key) == stalled.chats[0].last:
                break
        assert [chat.outcome for chat in stalled.chats] == ["running"]


def test_prompts_for_one_model_are_done_together(user):
    machine = user.machine()
    results(user.configure(machine), [task(n, ("quick", "quality")[n % 2]) for n in range(10)])
    assert [model for model, _ in itertools.groupby(chat.model for chat in machine.chats)] == [SMALL.name, LARGE.name]


def test_no_model_is_loaded_for_work_that_will_be_done_by_then(user):
    warm, cold = user.machine(), user.machine(cold=True, load_seconds=60)
    config = user.configure(warm, cold)
    results(config, [task("measures the warm one")])
    del cold.chats[:]
    assert len(results(config, map(task, range(8)))) == 8
    assert not cold.chats


def test_the_work_of_a_machine_that_dies_moves(user):
    dying = user.machine(echo, lambda _: dying.close() or "never heard")
    healthy = user.machine(default=echo, speed=100)
    assert texts(user.configure(dying, healthy), range(10)) == {n: f"re {n}" for n in range(10)}


def test_a_machine_that_comes_back_is_used_again(user):
    flaky, steady = user.machine(CRASH, CRASH, default=echo), user.machine(default=echo, speed=20)

    def until_it_answers():
        return itertools.takewhile(lambda _: "finished" not in [chat.outcome for chat in flaky.chats], range(200))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spreading, "LOOKAHEAD_TASKS", 2)
        answers = texts(user.configure(flaky, steady), until_it_answers())
    assert len(answers) < 200
    assert all(text == f"re {key}" for key, text in answers.items())


def test_the_only_machine_is_waited_for(user):
    machine = user.machine(echo, lambda _: machine.close() or "never heard")
    answers = {}
    for item in spread(Fleet(user.configure(machine)), map(task, range(4))):
        if isinstance(item, Finished):
            answers[item.key] = item.result.reply.text
        elif "Waiting" in item.text:
            user.machine(default=echo, port=machine.port)
    assert answers == {n: f"re {n}" for n in range(4)}


def test_when_no_machine_comes_back_each_task_gets_the_reason(user, monkeypatch):
    monkeypatch.setattr(pacing, "patience", lambda _: 0.2)
    machine = user.machine(echo, lambda _: machine.close() or "never heard")
    ended = results(user.configure(machine), map(task, range(4)))
    assert ended.pop(0).reply.text == "re 0"
    assert [("No machine can answer" in str(error)) for error in ended.values()] == [True] * 3


@pytest.mark.parametrize(
    ("refusal", "kind"), [(Fail(400, "invalid format"), BadRequest), (CRASH, HivemindError)], ids=["refused", "crash"]
)
def test_a_task_that_no_machine_takes_fails_alone(user, refusal, kind):
    machine = user.machine(default=lambda chat: refusal if chat.last == "1" else echo(chat), models=[MEDIUM])
    ended = results(user.configure(machine), map(task, range(5)))
    assert isinstance(ended.pop(1), kind)
    assert {key: done.reply.text for key, done in ended.items()} == {n: f"re {n}" for n in (0, 2, 3, 4)}


def test_a_long_task_goes_only_where_it_fits(user):
    narrow, wide = (user.machine(models=[Model(MEDIUM.name, context=size)]) for size in (2048, 8192))
    long, too_long = "word " * 3000, "word " * 9000
    ended = results(user.configure(narrow, wide), map(task, (too_long, long, "short")))
    assert isinstance(ended[too_long], TooLong)
    assert ended[long].routed.machine == "box1"
    assert ended["short"].reply.text


def test_the_route_goes_on_to_its_next_model_when_the_first_fits_nowhere(user):
    full, other = user.machine(most_context=0), user.machine()
    chain = [{"machine": "box0", "model": LARGE.name}, {"machine": "box1", "model": MEDIUM.name}]
    ended = results(user.configure(full, other, routes={"interactive": chain}), map(task, range(6)))
    assert {done.routed.model for done in ended.values()} == {MEDIUM.name}


def test_tasks_are_read_only_so_far_ahead_and_closing_hangs_up(user):
    machine, keys = user.machine("First.", default=Say("a b", words=1, then="stall")), itertools.count()
    news = spread(Fleet(user.configure(machine)), map(task, keys))
    assert next(news).key == 0
    news.close()
    assert next(keys) <= spreading.LOOKAHEAD_TASKS + 2


def test_other_work_runs_once_each_on_its_own_machine_and_is_waited_for(user):
    config, both, ended = user.configure(user.machine(), user.machine()), threading.Barrier(2), []

    def work(task, cancel):
        both.wait(30)
        if task.key == "slow":
            eventually(lambda: cancel.is_set)
        ended.append(task.request.machine)

    news = spread(Fleet(config), map(task, ("slow", "quick")), work)
    assert next(item for item in news if not isinstance(item, Notice)).key == "quick"
    news.close()
    assert sorted(ended) == ["box0", "box1"]
