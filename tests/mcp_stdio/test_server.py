"""The server, as a client sees it on its streams."""

import asyncio
import json
import signal
import subprocess
import sys
from itertools import count

import pytest

from hivemind.mcp.rpc import CAPABILITIES_KEY, MAX_LINE_BYTES, MODERN_VERSION, VERSION_KEY
from support.fake import LARGE, Say
from support.tools import is_running
from support.user import CHECKOUT, eventually

MODERN = {VERSION_KEY: MODERN_VERSION, CAPABILITIES_KEY: {}}
SLEEPER = "sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; echo resting; wait"


class Client:
    def __init__(self, user, *arguments, **settings):
        self.process = user.start("mcp", *arguments, stdin=subprocess.PIPE, **settings)
        self.user, self.ids = user, count(100)

    def write(self, line):
        self.process.stdin.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def send(self, method, **params):
        id = next(self.ids)
        self.write({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        return id

    def ask(self, method, **params):
        id = self.send(method, **params)
        reply = self.read()
        assert reply["id"] == id
        return reply.get("result") or reply.get("error") or {}

    def call(self, tool, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        return not result["isError"], "\n".join(block["text"] for block in result["content"])

    def start_sleeper(self, **meta):
        id = self.send("tools/call", name="run_command", arguments={"command": SLEEPER}, _meta=meta)
        eventually((self.user.project / "pid").exists)
        return id, int((self.user.project / "pid").read_text())


@pytest.mark.parametrize(("mode", "version"), [("auto", MODERN_VERSION), ("legacy", "2025-11-25")])
def test_the_official_client_uses_the_tools(user, mode, version):
    mcp = pytest.importorskip("mcp")
    arguments = [str(CHECKOUT / "hivemind_mcp.py"), "--root", str(user.project)]

    async def session():
        server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=user.env)
        async with mcp.Client(server, mode=mode) as client:
            assert client.protocol_version == version
            tools = (await client.list_tools()).tools
            assert [tool.annotations.read_only_hint for tool in tools] == [True, False, False, True, True, False]
            assert not (await client.call_tool("write_file", {"path": "a.txt", "content": "día\n"})).is_error
            assert "día" in (await client.call_tool("run_command", {"command": "cat a.txt"})).content[0].text
            assert (await client.call_tool("read_file", {"path": 5})).is_error
            with pytest.raises(mcp.MCPError):
                await client.call_tool("brew_tea", {})

    asyncio.run(session())


def test_each_request_is_answered_in_its_own_era(user):
    client = Client(user)
    assert client.ask("server/discover", _meta=MODERN)["supportedVersions"] == [MODERN_VERSION]
    assert client.ask("initialize", protocolVersion="2025-06-18")["protocolVersion"] == "2025-06-18"
    assert client.ask("initialize", protocolVersion=[])["protocolVersion"] == "2025-11-25"
    assert set(client.ask("tools/list")) == {"tools"}
    assert set(client.ask("tools/list", _meta=MODERN)) == {"tools", "resultType", "_meta", "ttlMs", "cacheScope"}
    assert client.ask("ping", _meta=MODERN)["code"] == -32601
    assert client.ask("tools/list", _meta={**MODERN, VERSION_KEY: "3000-01-01"})["code"] == -32022


def test_bad_input_gets_its_error_and_the_server_goes_on(user):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    client = Client(user)
    for line, code in [
        (b"not json", -32700),
        (b'"\xff"', -32700),
        (b"[" * 200_000, -32700),
        (b" " * MAX_LINE_BYTES + b"{} and more", -32600),
        ([], -32600),
        ([request], -32600),
        ({"id": 1, "method": "ping"}, -32600),
        *(({**request, "id": id}, -32600) for id in (None, True, 1.5, [])),
        ({**request, "method": 3}, -32600),
        ({**request, "method": "resources/list"}, -32601),
        *(({**request, "params": params}, -32602) for params in ([], {"_meta": 3}, {"name": []}, {"name": "tea"})),
        ({**request, "params": {"name": "read_file", "arguments": "a"}}, -32602),
    ]:
        client.write(line)
        assert client.read()["error"]["code"] == code
    for unanswered in ({"method": "notifications/cancelled", "params": {"requestId": []}}, {"id": 1, "result": {}}):
        client.write({"jsonrpc": "2.0", **unanswered})
    client.write(b"\r")
    assert client.ask("ping") == {}


def test_a_batch_gets_one_list_of_replies(user):
    client = Client(user)
    client.ask("initialize", protocolVersion="2025-03-26")
    call = {"id": 1, "method": "tools/call", "params": {"name": "list_files", "arguments": {"pattern": "*"}}}
    client.write([{"jsonrpc": "2.0", **fields} for fields in (call, {"id": 2, "method": "ping"}, {"method": "x"})])
    assert sorted(reply["id"] for reply in client.read()) == [1, 2]


def test_a_slow_call_reports_progress_blocks_nothing_and_can_be_cancelled(user):
    client = Client(user)
    id, child = client.start_sleeper(progressToken="t")
    report = client.read()["params"]
    assert (report["progressToken"], report["progress"]) == ("t", 1)
    other = client.send("tools/call", name="run_command", arguments={"command": "true"})
    eventually(lambda: client.read().get("id") == other)
    client.write({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
    eventually(lambda: not is_running(child))
    assert b'"id"' not in client.process.communicate()[0]


@pytest.mark.parametrize("signals", [(), (signal.SIGINT, signal.SIGTERM)], ids=["end of input", "signals"])
def test_stopping_the_server_ends_its_commands(user, signals):
    client = Client(user)
    _, child = client.start_sleeper()
    for number in signals:
        client.process.send_signal(number)
    _, errors = client.process.communicate()
    assert client.process.returncode == 0 and b"Traceback" not in errors
    eventually(lambda: not is_running(child))


def test_the_guards_hold_with_nobody_to_ask(user):
    user.git("init", "-q")
    user.write(".env", "KEY=1")
    client = Client(user)
    assert not client.call("read_file", path=".env")[0]
    assert not client.call("write_file", path="../a", content="x")[0]
    assert "Warning" in client.call("run_command", command="git config core.pager less")[1]


def test_each_write_can_be_undone(user):
    client = Client(user)
    for content in ("one", "two"):
        client.call("write_file", path="a", content=content)
    assert user.run("hmc", "--undo").status == 0 and (user.project / "a").read_text() == "one"


def test_the_home_folder_is_a_root_only_by_name(user):
    for folder in (user.home, user.folder):
        ok, text = Client(user, cwd=folder).call("list_files", pattern="*")
        assert not ok and "--root" in text
    assert Client(user, "--root", "~").call("list_files", pattern="*")[0]
    run = user.run("mcp", "--root", "missing")
    assert run.status == 2 and "missing" in run.err


def test_a_broken_config_is_reported_by_each_call_until_it_is_mended(user):
    user.config_path.write_text("{")
    client = Client(user)
    assert "config.json" in client.call("list_files", pattern="*")[1]
    user.config_path.write_text("{}")
    assert client.call("list_files", pattern="*")[0]


def test_ask_fleet_gives_the_answer_and_nothing_of_the_files(user):
    user.write("salaries.csv", "ada,100")
    user.write(".env", "KEY=1")
    machine = user.model(Say("One row.", thinking="I see ada,100"), Say("It be", cut=True))
    client = Client(user, "--fleet")
    assert client.call("ask_fleet", prompt="How many?", files=["salaries.csv"], route="quality") == (True, "One row.")
    assert "ada,100" in machine.chats[0].text and machine.chats[0].model == LARGE.name
    assert "incomplete" in client.call("ask_fleet", prompt="Go on.")[1]
    for wrong in ({"files": [".env"]}, {"files": ["../config.json"]}, {"files": [1]}, {"route": "best"}):
        assert not client.call("ask_fleet", prompt="Hello", **wrong)[0]
    status = client.call("fleet_status")[1]
    assert len(machine.chats) == 2 and "box0" in status and str(user.folder) not in status and "andbox" not in status


def test_listing_the_tools_loads_no_tool_and_no_fleet(user):
    client = Client(user, "--fleet", env={**user.env, "PYTHONPROFILEIMPORTTIME": "1"})
    assert len(client.ask("tools/list")["tools"]) == 8
    imported = {line.rpartition("|")[2].strip() for line in client.process.communicate()[1].decode().split("\n")}
    assert "hivemind.mcp.server" in imported
    assert not imported & {"hivemind.fleet", "hivemind.config", "hivemind.tools.toolbox", "subprocess"}
