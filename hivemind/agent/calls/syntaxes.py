"""One small reader for each way in which models write a call. Each is found by how it opens."""

from __future__ import annotations

import re
from typing import Any, Callable, List, Match, Pattern

from hivemind.agent.calls.literals import Cursor, Unreadable, parse, read_value
from hivemind.agent.calls.naming import Vocabulary, positional
from hivemind.agent.patterns import regex
from hivemind.request import Json, ToolCall

NAME = r"[A-Za-z_][\w.-]{0,80}"

# Tokens that serve no purpose but to announce a call.
OPENER = regex(
    r"<(?:\w+:)?(?:tool[_-]?calls?|tool_use|tool_code|tools?|function_?calls?)>|\[TOOL_(?:CALLS?|REQUEST)\]"
    r"|<\|(?:tool_calls?(?:_section)?(?:_begin|_start)?|python_tag|python_start|START_ACTION|action_start|plugin)\|?>"
    r"|<｜tool▁calls?▁begin｜>(?:function<｜tool▁sep｜>)?|<start_function_call>|functools(?=\[)",
    re.IGNORECASE,
)
# Tokens that are part of a call's own syntax, and as telling.
MARKED = regex(r"""<function[= ]|<invoke |<\|(?:start|channel)\|>|(?:assistant)?(?:commentary |analysis )?to=\w+\.""")
# What is left over after a call: closing tags, end tokens, separators and surplus brackets.
CLOSER = regex(r"</(?!think)[\w:-]{1,30}>|<\|?[\w]{1,30}\|>|<｜[\w▁]{1,30}｜>|<end_\w+>|\[(?:/|END_)\w+\]|[,;}\]]")

_NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "action", "recipient_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "action_input", "tool_input", "tool_args")
_WRAPPER_KEYS = ("tool_calls", "tool_call", "function_call", "function", "calls")
_BOOKKEEPING_KEYS = ("id", "type", "index", "thought", "reasoning")

_KEYWORD = regex(r"\s*(\w+)\s*[=:]")
_PYTHON_CALL = regex(rf"\s*(print\()?({NAME})\(")
_PARAMETER = regex(r"""\s*<(parameter|param|arg)(?:=| name=)["']?([\w.-]+)["']?[^<>\n]{0,40}>""")
_FUNCTION_END = regex(r"\s*</(?:function|invoke|tool_call)>")
_ELEMENT = regex(r"\s*<(\w+)>")
_ARG_KEY = regex(r"\s*<arg_key>([\w.-]+)</arg_key>\s*<arg_value>")
_ARG_END = regex("</arg_value>")
_FENCE_END = regex(r"\s*```")
_BRACE_NEXT = regex(r"\s*(?=\{)")

Reader = Callable[[Cursor, Match[str], Vocabulary], List[ToolCall]]


def read_json(cursor: Cursor, opening: Match[str], tools: Vocabulary) -> list[ToolCall]:
    """`{"name": ..., "arguments": {...}}` and its kin, alone or in a list."""
    return _calls_in(read_value(cursor), tools)


def read_python(cursor: Cursor, opening: Match[str], tools: Vocabulary) -> list[ToolCall]:
    """`name(key="value")`, alone or in a list."""
    calls = []
    while start := cursor.take(_PYTHON_CALL):
        calls.append(ToolCall(start[2], _read_python_arguments(cursor)))
        if start[1] and not cursor.passes(")"):
            raise Unreadable
        if not (opening[1] and cursor.passes(",")):
            break
    if opening[1] and not cursor.passes("]"):
        raise Unreadable
    return calls


def read_named_object(cursor: Cursor, opening: Match[str], tools: Vocabulary) -> list[ToolCall]:
    """A header that holds the name, then the arguments as an object."""
    arguments = read_value(cursor)
    if not isinstance(arguments, dict):
        raise Unreadable
    if "```" in opening[0]:
        cursor.take(_FENCE_END)
    return [ToolCall(opening["name"], arguments)]


def read_function_tag(cursor: Cursor, opening: Match[str], tools: Vocabulary) -> list[ToolCall]:
    """`<function=name>`, then `<parameter=key>` elements (Qwen3-Coder) or an object (Llama 3.1)."""
    if cursor.take(_BRACE_NEXT):
        return read_named_object(cursor, opening, tools)
    arguments = {}
    while parameter := cursor.take(_PARAMETER):
        # A value may hold the closing tag itself. The true one is followed by more of the call, or by nothing.
        closer = rf"</{parameter[1]}>(?=\s*(?:<{parameter[1]}|</(?:function|invoke|tool_call)>|\Z))"
        arguments[parameter[2]] = _without_layout(cursor.until(regex(closer)))
    cursor.need(_FUNCTION_END)
    return [ToolCall(opening["name"], arguments)]


