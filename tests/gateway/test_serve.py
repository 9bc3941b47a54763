"""`hm --serve`, as it is launched."""

import json
import signal
from pathlib import Path

import pytest

from hivemind.address import Address
from hivemind.cli.serve import listening_address
from hivemind.errors import UsageError
from support.gateway import OPENAI, Client, asking


def launch(user, port=0, **settings):
    process = user.start("hm", "--json", "--serve", str(port), **settings)
    return process, Client(int(json.loads(process.stdout.readline())["url"].rpartition(":")[2]))


@pytest.mark.parametrize(
    ("text", "host", "port"),
    [
        ("", "127.0.0.1", 11435),
        ("80", "127.0.0.1", 80),
        (":80", "127.0.0.1", 80),
        ("0.0.0.0:80", "0.0.0.0", 80),
        ("[::]:80", "::", 80),
        ("Localhost:80", "localhost", 80),
    ],
)
def test_where_it_listens(text, host, port):
    assert listening_address(text) == Address(host, port)


@pytest.mark.parametrize("text", ["laptop", "70000", "a b:80", "::80", "-1"])
def test_what_is_not_an_address_is_refused(text):
    with pytest.raises(UsageError, match="PORT or HOST:PORT"):
        listening_address(text)


def test_on_a_terminal_it_logs_each_request_until_ctrl_c(user, machine):
    terminal = user.terminal("hm", "--serve", "0")
    terminal.expect("status page")
    gateway = Client(int(terminal.text.split("127.0.0.1:")[1].partition(",")[0]))
    gateway.send(OPENAI, asking("a private matter"))
    terminal.expect("small:3b on box0, answered")
    gateway.send(OPENAI, asking(model="\x1b]0;title\x07"))
    terminal.expect("unknown model")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.wait() == 130 and "private" not in terminal.text and "\x1b]" not in terminal.raw


def test_beyond_loopback_it_needs_a_token(user):
    run = user.hm("--serve", "192.0.2.1:0")  # an address kept for documentation, which no computer has
    assert run.status == 2 and "HIVEMIND_TOKEN" in run.err


def test_a_port_that_is_taken(user, machine):
    run = user.hm("--serve", str(machine.port))
    assert run.status == 1 and f"Cannot listen on {machine.host}" in run.err


def test_it_never_takes_itself_for_a_machine(user):
    unused = user.machines[0]  # where OLLAMA_HOST points
    unused.close()
    _, gateway = launch(user, unused.port)
    answer = gateway.send(OPENAI, asking())
    assert answer.status == 503 and "is a Hivemind gateway" in answer.text
    assert len(gateway.recent()) == 1


@pytest.mark.skipif(not Path("/proc/self/limits").exists(), reason="reads /proc")
def test_it_raises_a_low_limit_on_descriptors(user):
    import resource

    process, _ = launch(user, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024)))
    assert resource.prlimit(process.pid, resource.RLIMIT_NOFILE) == (1024, 1024)
