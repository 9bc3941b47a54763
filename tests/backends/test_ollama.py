"""The Ollama client, against replies recorded from a real 0.24.0 server (in replies/, named NAME.STATUS.TYPE)."""

import json
import socket
import ssl
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind import errors
from hivemind.address import parse_address
from hivemind.backends import http
from hivemind.backends.faults import from_error, from_error_body, from_socket_error
from hivemind.backends.ollama import Ollama, read_stream
from hivemind.cancel import Cancel
from hivemind.config import Machine
from hivemind.events import Reply, Text, Thinking
from hivemind.request import Request, ToolCall
from support.fake import MEDIUM, Fail, Model, Say
from support.user import eventually

HELLO = Request([{"role": "user", "content": "hello"}])
TOOL = {"type": "function", "function": {"name": "read_file", "parameters": {"type": "object"}}}


def recorded(name):
    (path,) = (Path(__file__).parent / "replies").glob(f"{name}.*")
    return Fail(int(path.name.split(".")[1]), path.read_bytes())


def client(machine, **settings):
    return Ollama(Machine("box", parse_address(machine.host), **settings))


def chat(machine, request=HELLO, capabilities=(), cancel=None):
    return list(client(machine).chat(MEDIUM.name, request, 0, capabilities, cancel or Cancel()))


def test_a_stream_gives_its_text_and_then_the_whole_reply(user):
    *pieces, reply = chat(user.machine(recorded("chat-stream")))
    assert reply.text and reply.text == "".join(piece.text for piece in pieces)
    assert reply.tokens > 1 and reply.prompt_tokens > 1 and 0 < reply.generate_seconds < 10


def test_thinking_is_kept_apart_from_the_answer(user):
    *pieces, reply = chat(user.machine(Say("Yes.", thinking="Hmm.")))
    assert [piece.text for piece in pieces if isinstance(piece, Thinking)] == ["Hmm."]
    assert reply.text == "Yes."


def test_a_tool_call_is_collected_from_a_frame_before_the_last(user):
    assert chat(user.machine(recorded("chat-tool-call")))[-1].calls == [ToolCall("read_file", {"path": "main.py"})]


def test_a_swallowed_call_survives_in_the_logprobs(user):
    reply = chat(user.machine(recorded("chat-tool-call-swallowed-logprobs")))[-1]
    assert (reply.text, reply.calls) == ("", []) and reply.raw.startswith("<tool_call>")


def test_a_swallowed_call_without_logprobs_is_an_empty_reply_that_cost_tokens(user):
    reply = chat(user.machine(recorded("chat-tool-call-swallowed")))[-1]
    assert (reply.text, reply.calls, reply.raw) == ("", [], "") and reply.tokens


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("chat-ends-without-done", errors.BadOutput),
        ("chat-error-in-stream", errors.Crashed),
        ("error-arguments-as-string", errors.BadRequest),
        ("error-cloud-disabled", errors.MachineError),
        ("error-context-exceeded", errors.TooLong),
        ("error-model-not-found", errors.MachineError),
        ("error-no-thinking", errors.Unsupported),
        ("error-no-tools", errors.Unsupported),
        ("error-out-of-memory", errors.OutOfMemory),
        ("error-parsing-tool-call", errors.BadOutput),
        ("error-queue-full", errors.MachineError),
        ("error-runner-stopped", errors.Crashed),
    ],
)
def test_each_error_is_laid_at_the_right_door(user, name, kind):
    with pytest.raises(errors.HivemindError) as caught:
        chat(user.machine(recorded(name)))
    assert caught.type is kind


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (400, '{"error":{"message":"the request exceeds the available context size"}}', errors.TooLong),
        (500, "cudaMalloc failed: out of memory", errors.OutOfMemory),
        (500, 'option "num_ctx" must be of type integer', errors.BadRequest),
        (500, "invalid JSON schema in format", errors.BadRequest),
        (500, "failed to process inputs: image: unknown format", errors.BadRequest),
        (400, '"embedder" does not support chat', errors.MachineError),
        (500, "something that nobody has seen before", errors.MachineError),
    ],
)
def test_errors_are_told_by_their_words_more_than_their_status(status, text, kind):
    assert type(from_error(text, status)) is kind


@pytest.mark.parametrize("how", ["hang_up", "end", "error"])
def test_half_an_answer_is_never_a_success(user, how):
    with pytest.raises(errors.Crashed):
        chat(user.machine(Say("one two three", words=2, then=how)))


@pytest.mark.parametrize("body", [b"<html>Router login</html>", b"[1, 2]", b"\xff\xfe\x00", b"\n" * 20_000], ids=len)
def test_a_reply_that_is_not_json_is_not_a_model_server(user, body):
    with pytest.raises(errors.Unreachable, match="not a model server"):
        chat(user.machine(Fail(200, body)))


def test_an_untrusted_certificate_has_a_cure_of_its_own():
    error = ssl.SSLCertVerificationError(1, "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed")
    assert "SSL_CERT_FILE" in from_socket_error(error, parse_address("https://127.0.0.1"), connected=False).cure


