"""`hm --setup` on a computer with only Python, against stand-ins for the package managers and for Ollama."""

import os
import signal
import sys
from contextlib import suppress

import pytest

from hivemind.cli.setup.program import ensure_ollama
from hivemind.errors import HivemindError
from hivemind.system.installers import installers
from support.user import CHECKOUT, eventually

OLLAMA = f"""#!{sys.executable}
import os, sys, time
sys.path.insert(0, {str(CHECKOUT / "tests")!r})
from support.fake import FakeOllama
with open(os.path.expanduser("~/servers"), "a") as file:
    print(os.getpid(), file=file)
FakeOllama(default="Hello.", port=int(os.environ["OLLAMA_HOST"].split(":")[1]))
time.sleep(120)
"""

INTO_PREFIX = 'while [ "$1" != --prefix ]; do shift; done; /bin/mkdir -p "$2/bin"; /bin/cp ~/ollama "$2/bin"'
ONTO_PATH = '/bin/cp ~/ollama "$PATH"'


@pytest.fixture(autouse=True)
def bare_computer(user, site, monkeypatch):
    user.env["PATH"] = str(user.bin)
    monkeypatch.setenv("PATH", str(user.bin))
    user.machines[0].close()  # it held the port of OLLAMA_HOST
    (user.home / "ollama").write_text(OLLAMA)
    (user.home / "ollama").chmod(0o755)
    yield
    stop_servers(user)


def stop_servers(user):
    for pid in lines(user.home / "servers"):
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    (user.home / "servers").write_text("")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def program(user, name, script):
    (user.bin / name).write_text(f'#!/bin/sh\necho {name} "$@" >> ~/calls\necho chatter\n{script}\n')
    (user.bin / name).chmod(0o755)


def calls(user):
    return lines(user.home / "calls")


def install(user):
    return ensure_ollama(installers(user.home / ".hivemind/ollama"), user.home / "downloads")


def test_it_installs_starts_and_answers_and_plain_hm_can_start_that_ollama_later(user):
    program(user, "micromamba", f"/bin/cat; {INTO_PREFIX}")
    run = user.hm("--setup", stdin="Say hello")
    assert (run.status, run.out.strip()) == (0, "Hello.")
    assert run.err.startswith(f"Installing Ollama (conda-forge's CPU build) into {user.home}/.hivemind/ollama")
    assert calls(user)[0].endswith("--override-channels --channel conda-forge ollama=*=cpu*")
    for arguments in (["Say hello"], ["--setup", "Say hello"]):
        stop_servers(user)
        assert user.hm(*arguments).out.strip() == "Hello."
    assert len(calls(user)) == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_install_that_was_cut_short_is_not_taken_for_a_finished_one(user, how):
    program(user, "conda", f'{INTO_PREFIX}; echo "exit 1" > "$2/bin/ollama"; echo half >> ~/calls; /bin/sleep 60')
    process = user.start("hm", "--setup", "Say hello")
    eventually(lambda: "half" in calls(user))
    os.killpg(process.pid, how)
    assert process.wait() == (130 if how == signal.SIGINT else -how)
    program(user, "conda", INTO_PREFIX)
    assert user.hm("--setup", "Say hello").out.strip() == "Hello."


def test_a_second_set_up_waits_for_the_first(user):
    program(user, "mamba", f"until [ -e ~/go ]; do /bin/sleep 0.02; done; {INTO_PREFIX}")
    first = user.start("hm", "--setup", "Say hello")
    eventually(lambda: calls(user))
    second = user.start("hm", "--setup", "Say hello")
    assert b"Waiting for another set-up" in second.stderr.readline()
    (user.home / "go").touch()
    assert (first.wait(), second.wait(), len(calls(user))) == (0, 0, 1)


@pytest.mark.parametrize(("name", "words"), [("brew", "brew install ollama"), ("winget", "--id Ollama.Ollama")])
def test_the_systems_package_manager_comes_first(user, name, words):
    program(user, name, ONTO_PATH)
    program(user, "conda", INTO_PREFIX)
    assert install(user) == str(user.bin / "ollama")
    assert len(calls(user)) == 1 and words in calls(user)[0]


def test_after_a_failure_the_next_manager_is_tried_but_never_the_makers_installer(user, site):
    program(user, "brew", "exit 1")
    program(user, "mamba", f"{INTO_PREFIX}; exit 1")
    with pytest.raises(HivemindError, match="Could not install Ollama"):
        install(user)
    assert [call.split()[0] for call in calls(user)] == ["brew", "mamba"]
    assert site.requests == [] and list((user.home / ".hivemind").iterdir()) == []


@pytest.mark.parametrize(("listing", "build"), [("GPU 0: A card", "cuda*"), ("No devices were found", "cpu*")])
def test_the_cuda_build_is_only_for_a_card_that_is_there(user, listing, build):
    program(user, "nvidia-smi", f"echo {listing}")
    program(user, "conda", INTO_PREFIX)
    install(user)
    assert calls(user)[-1].endswith(build)


def test_with_no_manager_the_makers_installer_runs_but_only_whole(user, site):
    site.files["/install.sh"], site.faults = f"{ONTO_PATH}\n{'#' * 100}\n".encode(), ["cut"]
    with pytest.raises(HivemindError, match="whole"):
        install(user)
    assert not (user.bin / "ollama").exists()
    assert install(user) == str(user.bin / "ollama")


def test_a_folder_of_the_users_is_never_cleared(user):
    program(user, "conda", INTO_PREFIX)
    notes = user.home / ".hivemind/ollama/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(HivemindError, match="in the way"):
        install(user)
    assert notes.read_text() == "mine"


def test_a_manager_in_the_working_folder_is_not_run(user, monkeypatch):
    program(user, "brew", ONTO_PATH)
    monkeypatch.chdir(user.bin)
    monkeypatch.setenv("PATH", ".")
    assert [installer.command for installer in installers(user.home)] == [["/bin/sh"]]


def test_nothing_is_installed_when_another_program_has_the_port(user, site):
    program(user, "brew", ONTO_PATH)
    user.env["OLLAMA_HOST"] = site.url
    run = user.hm("--setup", "Say hello")
    assert (run.status, calls(user)) == (1, []) and "not a model server" in run.err
