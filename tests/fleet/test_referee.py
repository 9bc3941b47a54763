"""The triage model is asked only when that costs no load, no queue and no long wait."""

import pytest

from hivemind.fleet import Fleet, referee
from support.asking import routes
from support.fake import MEDIUM, Model
from support.user import eventually

JUDGE = Model("judge:1b", 1)


@pytest.fixture
def judged(user, monkeypatch):
    """A machine with the triage model, the questions that it is asked, and a way to have a prompt triaged."""
    monkeypatch.setattr(referee, "_PROBE_SECONDS", 30)
    machine, questions = user.machine(models=[JUDGE, MEDIUM]), []
    machine.endpoints["/api/generate"] = lambda body: questions.append(body) or {"done": True, "response": "eh?"}
    settings = {"machine": "box0", "model": JUDGE.name, "always_ask": True}
    config = user.configure(machine, triage=settings, routes=routes(interactive=[(0, MEDIUM)]))
    return machine, questions, lambda: Fleet(config).triage("git command to rename a branch")


def test_a_loaded_model_is_asked_at_its_loaded_size_and_nonsense_is_ignored(judged):
    machine, questions, triage = judged
    machine.loaded[JUDGE.name] = 3000
    assert triage().route == "quick"
    assert questions[0]["options"]["num_ctx"] == 3000


def test_a_late_model_is_ignored_and_not_asked_next_time(judged, monkeypatch):
    machine, questions, triage = judged
    monkeypatch.setattr(referee, "DEADLINE_SECONDS", 0.05)
    machine.endpoints["/api/generate"] = lambda body: questions.append(body) or (machine.closed.wait() and {})
    assert triage().route == "quick"
    eventually(lambda: questions)
    assert triage().route == "quick" and len(questions) == 1


def test_a_cold_model_is_loaded_for_next_time_by_a_process_that_outlives_the_run(user, judged):
    machine, questions, triage = judged
    machine.loaded.clear()
    triage()
    eventually(lambda: questions)
    assert "rename a branch" not in questions[0]["prompt"]


def test_but_not_where_it_could_evict_another(judged):
    machine, questions, triage = judged
    del machine.loaded[JUDGE.name]
    triage()
    referee.preload(f'[["127.0.0.1", {machine.port}], "", "{JUDGE.name}"]')
    assert not questions
