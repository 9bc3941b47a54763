"""The Ollama on this computer, as the whole fleet and as the last resort."""

import socket
import sys

import pytest

from hivemind.errors import HivemindError
from support.asking import Answer
from support.fake import LARGE, MEDIUM, SMALL, Fail, Model
from support.user import CHECKOUT

FAVOURITE = Model("qwen2.5-coder:7b")

SERVER = """#!{python}
import os, sys, time
sys.path.insert(0, {tests!r})
from support.fake import FakeOllama
said = " ".join([*sys.argv[1:], "cloud off:", os.environ["OLLAMA_NO_CLOUD"]])
FakeOllama(default=said, port=int(os.environ["OLLAMA_HOST"].rpartition(":")[2]))
while os.path.exists(__file__):
    time.sleep(0.05)
"""


@pytest.fixture
def local(user, monkeypatch):
    machine = user.machine(models=[SMALL, MEDIUM, LARGE, FAVOURITE])
    monkeypatch.setenv("OLLAMA_HOST", machine.host)
    return machine


def recommend(user, line):
    page = user.home / ".hivemind/machines" / f"{socket.gethostname()}.md"
    page.parent.mkdir(parents=True)
    page.write_text(f"# This computer\r\n\r\n{line}\r\n", encoding="utf-16")


def test_with_no_config_the_routes_are_derived_from_the_local_models(user, local):
    answer = Answer(route="quality")
    assert (answer.machine, answer.model, answer.notices) == ("local", LARGE.name, "")


@pytest.mark.parametrize(
    "line", ["Recommended: small:3b.", "- **Recommended:** `small:3b` fits", "_recommended_: small:3b"]
)
def test_a_recommended_model_serves_every_route(user, local, line):
    recommend(user, line)
    assert {Answer(route=route).model for route in ("quick", "quality")} == {SMALL.name}


@pytest.mark.parametrize("line", ["Not recommended: small:3b", "Recommended: gone:1b"])
def test_when_the_fleet_is_down_a_favourite_answers_and_the_user_is_told(user, local, line):
    recommend(user, line)
    user.configure(user.machine(state="off"))
    answer = Answer(route="quick")
    assert answer.model == FAVOURITE.name and "No machine of the fleet answers" in answer.notices


def test_it_also_steps_in_when_every_machine_refuses(user, local):
    user.configure(user.machine(default=Fail(503, "server busy")))
    assert Answer().machine == "local"


def test_it_is_left_alone_while_the_fleet_answers(user, local):
    user.model()
    assert Answer().machine == "box0" and not local.paths


@pytest.mark.parametrize("folder", ["bin", "home/.hivemind/ollama/bin"])
def test_a_server_that_is_not_running_is_started_with_its_cloud_off(user, folder):
    user.env["PATH"] = str(user.bin)
    user.machines[0].close()  # frees the port of OLLAMA_HOST
    program = user.folder / folder / "ollama"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(SERVER.format(python=sys.executable, tests=str(CHECKOUT / "tests")))
    program.chmod(0o755)
    try:
        assert user.hm("-r", "quick", "hello").out == "serve cloud off: 1\n"
    finally:
        program.unlink()


def test_with_no_ollama_anywhere_the_way_to_get_one_is_named(user, monkeypatch):
    monkeypatch.setenv("PATH", str(user.bin))
    with pytest.raises(HivemindError, match=r"(?s)not installed.*hm --setup"):
        Answer()
