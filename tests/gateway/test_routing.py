"""The gateway has the fleet's triage and failover, and stops work that nobody waits for."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from hivemind.fleet import Fleet
from hivemind.triage import Verdict
from support.fake import LARGE, MEDIUM, SMALL, Fail, Say
from support.gateway import ANTHROPIC, CHATS, OLLAMA, OPENAI, asking
from support.user import eventually

STORY = "Once upon a time there was a hive."


def text_of(answer):
    return "".join(frame["message"]["content"] for frame in answer.frames)


@pytest.fixture
def triaged(monkeypatch):
    """The prompts that triage is given, each with the route before it. It picks the route that a prompt names."""
    seen = []

    def triage(_, prompt, previous=None):
        seen.append((prompt, previous))
        return Verdict(prompt.split()[0], "as it says")

    monkeypatch.setattr(Fleet, "triage", triage)
    return seen


@pytest.mark.parametrize(("name", "model"), [("quality", LARGE), ("Quick:latest", SMALL), ("MEDIUM:7b", MEDIUM)])
def test_the_model_is_a_route_or_a_real_one(gateway, machine, name, model):
    headers = gateway.send(OPENAI, asking(model=name)).headers
    assert machine.chats[0].model == headers["X-Hivemind-Model"] == model.name
    assert headers["X-Hivemind-Machine"] == "box0"


def test_a_client_that_is_set_to_another_model_is_told_of_auto(gateway):
    answer = gateway.send(OPENAI, asking(model="gpt-4o"))
    assert answer.status == 404 and "Or give auto" in answer.json["error"]["message"]


def test_auto_follows_triage_and_keeps_its_route_while_tools_run(gateway, machine, triaged):
    messages = [{"role": "user", "content": "quality work"}]
    step = [{"role": "assistant", "content": ""}, {"role": "tool", "content": "42"}]
    for more in ([], step, [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "quick one"}]):
        messages += more
        gateway.send(OLLAMA, asking(model="auto", messages=messages))
    assert [chat.model for chat in machine.chats] == [LARGE.name, LARGE.name, SMALL.name]
    assert triaged == [("quality work", None), ("quick one", "quality")]


def test_claude_code_keeps_its_route_and_the_machines_cache(gateway, machine, triaged):
    reminder = {"type": "text", "text": "<system-reminder>Today is Monday.</system-reminder>"}
    messages = [{"role": "user", "content": [reminder, {"type": "text", "text": "quality work"}]}]
    step = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "Read", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "42"}, reminder]},
        {"role": "system", "content": "The list of tasks is empty."},
    ]
    for number, more in enumerate(([], step)):
        system = [{"type": "text", "text": it} for it in (f"x-anthropic-billing-header: cch={number};", "Be brief.")]
        gateway.send(ANTHROPIC, asking(model="auto", system=system, messages=messages + more))
    first, second = machine.chats
    assert triaged == [("quality work", None)] and second.model == LARGE.name
    assert second.messages[0]["content"] == "Be brief." and second.cached_tokens == first.prompt_tokens


def test_auto_moves_up_to_a_route_that_holds_the_prompt(gateway, machine, triaged):
    assert gateway.send(OLLAMA, asking("quick " * 30_000, model="auto")).status == 200
    assert machine.chats[-1].model == LARGE.name and gateway.recent()[0]["reason"].startswith("too long for quick")


def test_a_stream_goes_on_from_where_a_machine_died(user, serve):
    user.configure(user.machine(Say(STORY, words=3)), user.machine(STORY))
    assert text_of(serve().send(OLLAMA, asking(stream=True))) == STORY


def test_a_whole_answer_may_start_again_where_it_cannot_be_continued(user, serve):
    second = user.machine(Say("Another tale.", thinking="Anew."), continues=False)
    user.configure(user.machine(Say(STORY, thinking="Lost.", words=3)), second)
    said = serve().send(OLLAMA, asking()).json["message"]
    assert (said["content"], said["thinking"]) == ("Another tale.", "Anew.")


@pytest.mark.parametrize("path", CHATS)
def test_a_failure_before_the_first_token_has_a_status(gateway, machine, path):
    machine.default = Fail(500, "llama runner process has terminated")
    answer = gateway.send(path, asking(stream=True))
    assert answer.status == 503 and "runner process has terminated" in str(answer.json["error"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("slow", [{"cold": True, "load_seconds": 60}, {"speed": 20}], ids=["loading", "writing"])
def test_a_client_that_leaves_stops_the_machine(user, serve, stream, slow):
    machine = user.model("word " * 2000, **slow)
    gateway = serve()
    connection = gateway.begin(OPENAI, asking(stream=stream))
    eventually(lambda: machine.chats)
    connection.close()
    eventually(lambda: machine.chats[0].outcome == "abandoned")
    assert gateway.recent()[0]["state"] == "client left"
    assert gateway.send("/status").json["machines"][0]["in_flight"] == 0


def test_many_streams_at_once_each_get_their_own_answer(user, serve):
    all_here = Barrier(40)

    def echo(chat):
        all_here.wait(30)
        return f"You said {chat.last}"

    user.model(default=echo, slots=40)
    gateway = serve()
    with ThreadPoolExecutor(40) as pool:
        answers = pool.map(lambda number: gateway.send(OLLAMA, asking(str(number), stream=True)), range(40))
    assert [text_of(answer) for answer in answers] == [f"You said {number}" for number in range(40)]
