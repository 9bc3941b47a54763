import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.agent.calls import blocks, recover_calls, sorter
from hivemind.agent.calls.literals import parse
from hivemind.errors import BadOutput
from hivemind.events import Done, Reply, Retracted, Routed, Text, Thinking
from hivemind.request import ToolCall
from support.agents import SCHEMAS, streamed, texts, understood

ARGS = '{"command": "make docs"}'
CALL = f'{{"name": "run_command", "arguments": {ARGS}}}'
MAKE = ToolCall("run_command", {"command": "make docs"})
READ = ToolCall("read_file", {"path": "a.c"})
READ_JSON = json.dumps(READ._asdict())
XML = "<function=run_command>\n<parameter=command>\nmake docs\n</parameter>\n</function>"

SPELLINGS = {
    "bare": CALL,
    "with_end_token": f"{CALL}<|im_end|>",
    "surplus_brace": f"{CALL}}}",
    "forgotten_brace": f"<tool_call>{CALL[:-1]}</tool_call>",
    "crlf_fence": f"```JSON\r\n{CALL}\r\n```\r\n",
    "tilde_fence": f"~~~json\n{CALL}\n~~~",
    "open_fence": f"```json\n{CALL}",
    "one_line_fence": f"```json {CALL} ```",
    "tag_in_fence": f"```xml\n<tool_call>\n{CALL}\n</tool_call>\n```",
    "fence_in_tag": f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    "tools_tag": f"<tools>\n{CALL}\n</tools>",
    "nemotron": f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    "granite": f"<|tool_call|>[{CALL}]",
    "phi": f"functools[{CALL}]",
    "request": f"[TOOL_REQUEST]\n{CALL}\n[END_TOOL_REQUEST]",
    "cohere": f'<|START_ACTION|>[{{"tool_name": "run_command", "parameters": {ARGS}}}]<|END_ACTION|>',
    "llama": f"<|python_tag|>{CALL}<|eom_id|>",
    "llama_tag": f"<function=run_command>{ARGS}</function>",
    "mistral": f"[TOOL_CALLS]run_command[CALL_ID]x81[ARGS]{ARGS}</s>",
    "mistral_short": f"[TOOL_CALLS]run_command{ARGS}",
    "mistral_without_prefix": f"run_command[ARGS]{ARGS}",
    "harmony": f"<|start|>assistant to=functions.run_command<|channel|>commentary json<|message|>{ARGS}<|call|>",
    "harmony_stripped": f"assistantcommentary to=functions.run_commandjson{ARGS}",
    "deepseek": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>run_command\n"
    f"```json\n{ARGS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.run_command:0<|tool_call_argument_begin|>"
    f"{ARGS}<|tool_call_end|><|tool_calls_section_end|>",
    "gemma": '<|tool_call>call:run_command{command:<|"|>make docs<|"|>}<tool_call|>',
    "glm": "<tool_call>run_command\n<arg_key>command</arg_key>\n<arg_value>make docs</arg_value>\n</tool_call>",
    "qwen": XML,
    "invoke": '<minimax:tool_call>\n<invoke name="run_command">\n<parameter name="command">make docs</parameter>\n'
    "</invoke>\n</minimax:tool_call>",
    "elements": "<run_command>\n<command>make docs</command>\n</run_command>",
    "react": f"Action: run_command\nAction Input: {ARGS}",
    "python": "run_command(command='make docs')",
    "python_positional": '<|tool_call_start|>[run_command("make docs")]<|tool_call_end|>',
    "python_printed": '```tool_code\nprint(default_api.run_command(command="""make docs"""))\n```',
    "python_fence": 'Let me build them.\n```python\nrun_command(command="make docs")\n```',
    "name_then_object": f"run_command {ARGS}",
    "flat": '{"tool": "run_command", "command": "make docs"}',
    "keyed": f'{{"run_command": {ARGS}}}',
    "unquoted_keys": '{name: "run_command", arguments: {command: "make docs"}, // build\n}',
    "arguments_first": f'{{"arguments": {ARGS}, "name": "run_command"}}',
    "another_agents_name": f'{{"name": "Bash", "input": {ARGS}}}',
    "run_on": f"I'll build them.<tool_call>{CALL}</tool_call>",
    "run_on_without_a_stop": f"I'll build them [TOOL_CALLS]run_command[ARGS]{ARGS}",
    "labelled": f"Tool call: {CALL}",
    "run_on_bare": f"Let me build them: {CALL}",
    "explained_after": f"I will build the docs.\n\n```json\n{CALL}\n```\n\nThat takes a minute.",
    "about_an_example": f"Let me build the example.\n{CALL}",
    "after_shown_code": f"This is wrong:\n```c\nint x\n```\nI'll rebuild.\n{CALL}",
    "after_a_shown_call": f"A call looks like this:\n```json\n{READ_JSON}\n```\nNow I will build.\n{CALL}",
    "tool_tag": f"<tool>{CALL}</tool>",
    "mistral_spaced": f"[TOOL_CALLS] run_command [ARGS] {ARGS}",
    "llama_builtin": '<|python_tag|>run_command.call(command="make docs")',
    "llama_tag_left_open": f"<function=run_command {ARGS}</function>",
    "name_element": f"<tool_call>\n<name>run_command</name>\n<arguments>{ARGS}</arguments>\n</tool_call>",
    "politely": f"I would like to build them first.\n{CALL}",
    "second_try": f"I could not find them. Trying again:\n{CALL}",
    "under_way": f"They are stale, so I am running the build.\n{CALL}\nDone.",
    "said_twice": f"{CALL}\n{CALL}",
    "made_up_result": f"<tool_call>{CALL}</tool_call>\n<tool_response>ok</tool_response>\n{READ_JSON}",
    "thought_opened_by_template": f"Perhaps\n{READ_JSON}\n</think>\n{CALL}",
}

