"""Each tool, declared once. The model's schemas, the argument checks and MCP's tool list all come from here."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Generator, NamedTuple, Union

from hivemind.errors import HivemindError

if TYPE_CHECKING:
    from hivemind.events import Event
    from hivemind.request import Json

# The text for the model; from a tool that takes time, its events and then that text.
Outcome = Union[str, Generator["Event", None, str]]

_TYPES = {"string": (str, "a string"), "integer": (int, "a whole number"), "array": (list, "a list of strings")}


class ToolError(HivemindError):
    """The call failed or was refused. The message tells the model how to succeed."""


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Json  # a JSON schema
    run: Callable[..., Outcome]  # takes a `toolbox.Use`, then the arguments by name
    read_only: bool = False
    external: bool = False  # another program's, which checks the arguments itself

    @property
    def schema(self) -> Json:
        """As a model is told of it."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    @property
    def signature(self) -> str:
        required = self.parameters.get("required", ())
        names = (name if name in required else f"{name}?" for name in self.parameters.get("properties", ()))
        return f"{self.name}({', '.join(names)})"

    def checked(self, arguments: Json) -> Json:
        """The arguments less those that are null. An unknown one is refused: to ignore `append` would lose a file."""
        if self.external:
            return arguments
        given = {name: value for name, value in arguments.items() if value is not None}
        problems = [f'"{name}" is missing' for name in self.parameters["required"] if name not in given]
        problems += filter(None, (self._problem(name, value) for name, value in given.items()))
        if problems:
            hint = " To replace a whole file, use write_file." if '"old_text" is missing' in problems else ""
            raise ToolError(f"Nothing was done: {'; '.join(problems)}. Call {self.signature}.{hint}")
        return given

    def _problem(self, name: str, value: Any) -> str:
        if name not in self.parameters["properties"]:
            return f'there is no argument "{name}"'
        kind, words = _TYPES[self.parameters["properties"][name]["type"]]
        items = value if isinstance(value, list) else ()
        return (
            "" if type(value) is kind and all(isinstance(item, str) for item in items) else f'"{name}" must be {words}'
        )


def parameters(required: str = "", **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required.split()}


def _tool(module: str, name: str, description: str, schema: Json, read_only: bool = False) -> Tool:
    def run(*use: object, **arguments: object) -> Outcome:
        from importlib import import_module  # a tool's code is loaded by its first call

        outcome: Outcome = getattr(import_module(f"hivemind.tools.{module}"), name)(*use, **arguments)
        return outcome

    return Tool(name, description, schema, run, read_only)


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}

# Every word here is read by the model in every request.
TOOLS = {
    tool.name: tool
    for tool in (
        _tool(
            "reading",
            "read_file",
            "Read a file; offset and limit count lines",
            parameters("path", path=TEXT, offset=NUMBER, limit=NUMBER),
            read_only=True,
        ),
        _tool("writing", "write_file", "Write a whole file", parameters("path content", path=TEXT, content=TEXT)),
        _tool(
            "writing",
            "edit_file",
            "Replace one exact piece of a file",
            parameters("path old_text new_text", path=TEXT, old_text=TEXT, new_text=TEXT),
        ),
        _tool("reading", "list_files", "List files by glob", parameters("pattern", pattern=TEXT), read_only=True),
        _tool(
            "searching",
            "search_files",
            "Search in files by regex",
            parameters("pattern", pattern=TEXT, path=TEXT),
            read_only=True,
        ),
        _tool("running", "run_command", "Run a shell command", parameters("command", command=TEXT)),
    )
}
