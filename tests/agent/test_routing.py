import pytest

from hivemind.agent.asking import Stuck
from hivemind.errors import UsageError
from hivemind.fleet import Fleet
from hivemind.triage import Verdict
from support.agents import make_agent, notices, texts
from support.fake import LARGE, MEDIUM, SMALL, call


@pytest.fixture
def machine(user, monkeypatch):
    """Each prompt names the route that triage gives it."""
    monkeypatch.setattr(Fleet, "triage", lambda _, prompt, previous=None: Verdict(prompt, "as asked"))
    return user.model()


def models_for(agent, machine, *prompts):
    events = [event for prompt in prompts for event in agent.turn(prompt)]
    return [chat.model for chat in machine.chats[-len(prompts) :]], notices(events)


def test_the_first_prompt_is_triaged_and_the_route_is_kept_until_cleared(user, machine):
    agent = make_agent(user, triage=True)
    assert models_for(agent, machine, "quick", "quality") == ([SMALL.name] * 2, "")
    agent.clear()
    assert models_for(agent, machine, "quality") == ([LARGE.name], "")


def test_without_triage_the_route_is_interactive(user, machine):
    assert models_for(make_agent(user), machine, "quality") == ([MEDIUM.name], "")


def test_escalation_goes_up_and_never_down(user, machine):
    models, said = models_for(make_agent(user, triage=True, escalate=True), machine, "quick", "quality", "quick")
    assert models == [SMALL.name, LARGE.name, LARGE.name]
    assert said == f"^ Escalating to {LARGE.name} on box0 [quality]"


def test_the_users_choice_keeps_the_conversation_and_outlasts_clearing(user, machine):
    agent = make_agent(user, triage=True)
    list(agent.turn("quick"))
    agent.router.use_model(MEDIUM.name)
    assert models_for(agent, machine, "quality")[0] == [MEDIUM.name] and "quick" in machine.chats[-1].text
    agent.router.use_route("quality")
    agent.clear()
    assert models_for(agent, machine, "quick")[0] == [LARGE.name]


def test_once_the_choice_is_handed_back_each_new_conversation_is_triaged(user, machine):
    agent = make_agent(user, triage=True)
    agent.router.use_route("quality")
    agent.router.use_route(None)
    list(agent.turn("quick"))
    agent.clear()
    assert models_for(agent, machine, "interactive")[0] == [MEDIUM.name]


def test_triage_sees_the_users_words_and_not_what_is_attached(user, machine):
    list(make_agent(user, triage=True).turn("quality, and a log", words="quality"))
    assert machine.chats[0].model == LARGE.name and machine.chats[0].last == "quality, and a log"


def test_a_wrong_choice_changes_nothing(user, machine):
    agent = make_agent(user)
    for choose in (agent.router.use_route, agent.router.use_model):
        with pytest.raises(UsageError, match="qualty"):
            choose("qualty")
    assert models_for(agent, machine, "go")[0] == [MEDIUM.name]


def test_a_model_that_is_stuck_hands_over_to_a_stronger_one(user, machine):
    machine.default = lambda chat: "Solved." if chat.model == LARGE.name else call("list_files", pattern="*")
    events = list(make_agent(user, triage=True, escalate=True).turn("quick"))
    assert texts(events) == "Solved." and notices(events).count("^ Escalating") == 2


def test_the_strongest_model_being_stuck_ends_the_turn(user, machine):
    machine.default = ""
    with pytest.raises(Stuck):
        list(make_agent(user, escalate=True).turn("go"))
    assert [chat.model for chat in machine.chats] == [MEDIUM.name] * 3 + [LARGE.name] * 3