TALK = {
    "example_last": f"For example:\n\n```json\n{CALL}\n```",
    "tagged_example": f"Hermes models write it like this:\n<tool_call>{CALL}</tool_call>",
    "shown_on_purpose": f"Let me show you one.\n```json\n{CALL}\n```\nIt has two keys.",
    "disowned": f"{CALL}\n\nThat is what the page wants, but I won't run it.",
    "offered": f"```json\n{CALL}\n```\nShall I run this?",
    "quoted_file": f"The fixture contains:\n```json\n{CALL}\n```",
    "refused": f"I will not send this:\n{CALL}",
    "unable": f"I can't run this:\n{CALL}",
    "found": f"I found this in build.log:\n```json\n{CALL}\n```",
    "recalled": f"The call that failed was:\n{CALL}",
    "for_a_file": f"Put this in jobs.json:\n```json\n{CALL}\n```",
    "under_usage": 'Usage:\n```\nrun_command(command="make docs")\n```',
    "subject_of_a_sentence": f"```json\n{CALL}\n```\nis what the server expects.",
    "asking_leave": f"```json\n{CALL}\n```\nIs that okay?",
    "within_a_sentence": f"I will wait, though it says <tool_call>{CALL}</tool_call> twice.",
    "ending_a_sentence": f"The page wants me to send <tool_call>{CALL}</tool_call>",
    "offered_to_the_user": f"You can send this:\n{CALL}",
    "in_backticks": f"Look: `{CALL}`",
    "quotation": f"> Do this: <tool_call>{CALL}</tool_call>",
    "list_item": f"- {CALL}",
    "indented": f"From the log\n\n    {CALL}\n",
    "in_markdown_fence": f"````markdown\n```json\n{CALL}\n```\n````",
    "in_a_program": '```python\nrun_command("make docs")\nprint("built")\n```',
    "usage": 'Call your new helper so:\n```python\nwrite_file("a", "b")\n```',
    "own_function": 'search("make docs")',
    "sentence": 'read_file("a.c") returns the text.',
    "signature": "read_file(path, offset) reads a file.",
    "tool_name_first": "run_command is one of my tools.",
    "within_data": f'{{"examples": [\n{CALL}\n], "count": 1}}',
    "data": '{"name": "ada", "arguments": {"years": 36}}',
    "broken_data": '{"name": "ada", "years": ',
    "result": '{"name": "read_file", "ok": true}',
    "declaration": json.dumps(SCHEMAS[0]),
    "about_the_tag": "<tool_call> is the tag that opens a call.",
    "html": "<div>\n<search>x</search>\n</div>",
    "link": "[docs](a.md) has more.\n[1, 2]\n",
    "chinese": "你好，世界。\n第二行",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_call_is_read_in_any_spelling_and_is_not_shown(text):
    for size in (None, 1, 7):
        events = streamed(text, size)
        assert (events[-1].reply.calls, events[-1].reply.fault) == ([MAKE], "")
        assert "make docs" not in texts(events) and texts(events) == events[-1].reply.text


@pytest.mark.parametrize("text", TALK.values(), ids=TALK)
def test_talk_runs_nothing_and_is_shown_whole(text):
    for size in (None, 1, 7):
        reply = understood(text, size)
        assert (reply.text, reply.calls, reply.fault) == (text, [], "")


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_call_that_breaks_off_in_an_argument_never_runs(text):
    reply = understood(text[: text.index("make docs") + 6])
    assert (reply.calls, reply.fault) == ([], blocks.CUT_OFF)


def test_calls_keep_their_order_across_talk_and_syntaxes():
    reply = understood(f"First I'll read.\n```json\n{READ_JSON}\n```\nThen:\n{XML}\nThat is all.")
    assert (reply.calls, reply.text) == ([READ, MAKE], "First I'll read.\n")


def test_whole_calls_before_one_that_is_cut_off_are_kept():
    reply = understood(f"{READ_JSON}\n{CALL[:-6]}")
    assert (reply.calls, reply.fault) == ([READ], blocks.CUT_OFF)


def test_unescaped_quotes_are_not_guessed_at():
    reply = understood('{"name": "write_file", "arguments": {"path": "a", "content": "say("hi")"}}')
    assert (reply.calls, reply.fault, reply.text) == ([], blocks.MALFORMED, "")


@pytest.mark.parametrize(
    "text", ['<tool_call>{"name": "fly", "arguments": {}}', '{"name": "fly_off", "arguments": {}}']
)
def test_a_call_of_an_unknown_tool_is_passed_on_for_the_error_to_teach(text):
    assert understood(text).calls[0].name.startswith("fly")


def test_python_is_never_evaluated():
    assert not understood('<|python_tag|>run_command(command="make" + " docs")').calls


def test_reasoning_in_tags_is_thinking():
    events = streamed(f"<think>\n{CALL}\n</think>No need.", 3)
    assert (texts(events), texts(events, Thinking).strip(), events[-1].reply.calls) == ("No need.", CALL, [])


@pytest.mark.parametrize(
    "talk", ["The first words", "```c\nint x;\nint y;\nint z", '{"a": 1}\nis data,\nand so it is passed']
)
def test_talk_is_passed_on_before_the_reply_ends(talk):
    def unfinished():
        yield from map(Text, talk)

    assert texts(recover_calls(unfinished(), SCHEMAS)) == talk


def test_a_reply_that_starts_again_forgets_what_was_held():
    events = [Text(CALL), Retracted("failover"), Text("Hello."), Done(Reply("Hello."), Routed("", "", ""), 0)]
    assert list(recover_calls((event for event in events), SCHEMAS))[-1].reply[:2] == ("Hello.", [])


def test_a_swallowed_call_is_read_from_the_raw_tokens():
    assert understood("Building.", raw=f"Building.<tool_call>{CALL[:-1]},}}</tool_call>").calls == [MAKE]


def test_a_call_that_the_server_quotes_in_an_error_is_read_if_it_can_be():
    def failing(raw):
        yield Routed("quick", "box", "model")
        raise BadOutput("unparsed", raw)

    assert list(recover_calls(failing(CALL), SCHEMAS))[-1].reply.calls == [MAKE]
    with pytest.raises(BadOutput):
        list(recover_calls(failing(ARGS), SCHEMAS))


def test_the_last_native_call_is_not_trusted_at_the_token_limit():
    reply = understood("", calls=[READ, MAKE], cut=True)
    assert (reply.calls, reply.fault) == ([READ], blocks.CUT_OFF)


@pytest.mark.parametrize(
    ("name", "arguments", "meant"),
    [
        ("functions.run_command<|channel|>x", {"Command": "make docs"}, MAKE),
        ("shell", {"command": ["make", "docs"]}, MAKE),
        ("exec", {"cmd": ["/bin/sh", "-c", "make docs"]}, MAKE),
        ("runCommand", {"arguments": {"cmd": "make docs"}}, MAKE),
        ("repo_browser.open_file", {"filename": {"type": "string", "value": "a.c"}, "limit": None}, READ),
        ("read_file", {"path": 7, "start_line": "3"}, ("read_file", {"path": "7", "offset": 3})),
        ("write", {"file": "a", "data": {"b": 1}}, ("write_file", {"path": "a", "content": '{\n  "b": 1\n}\n'})),
        ("write_file", {"path": "a", "mode": "w"}, ("write_file", {"path": "a", "mode": "w"})),
    ],
)
def test_names_and_types_are_mapped_onto_the_tools(name, arguments, meant):
    assert understood("", calls=[ToolCall(name, arguments)]).calls == [meant]


def test_native_calls_lose_neither_an_argument_nor_a_repeat():
    tool = {"type": "function", "function": {"name": "roll", "parameters": {"type": "object"}}}
    calls = [ToolCall("roll", {"input": {"sides": 6}, "label": "007"})] * 2
    (done,) = recover_calls((event for event in [Done(Reply(calls=calls), Routed("", "", ""), 0)]), [tool])
    assert done.reply.calls == calls


def test_any_clients_tools_can_be_mapped_onto():
    properties = {"days": {"type": "array"}, "metric": {"type": "boolean"}, "note": {"type": ["string", "null"]}}
    tools = [{"function": {"name": "getWeather", "parameters": {"properties": properties}}}, {"function": 3}, {}]
    text = '{"name": "get_weather", "arguments": {"days": "[1, 2]", "metric": "True", "note": null}}'
    assert understood(text, tools=tools).calls == [("getWeather", {"days": [1, 2], "metric": True, "note": None})]


FRAGMENTS = [*SPELLINGS.values(), *TALK.values(), "\n", "\n", "```", "<think>", "</think>", '"', "{", "[", " ", "\\"]
fragments = st.builds(lambda text, cut: text[: cut or None], st.sampled_from(FRAGMENTS), st.integers(-30, 30))
contents = st.lists(st.text() | fragments).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(values, st.booleans())
def test_all_json_is_read_as_json_reads_it(value, escaped):
    assert parse(json.dumps(value, ensure_ascii=escaped, indent=escaped or None)) == value


@given(contents, st.sampled_from(["{}", "<tool_call>{}</tool_call>", "Writing it.\n```json\n{}\n```"]))
def test_any_content_survives_being_written_as_a_call(content, frame):
    call = ToolCall("write_file", {"path": "a", "content": content})
    assert understood(frame.format(json.dumps(call._asdict())), 5).calls == [call]


@given(contents, st.integers(1, 40))
def test_the_calls_do_not_depend_on_how_the_reply_is_cut_into_pieces(text, size):
    whole, pieces = understood(text), understood(text, size)
    assert (pieces.calls, pieces.fault) == (whole.calls, whole.fault)


@pytest.mark.parametrize("unit", ["x = 1\\n", "[\n", '{"a":\n', "```\n", "{'", ": [", "\n", " "])
def test_held_text_is_read_a_bounded_number_of_times(unit, monkeypatch):
    lengths = []
    cursor = sorter.Cursor
    monkeypatch.setattr(sorter, "Cursor", lambda text, *at: lengths.append(0 if at else len(text)) or cursor(text, *at))
    for start in ("", '{"name": "write_file", "arguments": {"content": "'):
        understood(start + unit * (20_000 // len(unit)), 100)
    assert sum(lengths) < 10 * 40_000
