"""What carries across between a client's dialect and the machine."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.errors import BadRequest
from hivemind.gateway.dialects.anthropic import AnthropicChat
from hivemind.gateway.dialects.ollama import OllamaChat, OllamaGenerate
from hivemind.gateway.dialects.openai import OpenAIChat
from hivemind.gateway.fields import Fields
from support.fake import SMALL, Model, Say
from support.gateway import ANTHROPIC, CHATS, CITY, FORECAST, FORECAST_FOR_ANTHROPIC, OLLAMA, OPENAI, asking
from support.user import eventually

PICTURE = "iVBORw0KGgo="
WRITTEN_CALL = '<tool_call>{"name": "forecast", "arguments": {"city": "Riga"}}</tool_call>'
TOOLS = {OPENAI: [FORECAST], ANTHROPIC: [FORECAST_FOR_ANTHROPIC], OLLAMA: [FORECAST]}


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (OPENAI, {"max_tokens": 7, "temperature": 0, "top_p": 0.5, "stop": "END", "seed": None, "user": "me"}),
        (OPENAI, {"max_completion_tokens": 7.0, "temperature": 0, "top_p": 0.5, "stop": ["END"], "n": 1}),
        (ANTHROPIC, {"max_tokens": 7, "temperature": 0, "top_p": 0.5, "stop_sequences": ["END"], "metadata": {}}),
        (OLLAMA, {"options": {"num_predict": 7, "temperature": 0, "top_p": 0.5, "stop": ["END"], "num_gpu": 1}}),
    ],
)
def test_options_reach_the_machine(gateway, machine, path, fields):
    assert gateway.send(path, asking(**fields)).status == 200
    expected = {"num_predict": 7, "temperature": 0, "top_p": 0.5, "stop": ["END"], "num_ctx": 4096}
    assert machine.chats[0].body["options"] == expected


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        (OPENAI, {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": CITY}}}, CITY),
        (OPENAI, {"response_format": {"type": "json_object"}}, "json"),
        (OPENAI, {"response_format": {"type": "text"}}, None),
        (ANTHROPIC, {"output_config": {"format": {"type": "json_schema", "schema": CITY}}}, CITY),
        (OLLAMA, {"format": CITY}, CITY),
        (OLLAMA, {"format": "json"}, "json"),
        (OLLAMA, {"format": ""}, None),
    ],
)
def test_a_schema_reaches_the_machine(gateway, machine, path, fields, expected):
    gateway.send(path, asking(**fields))
    assert machine.chats[0].body.get("format") == expected


def test_images_go_to_a_model_that_sees(user, serve):
    machine = user.model(models=[SMALL, Model("eyes:4b", 4, ("completion", "vision"))])
    gateway, text = serve(), {"type": "text", "text": "What is it?"}
    gateway.send(
        OPENAI, asking([text, {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}])
    )
    gateway.send(ANTHROPIC, asking([{"type": "image", "source": {"type": "base64", "data": PICTURE}}, text]))
    gateway.send("/api/generate", {"model": "quick", "prompt": "What is it?", "images": [PICTURE]})
    expected = ("eyes:4b", [{"role": "user", "content": "What is it?", "images": [PICTURE]}])
    assert [(chat.model, chat.messages) for chat in machine.chats] == [expected] * 3


@pytest.mark.parametrize(
    ("path", "words"),
    [(OPENAI, '"finish_reason": "length"'), (ANTHROPIC, '"max_tokens"'), (OLLAMA, '"done_reason": "length"')],
)
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_met_its_limit_says_so(gateway, machine, path, words, stream):
    machine.default = Say("It was", cut=True)
    assert words in gateway.send(path, asking(stream=stream)).text


def test_thinking_is_kept_apart_and_anthropic_gets_it_only_on_request(gateway, machine):
    machine.default = Say("Four.", thinking="Two and two.")
    said = gateway.send(OPENAI, asking(model="quality", reasoning_effort="high")).json["choices"][0]["message"]
    assert (said["reasoning_content"], said["content"]) == ("Two and two.", "Four.")
    assert machine.chats[0].body["think"] == "high"
    assert gateway.send(OLLAMA, asking(stream=True)).frames[0]["message"]["thinking"] == "Two and two."
    assert gateway.send(ANTHROPIC, asking()).json["content"] == [{"type": "text", "text": "Four."}]
    assert "Two and two" not in gateway.send(ANTHROPIC, asking(stream=True)).text


@pytest.mark.parametrize("path", CHATS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_model_without_tools_still_makes_real_calls(user, serve, path, stream):
    machine = user.model(f"One moment.\n{WRITTEN_CALL}", models=[Model(SMALL.name, 3, ("completion",))])
    text = serve().send(path, asking(tools=TOOLS[path], stream=stream)).text
    assert "forecast" in machine.chats[0].messages[0]["content"]
    assert '"name": "forecast"' in text and "Riga" in text and "moment" in text and "<tool_call>" not in text


def test_without_tools_such_text_is_only_text(gateway, machine):
    machine.default = WRITTEN_CALL
    assert gateway.send(OLLAMA, asking()).json["message"] == {"role": "assistant", "content": WRITTEN_CALL}


def test_a_forced_call_is_held_to_the_schema_of_that_tool(gateway, machine):
    machine.default = '{"name": "plan", "arguments": {"to": {"city": "Riga"}}}'
    parameters = {"type": "object", "properties": {"to": {"$ref": "#/$defs/Place"}}, "$defs": {"Place": CITY}}
    plan = {"type": "function", "function": {"name": "plan", "parameters": parameters}}
    choice = gateway.send(OPENAI, asking(tools=[FORECAST, plan], tool_choice=plan)).json["choices"][0]
    assert choice["message"]["tool_calls"][0]["function"] == {"name": "plan", "arguments": '{"to":{"city":"Riga"}}'}
    schema = machine.chats[0].body["format"]
    assert schema["$defs"] == {"Place": CITY} and "forecast" not in json.dumps(machine.chats[0].body)


def test_tool_choice_none_and_one_call_at_a_time(gateway, machine):
    gateway.send(OPENAI, asking(tools=[FORECAST], tool_choice="none"))
    assert "tools" not in machine.chats[0].body
    machine.default = Say(calls=(("forecast", {"city": "Riga"}), ("forecast", {"city": "Oulu"})))
    answer = gateway.send(OPENAI, asking(tools=[FORECAST], parallel_tool_calls=False))
    assert len(answer.json["choices"][0]["message"]["tool_calls"]) == 1


def test_a_call_that_cannot_be_read_is_an_error_and_not_an_empty_answer(gateway, machine):
    machine.default = Say(swallowed='<tool_call>{"name": "forecast", "arguments": {"city": "Ri')
    assert gateway.send(OPENAI, asking(tools=[FORECAST])).status == 502


@pytest.mark.parametrize("path", [OPENAI, OLLAMA])
@pytest.mark.parametrize(
    ("ids", "results"),
    [
        ("ab", [("b", "rain"), ("a", "noon")]),
        (("", ""), [("", "noon"), ("", "rain")]),
        ("aa", [("a", "noon"), ("a", "rain")]),
    ],
    ids=["as they finish", "without ids", "with one id for all"],
)
def test_each_result_is_paired_with_its_call(gateway, machine, path, ids, results):
    calls = [{"id": it, "function": {"name": name, "arguments": {}}} for it, name in zip(ids, ("clock", "forecast"))]
    said = [{"role": "tool", "tool_call_id": it, "content": text} for it, text in results]
    gateway.send(path, asking(messages=[{"role": "assistant", "tool_calls": calls}, *said]))
    pairs = [(message["tool_name"], message["content"]) for message in machine.chats[0].messages[1:]]
    assert pairs == [("clock", "noon"), ("forecast", "rain")]


def test_ollama_request_with_no_prompt_loads_the_model(user, serve):
    machine = user.model(cold=True)
    assert serve().send("/api/generate", {"model": "quick"}).json["done_reason"] == "load"
    eventually(lambda: SMALL.name in machine.loaded)


def test_ollama_client_may_ask_for_more_context(gateway, machine):
    gateway.send(OLLAMA, asking(options={"num_ctx": 16384}))
    assert machine.chats[0].num_ctx == 16384


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (OPENAI, asking(n=2), "n should be 1"),
        (OPENAI, asking(model=None), "model is missing"),
        (OPENAI, asking(messages=[]), "at least one message"),
        (OPENAI, asking(messages=["hi"]), "messages[0] should be an object"),
        (OPENAI, asking(7), "messages[0].content should be a string or a list"),
        (OPENAI, asking(temperature="warm"), "temperature should be a number"),
        (OPENAI, asking(max_tokens=0), "max_tokens should be at least 1"),
        (OPENAI, asking(tool_choice="required"), "not in tools"),
        (OPENAI, asking([{"type": "image_url", "image_url": {"url": "http://127.0.0.1/a.png"}}]), "data: URL"),
        (OPENAI, asking(model="big:120b-cloud"), "must stay on your network"),
        (OPENAI, asking("word " * 40_000), "context_length_exceeded"),
        (ANTHROPIC, asking("word " * 40_000), "prompt is too long"),
        (ANTHROPIC, asking([{"type": "document", "source": {"type": "base64"}}]), "content[0].source.type"),
        (ANTHROPIC, asking(tools=[{"type": "web_search_20250305", "name": "web"}]), "tools[0].type"),
        (OLLAMA, asking(options=[]), "options should be an object"),
        ("/api/generate", {"model": "quick", "prompt": "def f(", "suffix": "):"}, "small:3b does not support insert"),
        ("/api/generate", {"model": "quick", "prompt": "Go on", "context": [1]}, "context is not supported"),
        ("/api/generate", {"model": "quick", "keep_alive": 0}, "cannot unload"),
        ("/v1/embeddings", {"model": SMALL.name, "input": [[1, 2]]}, "only strings"),
        ("/api/embed", {"model": SMALL.name, "input": "a"}, "not made for"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_carried_is_refused_by_name(gateway, machine, path, body, words):
    answer = gateway.send(path, body)
    assert answer.status == 400 and words in answer.text and not machine.chats


WORDS = """model messages role content type text tools function name parameters arguments tool_calls tool_choice source
image_url url input input_schema system thinking options format response_format stop max_tokens images prompt
user assistant tool tool_use tool_result image document base64 required any json_schema num_ctx num_predict""".split()  # noqa: SIM905
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=8,
)
OBJECT = st.dictionaries(st.sampled_from(WORDS), JSON, max_size=3)
BLOCK = st.builds(lambda kind, rest: {**rest, "type": kind}, st.sampled_from(WORDS), OBJECT)
MESSAGE = st.builds(
    lambda role, content, rest: {"role": role, "content": content, **rest},
    st.sampled_from(["system", "user", "assistant", "tool"]),
    st.just("text") | st.lists(BLOCK, max_size=2),
    OBJECT,
)


@given(st.lists(MESSAGE, min_size=1, max_size=2), OBJECT)
def test_any_body_is_read_or_refused(messages, rest):
    for dialect in (OpenAIChat, AnthropicChat, OllamaChat, OllamaGenerate):
        with suppress(BadRequest):
            request = dialect(Fields({"model": "auto", "messages": messages, **rest})).ask.request
            assert all(isinstance(message["content"], str) for message in request.messages) and request.tokens >= 0
