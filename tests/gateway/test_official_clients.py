"""The gateway as the official clients see it."""

import json

import pytest

from support.fake import LARGE, SMALL, Model, Say, call
from support.gateway import CITY, FORECAST, FORECAST_FOR_ANTHROPIC

openai = pytest.importorskip("openai", reason="the official clients need Python 3.10")
anthropic = pytest.importorskip("anthropic")
ollama = pytest.importorskip("ollama")

QUESTION = [{"role": "user", "content": "Will it rain in Tromsø?"}]
TWO_CALLS = Say("Let me look.", (("forecast", {"city": "Tromsø"}), ("forecast", {"city": "Bodø"})))
EMBEDDER = Model("vectors:1b", 1, ("embedding",))


def as_openai(gateway, key="unused"):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, max_retries=0)


def as_anthropic(gateway, key="unused"):
    return anthropic.Anthropic(base_url=gateway.url, api_key=key, max_retries=0)


def as_ollama(gateway):
    return ollama.Client(gateway.url)


def openai_turn(gateway, streams, **fields):
    completions = as_openai(gateway).chat.completions
    if not streams:
        return completions.create(**fields)
    with completions.stream(stream_options={"include_usage": True}, **fields) as stream:
        return stream.get_final_completion()


def anthropic_turn(gateway, streams, **fields):
    messages = as_anthropic(gateway).messages
    if not streams:
        return messages.create(max_tokens=60, **fields)
    with messages.stream(max_tokens=60, **fields) as stream:
        return stream.get_final_message()


@pytest.mark.parametrize("streams", [False, True])
def test_openai_client_runs_a_round_of_tools(gateway, machine, streams):
    machine.replies += [TWO_CALLS, "Yes, all day."]
    first = openai_turn(gateway, streams, model="quick", messages=QUESTION, tools=[FORECAST])
    said = first.choices[0].message
    assert (said.content, first.choices[0].finish_reason, first.model) == ("Let me look.", "tool_calls", SMALL.name)
    assert [json.loads(it.function.arguments)["city"] for it in said.tool_calls] == ["Tromsø", "Bodø"]

    results = [{"role": "tool", "tool_call_id": it.id, "content": it.function.arguments} for it in said.tool_calls]
    history = [*QUESTION, said, *reversed(results)]
    second = openai_turn(gateway, streams, model="quick", messages=history, tools=[FORECAST])
    assert (second.choices[0].message.content, second.choices[0].finish_reason) == ("Yes, all day.", "stop")
    assert (second.usage.prompt_tokens, second.usage.completion_tokens) == (machine.chats[1].prompt_tokens, 3)
    assert machine.chats[1].body["tools"] == [FORECAST]
    assert machine.chats[1].messages[2:] == [
        {"role": "tool", "tool_name": "forecast", "content": '{"city":"Tromsø"}'},
        {"role": "tool", "tool_name": "forecast", "content": '{"city":"Bodø"}'},
    ]


