"""From the names that a model used to the ones that the tools have. Models fall back on those they were trained on."""

from __future__ import annotations

import json
import re
import shlex
from typing import Any, Iterable, Sequence

from hivemind.agent.calls.literals import parse
from hivemind.request import Json, ToolCall

# Each line holds words for one thing, in lower case and without punctuation.
_TOOL_SYNONYMS = (
    "readfile read openfile open viewfile view cat getfile readtextfile fileread printfile showfile",
    "writefile write createfile create writetofile savefile newfile filewrite",
    "editfile edit strreplace replace replaceinfile searchreplace replacetext modifyfile updatefile fileedit",
    "listfiles list ls glob listdir listdirectory findfiles printtree",
    "searchfiles search grep grepsearch searchcode searchtext findinfiles ripgrep rg",
    "runcommand run bash shell sh exec execute executecommand runshellcommand runshell terminal runterminalcmd",
)
_ARGUMENT_SYNONYMS = (
    "path filepath file filename targetfile absolutepath relativepath directory dir folder",
    "content contents text filetext filecontent filecontents data body code newcontent",
    "oldtext oldstring oldstr old search find oldcontent original searchtext",
    "newtext newstring newstr new replace replacement newcontent replacetext",
    "pattern query regex glob search searchterm expression keyword text",
    "command cmd commandline shellcommand script",
    "offset startline linestart start",
    "limit maxlines numlines lines",
)
_ENVELOPES = ("arguments", "parameters", "args", "input", "properties", "kwargs")
_TYPES: dict[str, Any] = {"integer": int, "number": (int, float), "boolean": bool, "array": list, "object": dict}


class Vocabulary:
    """The tools on offer. Their schemas may come from anyone, so no shape is taken for granted."""

    def __init__(self, tools: Sequence[Json]) -> None:
        functions = [_object(tool, "function") for tool in tools]
        self.parameters = {str(function.get("name")): _object(function, "parameters") for function in functions}

    def find(self, written: str, by_synonym: bool = True) -> str | None:
        if written in self.parameters:
            return written
        name = re.sub(r":\d+$|\.call$", "", written.partition("<|")[0].strip())
        bare = re.split(r"[.:/=]", name)[-1]
        return _closest(name, self.parameters) or _closest(bare, self.parameters, _TOOL_SYNONYMS if by_synonym else ())

    def properties(self, tool: str) -> Json:
        return _object(self.parameters[tool], "properties")

    def takes(self, tool: str, keys: Iterable[str]) -> bool:
        return all(_closest(key, self.properties(tool), _ARGUMENT_SYNONYMS) for key in keys)

    def fit(self, call: ToolCall) -> ToolCall:
        """The call in the tool's own terms. What fits nothing is left for the tool to name in its error."""
        tool = self.find(call.name)
        if tool is None:
            return call
        properties, given = self.properties(tool), call.arguments
        for key in _ENVELOPES:
            is_alone = given.keys() <= {key, "name", "type", "required"}  # or unwrapping would lose an argument
            if properties and key not in properties and is_alone and isinstance(given.get(key), dict):
                given = given[key]
        fitted = {}
        for key, value in given.items():
            free = [name for name in properties if name not in given and name not in fitted]
            name = key if key in properties else _by_position(key, free) or _closest(key, free, _ARGUMENT_SYNONYMS)
            schema = _object(properties, name or "")
            if value is not None or "null" in json.dumps(schema):
                fitted[name or key] = _convert(value, schema, name or key)
        return ToolCall(tool, fitted)

    def schema(self) -> Json:
        """A JSON schema that admits exactly the calls of these tools."""
        return {
            "anyOf": [
                {
                    "type": "object",
                    "properties": {"name": {"enum": [name]}, "arguments": parameters or {"type": "object"}},
                    "required": ["name", "arguments"],
                }
                for name, parameters in self.parameters.items()
            ]
        }


def positional(index: int) -> str:
    """The key for an argument that was given without a name."""
    return f"#{index}"


def _by_position(key: str, free: Sequence[str]) -> str | None:
    return free[0] if free and re.fullmatch(r"#\d+", key) else None


def _closest(word: str, names: Iterable[str], synonyms: Sequence[str] = ()) -> str | None:
    """The one name that is this word in another spelling, or else the one that means the same."""
    folded = _fold(word)
    kin = {other for line in synonyms if folded in line.split() for other in line.split()}
    for wanted in ({folded}, kin):
        matches = [name for name in names if _fold(name) in wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _convert(value: Any, schema: Json, name: str) -> Any:
    kind = str(schema.get("type"))
    if isinstance(value, dict) and kind != "object" and value.keys() - {"description"} == {"type", "value"}:
        value = value["value"] if value["type"] == kind else value  # Llama 3.2 fills in the schema
    if kind == "string":
        return _as_text(value, is_command=_fold(name) in ("command", "cmd"))
    if kind in _TYPES and isinstance(value, str) and isinstance(parsed := parse(value), _TYPES[kind]):
        return parsed
    return int(value) if kind == "integer" and isinstance(value, float) and value.is_integer() else value


def _as_text(value: Any, is_command: bool) -> Any:
    if isinstance(value, list) and is_command and all(isinstance(word, str) for word in value):
        through_shell = len(value) == 3 and value[0].endswith("sh") and value[1] in ("-c", "-lc")
        return value[-1] if through_shell or len(value) == 1 else shlex.join(value)
    if isinstance(value, dict) and not is_command:  # the content of a JSON file, without its quotes
        return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    return str(value) if type(value) is int else value


def _object(holder: Any, key: str) -> Json:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}
