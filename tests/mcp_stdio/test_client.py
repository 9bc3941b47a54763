"""Other programs' tools in the toolbox."""

import json
import sys
import threading
from contextlib import ExitStack, closing

import pytest

from hivemind.cancel import Cancel
from hivemind.config import Commands, Config
from hivemind.errors import Cancelled
from hivemind.events import Notice
from hivemind.mcp import client, remote
from hivemind.mcp.client import Servers
from hivemind.tools.approval import Approval
from support.fake import call
from support.tools import Tools, is_running
from support.user import CHECKOUT, eventually


def script(name, *arguments, **settings):
    return {"command": sys.executable, "args": [str(CHECKOUT / name), *arguments], **settings}


def legacy(*arguments, **settings):
    return script("tests/support/mcp_legacy.py", *arguments, **settings)


def warnings(servers):
    return "\n".join(event.text for event in servers.settle() if isinstance(event, Notice))


@pytest.fixture
def connect(user, monkeypatch):
    monkeypatch.setattr(client, "_PATIENCE_SECONDS", 60)

    def connect(timeout=60, **settings):
        config = Config(mcp_servers=settings, commands=Commands(timeout))
        servers = cleanup.enter_context(closing(Servers(config, user.project)))
        return servers, Tools(user.project, extra=servers.tools), warnings(servers)

    with ExitStack() as cleanup:
        yield connect


@pytest.mark.parametrize("patience", [60, 0], ids=["prompt", "slow to start"])
def test_a_server_on_the_official_sdk(connect, monkeypatch, patience):
    pytest.importorskip("mcp")
    monkeypatch.setattr(remote, "_DISCOVER_SECONDS", patience)
    _, tools, told = connect(sums=script("tests/support/mcp_sdk.py"))
    assert not told and tools.toolbox.tools["divide"].signature == "divide(top, bottom?)"
    assert tools.ok("divide", top=3, bottom=2) == "1.5"
    tools.refused("divide", top=1, bottom=0)


def test_hiveminds_own_server_is_told_the_project_and_takes_no_tools_name(user, connect):
    user.write("a.txt", "hello")
    _, tools, _ = connect(twin=script("hivemind_mcp.py"))
    assert tools.ok("twin_read_file", path="a.txt") == "1|hello"


@pytest.mark.parametrize("habit", ["plain", "deaf", "strict"])
def test_a_legacy_server_however_it_meets_the_modern_question(connect, monkeypatch, habit):
    monkeypatch.setattr(remote, "_DISCOVER_SECONDS", 0 if habit == "deaf" else 60)
    _, tools, told = connect(old=legacy(habit))
    assert not told and tools.ok("echo", text="héllo") == "héllo"
    heard = json.loads(tools.ok("heard"))
    assert "notifications/initialized" in heard and {"jsonrpc": "2.0", "id": "ping", "result": {}} in heard


def test_each_call_is_confirmed_whatever_the_server_claims(connect):
    _, tools, _ = connect(old=legacy("plain"))
    tools.approve = lambda proposal: Approval(proposal.tool == "heard", "asked")
    tools.refused("echo", text="hi")
    assert tools.proposals[0].kind == "external" and json.loads(tools.proposals[0].subject) == {"text": "hi"}
    assert json.loads(tools.ok("heard")).count("tools/call") == 1


def test_only_the_listed_tools_are_offered(connect):
    servers, tools, told = connect(old=legacy("plain", tools=["echo", "wher"]))
    assert [tool.name for tool in servers.tools()] == ["echo"] and 'Did you mean "where"' in told
    tools.refused("heard")


def test_a_server_starts_outside_the_project_and_ends_with_the_session(user, connect):
    servers, tools, _ = connect(old=legacy("stubborn", "${workspaceFolder}", env={"WORD": "plum"}))
    pid, rest = tools.ok("where").split(" ", 1)
    assert rest == f"{user.home} plum {[str(user.project)]}"
    servers.close()
    eventually(lambda: not is_running(pid))


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"command": "no-such-program"}, "could not be started"),
        (legacy("fails"), "status 1 (no such module)"),
        (legacy("floods"), "flood"),
        (legacy("endless line"), "16 MiB"),
        (legacy("many"), "too many tools"),
    ],
    ids=["missing", "fails", "floods", "endless line", "many tools"],
)
def test_a_bad_server_costs_one_warning(connect, settings, warning):
    servers, tools, told = connect(bad=settings, good=legacy("plain"))
    assert '"bad"' in told and warning in told and not warnings(servers)
    assert tools.ok("echo", text="fine") == "fine" and len(json.dumps(tools.toolbox.schemas)) < 16_000


def test_a_slow_server_joins_at_a_later_prompt(user, connect, monkeypatch):
    monkeypatch.setattr(client, "_PATIENCE_SECONDS", 0)
    servers, _, told = connect(slow=legacy("late", str(user.project / "go")))
    assert "not answered yet" in told and servers.tools() == []
    user.write("go", "")
    eventually(lambda: not warnings(servers) and servers.tools())


def test_odd_schemas_are_put_in_order(connect):
    servers, _, _ = connect(odd=legacy("odd"))
    (tool,) = servers.tools()
    assert (tool.name, tool.parameters) == ("a_b", {"type": "object", "properties": {"x": {}}, "required": []})


def test_a_call_that_hangs_or_is_stopped_is_cancelled(connect):
    _, tools, _ = connect(timeout=0.5, old=legacy("plain"))
    assert "no answer" in tools.refused("hang")
    tools.cancel = Cancel()
    tools.approve = lambda _: threading.Timer(0.2, tools.cancel.set).start() or Approval(True, "test")
    with pytest.raises(Cancelled):
        tools.call("hang")
    tools.cancel, tools.approve = None, lambda _: Approval(True, "test")
    eventually(lambda: "notifications/cancelled" in tools.call("heard").text)


def test_a_server_that_dies_in_a_call_is_dropped(connect):
    servers, tools, _ = connect(old=legacy("plain"))
    assert "out of cheese" in tools.refused("die")
    assert "left out" in warnings(servers) and servers.tools() == []


def test_hmc_offers_a_servers_tools_and_warns_of_a_broken_one(user):
    machine = user.machine(call("echo", text="plum"), "Finished.")
    user.configure(machine, mcpServers={"old": legacy("plain", tools=["echo"]), "bad": legacy("fails")})
    run = user.hmc("--trust", "Say it back.")
    assert (run.status, machine.chats[1].last) == (0, "plum") and "no such module" in run.err