@pytest.mark.parametrize("streams", [False, True])
def test_anthropic_client_runs_a_round_of_tools(gateway, machine, streams):
    machine.replies += [Say(TWO_CALLS.text, TWO_CALLS.calls, thinking="Two towns."), "Yes, all day."]
    fields = {"model": "quality", "system": "Be brief.", "tools": [FORECAST_FOR_ANTHROPIC]}
    first = anthropic_turn(gateway, streams, messages=QUESTION, thinking={"type": "adaptive"}, **fields)
    thought, text, *uses = first.content
    assert (thought.thinking, text.text, first.stop_reason) == ("Two towns.", "Let me look.", "tool_use")
    assert [use.input for use in uses] == [{"city": "Tromsø"}, {"city": "Bodø"}]

    results = [
        {"type": "tool_result", "tool_use_id": uses[1].id, "content": "no station", "is_error": True},
        {"type": "tool_result", "tool_use_id": uses[0].id, "content": [{"type": "text", "text": "rain"}]},
        {"type": "text", "text": "So?"},
    ]
    history = [*QUESTION, {"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    second = anthropic_turn(gateway, streams, messages=history, **fields)
    assert (second.content[0].text, second.stop_reason, second.model) == ("Yes, all day.", "end_turn", LARGE.name)
    assert (second.usage.input_tokens, second.usage.output_tokens) == (machine.chats[1].prompt_tokens, 3)
    assert [(it["role"], it["content"]) for it in machine.chats[1].messages] == [
        ("system", "Be brief."),
        ("user", "Will it rain in Tromsø?"),
        ("assistant", "Let me look."),
        ("tool", "rain"),
        ("tool", "Error: no station"),
        ("user", "So?"),
    ]
    assert [chat.body["think"] for chat in machine.chats] == [True, False]


@pytest.mark.parametrize("streams", [False, True])
def test_ollama_client_runs_a_round_of_tools(gateway, machine, streams):
    def turn(messages):
        answer = as_ollama(gateway).chat("quick", messages, tools=[FORECAST], stream=streams)
        return list(answer) if streams else [answer]

    machine.replies += [call("forecast", city="Tromsø"), "Yes, all day."]
    (said,) = [frame.message for frame in turn(QUESTION) if frame.message.tool_calls]
    assert said.tool_calls[0].function.arguments == {"city": "Tromsø"}

    frames = turn([*QUESTION, said, {"role": "tool", "tool_name": "forecast", "content": "rain"}])
    assert "".join(frame.message.content for frame in frames) == "Yes, all day."
    assert (frames[-1].done, frames[-1].done_reason, frames[-1].eval_count) == (True, "stop", 3)
    assert machine.chats[1].messages[-1] == {"role": "tool", "tool_name": "forecast", "content": "rain"}


def test_ollama_client_generates_lists_and_shows(gateway, machine):
    client = as_ollama(gateway)
    assert (
        "".join(it.response for it in client.generate("quick", "Hi", system="Be brief.", stream=True)) == "An answer."
    )
    assert [message["role"] for message in machine.chats[0].messages] == ["system", "user"]
    assert [it.model for it in client.list().models][:5] == ["auto", "quick", "interactive", "quality", LARGE.name]
    assert {it.model: it.context_length for it in client.ps().models}[SMALL.name] == 4096
    for name in ("quality", LARGE.name):
        shown = client.show(name)
        assert shown.capabilities == ["completion", "thinking", "tools"]
        assert shown.modelinfo[f"{shown.modelinfo['general.architecture']}.context_length"] == LARGE.context


def test_models_are_listed_and_tokens_counted(gateway):
    assert {"auto", SMALL.name} <= {model.id for model in as_openai(gateway).models.list()}
    assert as_openai(gateway).models.retrieve(SMALL.name).id == SMALL.name
    assert "auto" in {model.display_name for model in as_anthropic(gateway).models.list()}
    assert 5 < as_anthropic(gateway).messages.count_tokens(model="auto", messages=QUESTION).input_tokens < 30


def test_embeddings_come_from_the_machine_that_has_the_model(user, serve):
    machine = user.machine(models=[EMBEDDER])
    machine.endpoints["/api/embed"] = lambda body: {"embeddings": [[len(text), 0.5] for text in body["input"]]}
    user.configure(user.machine(), machine)
    gateway = serve()
    made = as_openai(gateway).embeddings.create(model=EMBEDDER.name, input=["a", "bcd"])
    assert [row.embedding for row in made.data] == [[1, 0.5], [3, 0.5]]
    assert as_ollama(gateway).embed(EMBEDDER.name, "ab").embeddings == [[2, 0.5]]
    assert as_ollama(gateway).embeddings(EMBEDDER.name, "ab").embedding == [2, 0.5]


def test_each_client_raises_its_own_errors(machine, serve):
    gateway = serve("open sesame")
    with pytest.raises(openai.AuthenticationError):
        as_openai(gateway).models.list()
    with pytest.raises(openai.NotFoundError, match="Did you mean") as raised:
        as_openai(gateway, "open sesame").chat.completions.create(model="smal:3b", messages=QUESTION, stream=True)
    assert raised.value.code == "model_not_found"
    with pytest.raises(anthropic.NotFoundError, match="not_found_error"):
        as_anthropic(gateway, "open sesame").messages.create(model="absent", messages=QUESTION, max_tokens=9)
    with pytest.raises(ollama.ResponseError, match="HIVEMIND_TOKEN"):
        as_ollama(gateway).list()


@pytest.mark.parametrize(
    ("error", "read"),
    [
        (openai.APIError, lambda it: openai_turn(it, True, model="quick", messages=QUESTION)),
        (anthropic.APIStatusError, lambda it: anthropic_turn(it, True, model="quick", messages=QUESTION)),
        (ollama.ResponseError, lambda it: list(as_ollama(it).chat("quick", QUESTION, stream=True))),
    ],
)
def test_a_stream_that_cannot_be_finished_raises_in_the_client(gateway, machine, error, read):
    machine.default, machine.continues = Say("one two three four", words=2), False
    with pytest.raises(error, match="The answer is incomplete"):
        read(gateway)


def test_the_clients_reach_a_real_ollama(user, serve, real_ollama):
    user.configure(real_ollama, routes={"quick": [{"machine": "box0", "model": real_ollama.model}]})
    gateway = serve()
    short = [{"role": "user", "content": "Count to twenty."}]
    chunks = list(as_openai(gateway).chat.completions.create(model="quick", messages=short, max_tokens=4, stream=True))
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text and chunks[-1].choices[0].finish_reason == "length"
    assert as_ollama(gateway).chat("quick", short, options={"num_predict": 4}).message.content == text

    tool = dict(FORECAST_FOR_ANTHROPIC, input_schema=dict(CITY, properties={"city": {"enum": ["Tromsø"]}}))
    forced = anthropic_turn(gateway, True, model="quick", messages=QUESTION, tools=[tool], tool_choice={"type": "any"})
    assert (forced.content[-1].name, forced.content[-1].input) == ("forecast", {"city": "Tromsø"})
    assert forced.usage.input_tokens > 20