def test_absurd_figures_in_a_listing_are_not_taken_as_they_are(user):
    listing = {"size": 10**400, "details": {"parameter_size": "9" * 400 + "B"}}
    machine = user.machine(models=[Model("odd:1b", context=-5, listing=listing)])
    (model,) = client(machine).inventory().models.values()
    assert (model.size, model.billions, client(machine).traits(model.name).context) == (10**15, 0, 8192)


def test_a_server_of_another_protocol_is_not_a_model_server():
    def greet():
        with listener.accept()[0] as line:
            line.recv(4096)
            line.sendall(b"SSH-2.0-Other\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        with pytest.raises(errors.Unreachable, match="does not speak HTTP"):
            Ollama(Machine("box", parse_address("127.0.0.1", listener.getsockname()[1]))).inventory()


def test_a_line_past_the_limit_is_a_failed_machine(user, monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 1 << 20)
    with pytest.raises(errors.MachineError, match="limit of 1 MiB"):
        chat(user.machine(Fail(200, b"x" * (2 << 20))))


def test_a_redirect_is_not_followed(user):
    elsewhere = user.machine()
    with pytest.raises(errors.Unreachable, match="redirects"):
        chat(user.machine(Fail(307, b"", {"Location": f"http://{elsewhere.host}/api/chat"})))
    assert not elsewhere.paths


def test_a_request_forbids_silent_cuts_and_leaves_out_what_would_reload(user):
    machine = user.machine()
    chat(machine, HELLO._replace(options={"temperature": 0, "num_gpu": 3, "num_ctx": 99}, think=True))
    body = machine.chats[0].body
    assert (body["truncate"], body["shift"], body["options"]) == (False, False, {"temperature": 0})
    assert "think" not in body


def test_logprobs_are_asked_for_with_tools_only(user):
    machine = user.machine()
    for request in (HELLO, HELLO._replace(tools=[TOOL])):
        chat(machine, request, ["tools", "logprobs"])
    assert [seen.body.get("logprobs") for seen in machine.chats] == [None, True]


@pytest.mark.parametrize(("version", "sent"), [("0.17.9", MEDIUM.name), ("0.18.0", f"{MEDIUM.name}:local")])
def test_servers_that_can_are_told_never_to_forward_to_the_cloud(user, version, sent):
    machine = user.machine()
    machine.version = version
    ollama = client(machine)
    ollama.inventory()
    list(ollama.chat(MEDIUM.name, HELLO, 0, (), Cancel()))
    assert machine.chats[0].body["model"] == sent


def test_the_inventory_leaves_out_cloud_stubs_and_knows_the_loaded_context(user):
    machine = user.machine()
    for name in ("version", "tags", "ps"):
        machine.endpoints[f"/api/{name}"] = lambda _, name=name: recorded(name)
    machine.endpoints["/api/show"] = lambda _: recorded("show-trimmed")
    inventory, traits = client(machine).inventory(), client(machine).traits("smollm2:135m")
    assert set(inventory.models) == {"smollm2:135m", "smollm2:360m"}
    assert inventory.loaded == {"smollm2:135m": 4096}
    assert inventory.models["smollm2:135m"].billions == pytest.approx(0.13452)
    assert traits.context == 8192 and "tools" in traits.capabilities


def test_the_key_comes_from_the_named_variable(user, monkeypatch):
    machine = user.machine()
    ollama = client(machine, api_key_env="BOX_KEY")
    with pytest.raises(errors.MachineError, match="BOX_KEY"):
        ollama.inventory()
    monkeypatch.setenv("BOX_KEY", "open-sesame\n")
    list(ollama.chat(MEDIUM.name, HELLO, 0, (), Cancel()))
    assert machine.chats[0].headers["Authorization"] == "Bearer open-sesame"


def test_cancelling_wakes_a_request_that_has_heard_nothing(user):
    machine, cancel = user.machine(state="stalled"), Cancel()
    threading.Thread(target=lambda: (eventually(lambda: machine.chats), cancel.set()), daemon=True).start()
    with pytest.raises(errors.Cancelled):
        chat(machine, cancel=cancel)
    eventually(lambda: machine.chats[0].outcome == "abandoned")


KEYS = "message content thinking tool_calls function name arguments logprobs token done eval_count eval_duration error"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5),
    max_leaves=20,
)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS.split()), JSON, max_size=5), max_size=4))
def test_frames_of_any_shape_give_a_well_formed_reply_or_a_known_error(frames):
    try:
        *pieces, reply = read_stream([*frames, {"done": True}])
    except errors.BadOutput:
        return
    assert isinstance(reply, Reply) and reply.tokens >= 0
    assert reply.text == "".join(piece.text for piece in pieces if isinstance(piece, Text))
    assert all(isinstance(call.name, str) and isinstance(call.arguments, dict) for call in reply.calls)


@given(st.sampled_from([301, 400, 401, 403, 404, 500]), st.binary(max_size=30) | JSON.map(json.dumps).map(str.encode))
def test_any_error_body_becomes_a_known_error(status, body):
    assert isinstance(from_error_body(status, body), errors.HivemindError)
