"""Machines with "api": "openai"."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.backends import connect
from hivemind.backends.openai_chat import read_stream
from hivemind.cancel import Cancel
from hivemind.config import load_config
from hivemind.errors import BadOutput, Crashed, HivemindError, MachineError, TooLong, Unreachable
from hivemind.events import Thinking
from hivemind.fleet import Fleet
from hivemind.request import Request, ToolCall, assistant_message
from support import real
from support.fake import Say
from support.fake_openai import FakeEngine, chunk, fragment, llama_cpp, lm_studio, refusing, saying, stream, vllm
from support.gateway import CITY, FORECAST
from support.user import eventually

HELLO = [{"role": "user", "content": "Hello"}]


def fleet_of(user, *engines, path="", **settings):
    machines = {f"rig{n}": {"host": it.host + path, "api": "openai", **settings} for n, it in enumerate(engines)}
    user.config_path.write_text(json.dumps({"machines": machines}))
    return Fleet(load_config())


def backend_of(user, engine, **settings):
    return connect(fleet_of(user, engine, **settings).machines[0])


def reply_of(fleet, messages=HELLO, **fields):
    return list(fleet.chat(Request(messages, **fields)))[-1].reply


def pieces_of(user, engine):
    backend = backend_of(user, engine)
    (model,) = backend.inventory().models.values()
    return list(backend.chat(model.name, Request(HELLO), 0, (), Cancel()))


def test_hm_answers_from_a_model_named_by_its_path(user):
    engine = vllm(user)
    fleet_of(user, engine, path="/v1/")
    assert user.hm("-m", "/srv/models/big-70b-instruct", "Hello").out == "An answer.\n"
    assert engine.bodies[0]["model"] == "/srv/Models/Big-70B-Instruct"


def test_hmc_runs_a_call_that_arrives_in_fragments(user):
    user.write("note.txt", "plums")
    call = stream(fragment("", name="read_file"), fragment('{"path": "no'), fragment('te.txt"}'), chunk("tool_calls"))
    engine = llama_cpp(user, call, saying("It says plums."))
    fleet_of(user, engine)
    assert user.hmc("Read the note").out == "It says plums.\n"
    asked, result = engine.bodies[-1]["messages"][-2:]
    assert result["tool_call_id"] == asked["tool_calls"][0]["id"] and "plums" in result["content"]


def test_the_context_is_the_servers_own_and_a_restart_is_noticed(user):
    engine = llama_cpp(user)
    best = fleet_of(user, engine).plan(Request(HELLO, room=32768)).candidates[0]
    assert (best.context, best.limit, best.load, best.offer.installed.billions) == (16384, 16384, 0, 7.6)
    engine.props["default_generation_settings"]["n_ctx"] = 2048
    with pytest.raises(TooLong, match="holds 2,048 tokens"):
        reply_of(fleet_of(user, engine), [{"role": "user", "content": "word " * 3000}])
    assert not engine.bodies


@pytest.mark.parametrize(("settings", "context"), [({}, 8192), ({"num_ctx": 65536}, 65536)])
def test_a_server_that_does_not_tell_its_context(user, settings, context):
    backend = backend_of(user, FakeEngine(user, [{"id": "any"}, {"id": "far:cloud"}, {"id": 7}, None], ()), **settings)
    assert backend.inventory().loaded == {"any:latest": context}


def test_lm_studio_tells_what_is_loaded_and_what_each_model_can_do(user):
    seeing = {"id": "eyes-4b", "type": "vlm", "state": "not-loaded", "max_context_length": 131072}
    calling = dict(
        seeing, id="coder", type="llm", state="loaded", loaded_context_length=9000, capabilities=["tool_use"]
    )
    backend = backend_of(user, lm_studio(user, seeing, calling, dict(seeing, id="vectors", type="embeddings")))
    assert backend.inventory().loaded == {"coder:latest": 9000}
    assert backend.traits("eyes-4b") == (["completion", "vision"], 4096)
    assert backend.traits("coder") == (["completion", "tools"], 9000)
    assert backend.traits("vectors").capabilities == ["embedding"]


def test_a_llama_cpp_router_is_not_asked_about_a_model_that_it_would_have_to_load(user):
    engine = FakeEngine(user, [{"id": "cold", "owned_by": "llamacpp", "status": {"value": "unloaded"}}], ())
    assert not backend_of(user, engine).inventory().loaded and engine.server.paths == ["/v1/models"]


def test_a_request_is_translated(user):
    engine = llama_cpp(user, vision=True)
    messages = [{"role": "user", "content": "Where?", "images": ["/9j/4AAQ"]}]
    options = {"num_predict": 9, "stop": ["."], "temperature": 0, "num_gpu": 1}
    reply_of(fleet_of(user, engine), messages, format=CITY, think=False, options=options)
    image = {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,/9j/4AAQ"}}
    assert engine.bodies[0] == {
        "model": "Coder-7B.gguf",
        "messages": [{"role": "user", "content": [image, {"type": "text", "text": "Where?"}]}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": CITY}},
        "chat_template_kwargs": {"enable_thinking": False},
        "max_tokens": 9,
        "stop": ["."],
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def test_results_get_the_ids_of_their_calls_and_keep_them(user):
    engine = vllm(user)
    calls = assistant_message("", [ToolCall("a", {"n": 1}), ToolCall("b", {}), ToolCall("a", {"n": 2})])
    messages = [*HELLO, calls, *({"role": "tool", "tool_name": name, "content": ""} for name in "baa")]
    for history in (messages, messages + HELLO):
        reply_of(fleet_of(user, engine), history)
    first, second = (body["messages"] for body in engine.bodies)
    ids = [call["id"] for call in first[1]["tool_calls"]]
    assert [result["tool_call_id"] for result in first[2:]] == [ids[1], ids[0], ids[2]] and len(set(ids)) == 3
    assert all(re.fullmatch("[a-z0-9]{9}", it) for it in ids) and second[:-1] == first


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning"])
def test_reasoning_usage_and_timings_are_read(user, key):
    counts = {
        "usage": {"prompt_tokens": 31, "completion_tokens": 5},
        "timings": {"prompt_ms": 250.0, "predicted_ms": 50},
    }
    answer = stream(chunk(**{key: "Hm."}), chunk(content="Yes"), chunk("length"), {"choices": [], **counts})
    first, *_, reply = pieces_of(user, llama_cpp(user, answer))
    assert (type(first), first.text, reply.text, reply.cut) == (Thinking, "Hm.", "Yes", True)
    assert (reply.prompt_tokens, reply.tokens, reply.prompt_seconds, reply.generate_seconds) == (31, 5, 0.25, 0.05)


def test_long_reasoning_is_not_taken_for_an_endless_answer(user):
    engine = llama_cpp(user, stream(*[chunk(reasoning_content="hm ")] * 1400, chunk(content="Yes"), chunk("stop")))
    assert reply_of(fleet_of(user, engine), options={"num_predict": 1500}).text == "Yes"


@given(st.lists(st.dictionaries(st.text(max_size=4), st.text(max_size=9), max_size=2), max_size=3), st.integers(1, 9))
def test_calls_are_whole_however_their_fragments_alternate(calls, size):
    texts = [json.dumps(arguments, ensure_ascii=False) for arguments in calls]
    fragments = [fragment("", index, f"tool{index}") for index in range(len(calls))]
    for start in range(0, max(map(len, texts), default=0), size):
        fragments += [fragment(text[start : start + size], index) for index, text in enumerate(texts)]
    *_, reply = read_stream(stream(*fragments, chunk("tool_calls")).body.splitlines())
    assert reply.calls == [(f"tool{index}", arguments) for index, arguments in enumerate(calls)]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (stream(chunk(content="It"), end=""), Crashed),
        (stream(chunk(content="It"), end='data: {"choices":[{"del'), Crashed),
        (stream(chunk(content="It"), chunk("abort")), Crashed),
        (stream(chunk(content="It"), {"error": {"message": "Compute error."}}), MachineError),
        (stream(end='error: {"message": "Compute error."}\n\n'), MachineError),
        (stream(fragment('{"a": ', name="f"), chunk("tool_calls")), BadOutput),
        (refusing(400, "request (8922 tokens) exceeds the available context size (2048 tokens)"), TooLong),
        (refusing(503, "Loading model"), MachineError),
        (refusing(401, "Invalid API Key"), Unreachable),
    ],
)
def test_no_failure_passes_for_an_answer(user, answer, error):
    with pytest.raises(error):
        pieces_of(user, llama_cpp(user, answer))


def test_tools_go_in_the_prompt_where_the_server_would_drop_or_refuse_them(user):
    dropping = llama_cpp(user, tools=False)
    refuser = vllm(user, refusing(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'))
    for engine in (dropping, refuser):
        assert reply_of(fleet_of(user, engine), tools=[FORECAST]).text == "An answer."
        assert "tools" not in engine.bodies[-1] and "forecast" in engine.bodies[-1]["messages"][0]["content"]


def test_a_limit_that_the_context_cannot_hold_is_left_out(user):
    engine = vllm(user, refusing(400, "This model's maximum context length is 40960 tokens. However, you requested..."))
    assert reply_of(fleet_of(user, engine)).text == "An answer."
    assert ["max_tokens" in body for body in engine.bodies] == [True, False]


@pytest.mark.parametrize("kind", [llama_cpp, vllm])
def test_it_continues_an_answer_that_an_ollama_began(user, kind):
    engine = kind(user, saying(" three"), name="small-3b")
    dying = user.machine(Say("one two three", words=2))
    machines = {"box": {"host": dying.host}, "rig": {"host": engine.host, "api": "openai"}}
    route = [{"machine": "box", "model": "small:3b"}, {"machine": "rig", "model": "small-3b"}]
    dying.default = Say("one two three", words=0)
    fleet = Fleet(user.configure(machines=machines, routes={"interactive": route}))
    assert reply_of(fleet).text == "one two three"
    assert engine.bodies[0]["messages"][-1] == {"role": "assistant", "content": "one two"}
    assert engine.bodies[0].get("continue_final_message", False) == (kind is vllm)


def test_embeddings_come_in_the_order_asked_and_their_model_serves_no_route(user):
    engine = vllm(user, name="tiny-embed")
    rows = [{"index": 1, "embedding": [0.2]}, {"index": 0, "embedding": [0.1]}]
    engine.endpoints["/v1/embeddings"] = lambda _: {"data": rows, "usage": {"prompt_tokens": 2}}
    fleet = fleet_of(user, engine)
    assert fleet.embed("tiny-embed", {"input": ["a", "b"]})["embeddings"] == [[0.1], [0.2]]
    with pytest.raises(HivemindError, match="no model for this route"):
        reply_of(fleet)


@pytest.fixture
def llama_server(real_ollama):
    """A real one, from conda-forge and kept between runs, on the real Ollama's model file."""
    prefix, manager = real.CACHE.parent / "llama.cpp", shutil.which("micromamba")
    program = prefix / "bin" / "llama-server"
    with real.one_at_a_time(real.CACHE):
        if not program.exists() and manager:
            create = [manager, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
            subprocess.run([*create, "llama.cpp=9222=cpu*"], check=bool(os.environ.get("CI")))
    if not program.exists():
        pytest.skip("no real llama-server: it is installed with micromamba")
    shown = real.client(real_ollama).server.json("/api/show", {"model": real_ollama.model})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model = re.search(r"^FROM (.+)", shown["modelfile"], re.M)[1]
    options = f"--host 127.0.0.1 --port {port} --alias tiny --ctx-size 512 --threads 1 --temp 0 --log-disable"
    with subprocess.Popen([program, "--model", model, *options.split()], stderr=subprocess.DEVNULL) as server:
        server.host = f"127.0.0.1:{port}"
        yield server
        server.kill()


def test_against_a_real_llama_server(llama_server, user):
    def is_up():
        with suppress(MachineError):
            return backend_of(user, llama_server).inventory().loaded == {"tiny:latest": 512}

    eventually(is_up)
    fleet, count = fleet_of(user, llama_server), [{"role": "user", "content": "Count to twenty."}]
    whole = reply_of(fleet, count, options={"num_predict": 4})
    assert whole.text and whole.cut and whole.tokens == 4 and whole.prompt_tokens > 10 and whole.generate_seconds
    begun = Request([*count, assistant_message("One, two,")])
    backend = backend_of(user, llama_server)
    backend.inventory()
    assert backend.continues("tiny", begun, 512, Cancel())
    assert json.loads(reply_of(fleet, format={"enum": ["left", "right"]}).text) in ("left", "right")
    with pytest.raises(TooLong):
        list(backend.chat("tiny", Request([{"role": "user", "content": "7 " * 600}]), 512, (), Cancel()))