def read_elements(cursor: Cursor, opening: Match[str], tools: Vocabulary) -> list[ToolCall]:
    """`<name><key>value</key></name>`."""
    arguments = {}
    while element := cursor.take(_ELEMENT):
        arguments[element[1]] = _without_layout(cursor.until(regex(f"</{element[1]}>")))
    cursor.need(regex(rf"\s*</{opening['name']}>"))
    return [ToolCall(opening["name"], arguments)]


def read_key_value_tags(cursor: Cursor, opening: Match[str], tools: Vocabulary) -> list[ToolCall]:
    """GLM's `name<arg_key>key</arg_key><arg_value>value</arg_value>`."""
    arguments = {}
    while key := cursor.take(_ARG_KEY):
        arguments[key[1]] = cursor.until(_ARG_END)
    cursor.need(_FUNCTION_END)
    return [ToolCall(opening["name"], arguments)]


_HARMONY_FILLER = r"(?:<\|(?:start|channel|constrain|message)\|>|assistant|commentary|analysis|json|code|\s){0,12}"
_SYNTAXES: tuple[tuple[str, Reader], ...] = (
    (r"(?=\{|\[\s*(?:\{|\Z))", read_json),
    (rf"""<(?:function=|(?:function|invoke) name=)["']?(?P<name>{NAME})["']?(?:>|(?= ?\{{))""", read_function_tag),
    (rf"{_HARMONY_FILLER}to=(?P<name>{NAME}?){_HARMONY_FILLER}(?=\{{)", read_named_object),  # gpt-oss
    (rf"<(?:tool_)?name>(?P<name>{NAME})</\w+>\s*<(?:arguments|parameters)>", read_named_object),
    (rf"Action: *(?P<name>{NAME})\s+Action Input:\s*(?:```\w*)?", read_named_object),  # ReAct
    (rf"(?P<name>{NAME})(?:\[CALL_ID\]\w+)? ?\[ARGS\]", read_named_object),  # Mistral
    (rf"(?P<name>{NAME})(?::\d+)?\s*(?:<\|tool_call_argument_begin\|>|<｜tool▁sep｜>)", read_named_object),  # Kimi
    (rf"(?:call:)?(?P<name>{NAME}):?\s*(?:```(?:json)?\s*)?(?=\{{)", read_named_object),  # Gemma, DeepSeek
    (rf"(?P<name>{NAME})(?=\s*(?:<arg_key>|</tool_call>))", read_key_value_tags),
    (rf"(\[\s*)?(?=(?:print\()?(?P<name>{NAME})\()", read_python),
    (r"<(?P<name>\w{1,80})>", read_elements),
)
SYNTAXES: list[tuple[Pattern[str], Reader]] = [(regex(opening), reader) for opening, reader in _SYNTAXES]


def _calls_in(value: Any, tools: Vocabulary) -> list[ToolCall]:
    """No calls, if the value or any part of it is mere data."""
    if isinstance(value, list):
        groups = [_calls_in(item, tools) for item in value]
        return [call for group in groups for call in group] if all(groups) else []
    if not isinstance(value, dict):
        return []
    name_key = next((key for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    if name_key:
        return _named_call(value[name_key], {key: value[key] for key in value if key != name_key}, tools)
    for key, inner in value.items():
        if key in _WRAPPER_KEYS:
            return _calls_in(inner, tools)
        if len(value) == 1 and key in tools.parameters and isinstance(inner, dict):
            return _named_call(key, inner, tools)
    return []


def _named_call(name: str, rest: Json, tools: Vocabulary) -> list[ToolCall]:
    key = next((key for key in _ARGUMENT_KEYS if key in rest), None)
    if key is None:  # the arguments stand beside the name
        arguments = {key: rest[key] for key in rest if key not in _BOOKKEEPING_KEYS}
        tool = tools.find(name, by_synonym=False)
        return [ToolCall(name, arguments)] if tool and tools.takes(tool, arguments) else []
    given = parse(rest[key]) if isinstance(rest[key], str) else rest[key] or {}
    if isinstance(given, str) and given.lstrip().startswith("{"):
        raise Unreadable
    if not isinstance(given, dict):
        values = given if isinstance(given, list) else [given]
        return [ToolCall(name, {positional(index): value for index, value in enumerate(values)})]
    is_declaration = given.get("type") == "object" and "properties" in given
    return [] if is_declaration else [ToolCall(name, given)]


def _read_python_arguments(cursor: Cursor) -> Json:
    arguments: Json = {}
    while not cursor.passes(")"):
        keyword = cursor.take(_KEYWORD)
        arguments[keyword[1] if keyword else positional(len(arguments))] = read_value(cursor, depth=1)
        cursor.passes(",")
    only = arguments.get(positional(0))
    return only if len(arguments) == 1 and isinstance(only, dict) else arguments


def _without_layout(value: str) -> str:
    return re.sub(r"\A\r?\n|\r?\n\Z", "", value)
