"""Each kind of work through each interface, at a usual size and at ten times that, on a machine that takes no time."""

from __future__ import annotations

import http.client
import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Callable, Iterator

from mcp_speed import HELLO, exchange
from peers import CHECKOUT
from servers import HEADERS, new_folder, start_gateway

sys.path += [str(CHECKOUT), str(CHECKOUT / "tests")]
from support.fake import MEDIUM, Model, call
from support.user import User

PARAGRAPH = "## Step {}\n\nCall `run` with **care**, and [see this](x).\n\n```py\nrun(1)  # go\n```\n\n- one\n- two\n\n"
ROOMY = [Model(MEDIUM.name, context=10**6)]

# Prepares work of some size on a user's computer, and returns what is timed.
Work = Callable[[Any, int], Callable[[], object]]


def compare_sizes(rounds: int = 3) -> None:
    print(f"\nMilliseconds at the usual size and at ten times that (best of {rounds}; launch included but for servers)")
    for title, work, size in _rows():
        usual, large = (min(_seconds(work, it) for _ in range(rounds)) * 1000 for it in (size, 10 * size))
        print(f"{title.format(size):52}{usual:8.0f}{large:8.0f}", flush=True)


def _rows() -> Iterator[tuple[str, Work, int]]:
    yield "pipe: {:,} lines in", _piped_input, 2000
    yield "pipe: {} paragraphs out", _piped_answer, 100
    yield "terminal: {} paragraphs of Markdown", _rendered_answer, 100
    yield "--status: {} machines", _status, 5
    yield "--batch: {} prompts", _batch, 100
    yield "hmc: --resume with {} messages", _resume, 200
    yield "gateway: {:,} lines in", partial(_gateway, True), 2000
    yield "gateway: {} paragraphs out", partial(_gateway, False), 100
    for interface, work in (("hmc", _agent_tool), ("MCP", _mcp_tool)):
        for tool in _calls(0):
            unit, size = ("files", 1000) if tool in ("list_files", "search_files") else ("lines", 300)
            yield f"{interface}: {tool}, {{:,}} {unit}", partial(work, tool), size


def _seconds(work: Work, size: int) -> float:
    with ExitStack() as stack:
        user = stack.enter_context(closing(User(new_folder(stack))))
        user.stack = stack
        timed, started = work(user, size), time.monotonic()
        assert timed(), "the work failed"
        return time.monotonic() - started


def _code(lines: int) -> str:
    return "".join(f"value_{number} = compute({number})\n" for number in range(lines))


def _markdown(paragraphs: int) -> str:
    return "".join(map(PARAGRAPH.format, range(paragraphs))) + "Finished."


def _piped_input(user: Any, size: int) -> Callable[[], object]:
    user.model(models=ROOMY)
    return partial(_succeeds, user.hm, "what does this do?", stdin=_code(size))


def _piped_answer(user: Any, size: int) -> Callable[[], object]:
    user.model(_markdown(size), speed=1e9)
    return partial(_succeeds, user.hm, "write a guide")


def _rendered_answer(user: Any, size: int) -> Callable[[], object]:
    user.model(_markdown(size), speed=1e9)
    return lambda: user.terminal("hm", "write a guide").wait() == 0


def _status(user: Any, size: int) -> Callable[[], object]:
    user.configure(*(user.machine() for _ in range(size)))
    return partial(_succeeds, user.hm, "--status")


def _batch(user: Any, size: int) -> Callable[[], object]:
    user.model()
    return partial(_succeeds, user.hm, "--batch", "-", stdin=_code(size))


def _resume(user: Any, size: int) -> Callable[[], object]:
    user.model(models=ROOMY)
    messages = [{"role": role, "content": _code(3)} for role in ("user", "assistant")] * (size // 2)
    user.write(".hivemind/session.json", json.dumps({"version": 1, "route": "interactive", "messages": messages}))
    return partial(_succeeds, user.hmc, "--resume", "and now?")


def _gateway(is_input: bool, user: Any, size: int) -> Callable[[], object]:
    machine = user.machine(default="Finished." if is_input else _markdown(size), models=ROOMY, speed=1e9)
    port = start_gateway(user.stack, sys.executable, [machine.port]).port

    def ask(prompt: str) -> bool:
        body = {"model": MEDIUM.name, "stream": True, "messages": [{"role": "user", "content": prompt}]}
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", "/v1/chat/completions", json.dumps(body), HEADERS)
            return b"Finished." in connection.getresponse().read()

    ask("hello")
    return partial(ask, _code(size) if is_input else "write a guide")


def _calls(size: int) -> dict[str, dict[str, str]]:
    last = f"value_{size - 1} = compute({size - 1})"
    return {
        "read_file": {"path": "code.py"},
        "write_file": {"path": "new.py", "content": _code(size)},
        "edit_file": {"path": "code.py", "old_text": f"  {last}", "new_text": "  done = True"},
        "list_files": {"pattern": "**/*7.py"},
        "search_files": {"pattern": r"compute\(77\)"},
        "run_command": {"command": "cat code.py"},
    }


def _project(user: Any, tool: str, size: int) -> dict[str, str]:
    user.write("code.py", _code(size))
    for number in range(size if tool in ("list_files", "search_files") else 0):
        user.write(f"part{number // 50}/module{number}.py", _code(20))
    return _calls(size)[tool]


def _agent_tool(tool: str, user: Any, size: int) -> Callable[[], object]:
    user.model(call(tool, **_project(user, tool, size)), models=ROOMY, speed=1e9)
    return lambda: any(event.get("ok") for event in user.hmc("--trust", "--json", "go on").events)


def _mcp_tool(tool: str, user: Any, size: int) -> Callable[[], object]:
    arguments, server = _project(user, tool, size), user.start("mcp", stdin=subprocess.PIPE)
    exchange(server, "initialize", **HELLO)
    return lambda: not exchange(server, "tools/call", name=tool, arguments=arguments)["isError"]


def _succeeds(run: Callable[..., Any], *arguments: str, **settings: str) -> bool:
    return bool(run(*arguments, **settings).status == 0)
