"""The route's order picks the model; the clock picks the machine."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.address import Address
from hivemind.backends import ollama
from hivemind.backends.base import Installed, Traits
from hivemind.config import Machine, load_config
from hivemind.errors import HivemindError, UnknownModel, UsageError
from hivemind.fleet import Fleet, embedding, ledger, planner
from hivemind.fleet.ledger import Lease, State, parse_state, shared_ledger
from hivemind.fleet.ranking import Offer, rank
from hivemind.fleet.record import DAY, Record
from hivemind.request import assistant_message
from support.asking import TOOL, WORDS, Answer, request, routes
from support.fake import LARGE, MEDIUM, SMALL, Model
from support.user import eventually

NOW = 10 * DAY
FAST = Record(load_seconds=8.0, read_pace=0.001, write_pace=0.01, answer_tokens=200.0, measured_at=NOW)
SLOW = FAST._replace(read_pace=0.02, write_pace=0.1)


def winner(*machines, prompt="hello"):
    """Each machine is its record, the context that it has loaded, and the seconds of work that it has in hand."""
    offers, records, leases = [], {}, []
    for index, (record, loaded, busy) in enumerate(machines):
        machine = Machine(str(index), Address(f"host{index}"))
        offers.append(Offer(machine, Installed("m:7b", size=4 * 10**9), Traits(["completion"], 32768), loaded))
        records[f"{machine.address} m:7b"] = record
        leases += [Lease(1, 1, str(machine.address), "m:7b", 4096, busy, NOW + busy)] if busy else []
    return int(rank(offers, request(prompt), State(frozenset(), records, tuple(leases)), NOW)[0].machine.name)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param((FAST, 4096, 0), (FAST, 4096, 0), 0, id="order breaks a tie"),
        pytest.param((SLOW, 4096, 0), (FAST, 4096, 0), 1, id="faster"),
        pytest.param((FAST, None, 0), (FAST, 4096, 0), 1, id="loaded"),
        pytest.param((SLOW, 4096, 0), (FAST, None, 0), 1, id="so much faster that it can load first"),
        pytest.param((FAST, 4096, 2), (FAST, 4096, 0), 1, id="idle"),
        pytest.param((SLOW, 4096, 0), (FAST, 4096, 2), 1, id="so much faster that it is worth the queue"),
        pytest.param((FAST, 4096, 0), (Record(), 4096, 0), 1, id="an unmeasured machine gets a try"),
        pytest.param((FAST, 4096, 0), (Record(), None, 0), 0, id="but not at the price of a load"),
        pytest.param((FAST, 4096, 0), (SLOW._replace(measured_at=NOW - 2 * DAY), 4096, 0), 1, id="old figures too"),
        pytest.param((FAST.benched(NOW), 4096, 0), (SLOW, 4096, 0), 1, id="failed lately"),
        pytest.param((FAST.benched(NOW - 100), 4096, 0), (SLOW, 4096, 0), 0, id="and forgiven"),
    ],
)
def test_the_machine_expected_to_finish_first_wins(first, second, expected):
    assert winner(first, second) == expected


def test_a_long_prompt_is_not_risked_on_an_unmeasured_machine():
    assert winner((FAST, 16384, 0), (Record(), 16384, 0), prompt="word " * 5000) == 0


def test_the_faster_machine_is_learned(user):
    user.configure(user.machine(default=WORDS, speed=400), user.machine(default=WORDS, speed=4000))
    eventually(lambda: Answer().machine == "box1")
    assert [Answer().machine for _ in range(3)] == ["box1"] * 3


def test_a_conversation_stays_with_its_cache(user):
    user.configure(user.machine(), user.machine())
    opening = [{"role": "user", "content": "a long story " * 300}]
    Answer(opening, machine="box1")
    follow_up = [*opening, assistant_message("An answer."), {"role": "user", "content": "and then?"}]
    assert Answer(follow_up).machine == "box1"
    assert b"story" not in (user.home / ".hivemind/fleet-state.json").read_bytes()


def test_separate_processes_spread_out_and_a_killed_one_leaves_no_lease(user):
    machines = [user.machine(default=WORDS, speed=1) for _ in range(3)]
    user.configure(*machines)
    processes = []
    for count in (1, 2, 3):
        processes.append(user.start("hm", "-r", "quick", "hello"))
        eventually(lambda count=count: sum(len(machine.chats) for machine in machines) == count)
    assert [len(machine.chats) for machine in machines] == [1, 1, 1]
    assert len(shared_ledger().read().leases) == 3
    processes[0].kill()
    processes[0].wait()
    assert len(shared_ledger().read().leases) == 2


def test_a_weaker_model_is_not_chosen_for_being_loaded(user):
    user.configure(user.machine(cold=True), user.machine(), routes=routes(quality=[(0, LARGE), (1, SMALL)]))
    assert Answer(route="quality").model == LARGE.name


@pytest.mark.parametrize(("installed", "expected"), [((SMALL, LARGE), "quality"), ((SMALL,), "quick")])
def test_a_route_with_nothing_borrows_upward_first_and_says_so(user, installed, expected):
    user.model(models=installed)
    answer = Answer()
    assert answer.done.routed.route == expected and f"borrowing from {expected}" in answer.notices


def test_a_sleeper_is_waited_for_once_and_used_again_when_it_is_back(user, monkeypatch):
    sleeper = user.machine(state="asleep")
    user.configure(sleeper, user.machine(), routes=routes(interactive=[(0, LARGE), (1, MEDIUM)]))
    monkeypatch.setattr(planner, "_FOR_A_BETTER_MODEL", 0.1)
    assert Answer().model == MEDIUM.name
    assert sleeper.host in shared_ledger().read().asleep
    monkeypatch.setattr(planner, "_FOR_A_BETTER_MODEL", 3600)
    sleeper.state = "up"
    Answer()
    eventually(lambda: not shared_ledger().read().asleep)
    assert Answer().model == LARGE.name


def test_a_machine_that_could_not_change_the_choice_is_not_waited_for(user):
    sleeper = user.machine(state="asleep")
    user.configure(user.machine(), sleeper, routes=routes(interactive=[(0, LARGE), (1, MEDIUM)]))
    assert Answer().machine == "box0" and not shared_ledger().read().asleep


def test_a_named_model_is_found_on_any_machine_however_it_is_spelled(user):
    user.configure(user.machine(), user.machine(models=[Model("mistral:latest")]))
    assert Answer(model="Mistral").machine == "box1"
    with pytest.raises(UnknownModel, match='Did you mean "mistral:latest"'):
        Answer(model="mistrel:latest")


def test_without_routes_each_gets_the_size_that_suits_it(user):
    embedder, tiny = Model("embedder:70b", 70, ("embedding",)), Model("tiny:1b", 1)
    user.configure(user.machine(models=[tiny, LARGE, embedder]), user.machine(models=[MEDIUM, SMALL]), routes={})
    chosen = [Answer(route=route).model for route in ("quick", "interactive", "quality")]
    assert chosen == [SMALL.name, MEDIUM.name, LARGE.name]


def test_a_derived_route_prefers_a_model_that_knows_tools_when_there_are_some(user):
    plain = Model("plain:10b", 10, ("completion",))
    user.configure(user.machine(models=[plain, SMALL]), routes={})
    assert (Answer().model, Answer(tools=[TOOL]).model) == (plain.name, SMALL.name)


def test_a_cloud_stub_is_never_used(user):
    stub = Model("innocent:70b", 70, listing={"remote_host": "https://cloud.invalid"})
    machine = user.machine(models=[stub, Model("big:120b-cloud", 120), SMALL])
    user.configure(machine, routes={})
    assert Answer(route="quality").model == SMALL.name
    for name in (stub.name, "big:120b-CLOUD"):
        with pytest.raises(UsageError):
            Answer(model=name)
    assert len(machine.chats) == 1


def test_an_image_goes_only_to_a_model_that_can_see(user):
    seer = Model("seer:4b", 4, ("completion", "vision"))
    user.model(models=[MEDIUM, seer])
    picture = [{"role": "user", "content": "what is this?", "images": ["aGk="]}]
    assert Answer(picture).model == seer.name
    with pytest.raises(UsageError, match="cannot see images"):
        Answer(picture, model=MEDIUM.name)


def test_tools_are_described_in_the_prompt_of_a_model_that_has_none(user):
    machine = user.model(models=[Model(MEDIUM.name, capabilities=("completion",))])
    history = [
        {"role": "user", "content": "go"},
        {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "look", "arguments": {}}}]},
        {"role": "tool", "tool_name": "look", "content": "a wall"},
    ]
    Answer(history, tools=[TOOL])
    system, _, called, result = machine.chats[0].messages
    assert "tools" not in machine.chats[0].body and '"name":"look"' in system["content"]
    assert called == {"role": "assistant", "content": '<tool_call>{"name":"look","arguments":{}}</tool_call>'}
    assert result == {"role": "user", "content": "<tool_result>a wall</tool_result>"}


def test_so_they_are_when_an_old_server_only_says_so_once_asked(user):
    machine = user.model(models=[Model(MEDIUM.name, capabilities=("completion",))])
    machine.endpoints["/api/show"] = lambda _: {}
    assert Answer(tools=[TOOL]).text == "An answer." and "tools" not in machine.chats[-1].body


def test_an_embedding_fails_over_too(user):
    first, second = (user.machine(models=[Model("embedder:1b", 1, ("embedding",))]) for _ in range(2))
    second.endpoints["/api/embed"] = lambda body: {"embeddings": [[len(body["input"])]]}
    fleet = Fleet(user.configure(first, second))
    assert fleet.embed("embedder:1b", {"input": "four"}) == {"embeddings": [[4]]}
    with pytest.raises(HivemindError, match="not made for"):
        Answer(model="embedder:1b")


def test_and_from_a_machine_that_falls_asleep_with_it(user, monkeypatch):
    def fall_asleep(_):
        first.state = "asleep"
        return first.closed.wait() and {}

    monkeypatch.setattr(ollama, "CONNECT_SECONDS", 0.3)
    monkeypatch.setattr(embedding, "_CHECK_EVERY_SECONDS", 0.02)
    first, second = (user.machine(models=[Model("embedder:1b", 1, ("embedding",))]) for _ in range(2))
    first.endpoints["/api/embed"], second.endpoints["/api/embed"] = fall_asleep, lambda _: {"embeddings": [[1]]}
    assert Fleet(user.configure(first, second)).embed("embedder:1b", {"input": "a"}) == {"embeddings": [[1]]}


def test_a_machine_that_is_listed_twice_is_one_machine_under_its_first_name(user):
    machine = user.machine()
    fleet = Fleet(user.configure(machine, machine))
    assert [candidate.machine.name for candidate in fleet.plan(request()).candidates] == ["box0"]


def test_what_a_model_can_do_is_asked_again_after_the_server_is_upgraded(user):
    machine = user.model(models=[Model(MEDIUM.name, capabilities=("completion",))])
    Answer(tools=[TOOL])
    machine.version, machine.models[MEDIUM.name] = "0.25.0", MEDIUM
    Answer(tools=[TOOL])
    assert ["tools" in chat.body for chat in machine.chats] == [False, True]


def test_a_suspended_holder_of_the_state_is_waited_for_once(user, monkeypatch):
    pauses = []
    monkeypatch.setattr(ledger, "_GUARD_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(ledger, "try_lock", lambda *_: False)
    shared = shared_ledger()
    shared.read()
    monkeypatch.setattr(time, "sleep", pauses.append)
    shared.read()
    assert not pauses


def test_warming_loads_the_model_that_the_request_will_use(user):
    machine = user.model(cold=True)
    fleet = Fleet(load_config())
    fleet.warm(request(room=16384))
    eventually(lambda: machine.warm_ups and machine.warm_ups[0].outcome == "finished")
    Answer(room=16384)
    assert machine.loads == 1 and machine.chats[0].cached_tokens


@pytest.mark.parametrize("content", [b"", b'{"half', b"[1, null]", b'{"asleep": 1, "records": {"a": [1]}}', None])
def test_a_damaged_or_unwritable_state_never_stops_an_answer(user, content):
    user.model()
    folder = user.home / ".hivemind"
    if content is None:
        folder.write_text("a file, not a folder")
    else:
        folder.mkdir()
        (folder / "fleet-state.json").write_bytes(content)
    assert [Answer().text, Answer().text] == ["An answer."] * 2


@given(st.integers(0, len(Record()) - 1), st.none() | st.floats() | st.integers() | st.text(max_size=3))
def test_whatever_a_stored_record_holds_ranking_gets_sane_numbers(index, value):
    row = [*FAST[:index], value, *FAST[index + 1 :]]
    state = parse_state(json.dumps({"asleep": [], "records": {"host:11434 m:7b": row}, "leases": []}).encode())
    offer = Offer(Machine("box", Address("host")), Installed("m:7b"), Traits(["completion"], 8192), None)
    assert 0 < rank([offer], request(), state, time.time())[0].seconds < float("inf")
