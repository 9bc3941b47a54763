"""`hm --pull` and `hm --wake`. Wake-up packets go to loopback only."""

import socket
import threading

import pytest

from hivemind.address import Address
from hivemind.cli.admin import pull_missing, wake_machines
from hivemind.cli.admin import wake as admin_wake
from hivemind.config import Config, Machine
from hivemind.errors import UsageError
from support.fake import LARGE, MEDIUM, SMALL

SUCCESS = [{"status": "pulling 1a", "digest": "1a", "total": 10, "completed": 10}, {"status": "success"}]


def puller(user, models, answer=lambda model: SUCCESS):
    machine = user.machine(models=models)
    machine.pulls = []
    machine.endpoints["/api/pull"] = lambda body: machine.pulls.append(body["model"]) or answer(body["model"])
    return machine


def test_each_machine_pulls_only_what_it_lacks(user):
    full, partial = puller(user, (SMALL, MEDIUM, LARGE)), puller(user, (MEDIUM,))
    assert pull_missing(user.configure(full, partial, triage={"machine": "box1", "model": "tiny"})) == 0
    assert (full.pulls, partial.pulls) == ([], [SMALL.name, LARGE.name, "tiny"])


def test_the_machines_pull_at_the_same_time(user):
    together = threading.Barrier(3, timeout=10)
    machines = [puller(user, (SMALL, MEDIUM), lambda _: (together.wait(), SUCCESS)[1]) for _ in range(3)]
    assert pull_missing(user.configure(*machines)) == 0


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        ([{"error": "pull model manifest: file does not exist"}], "has no model small:3b"),
        ([{"error": "disk \x1b[2Jfull"}], r"disk \x1b[2Jfull"),
        (SUCCESS[:1], "broke off"),
    ],
)
def test_a_failed_pull_is_reported_and_the_others_go_on(user, capsys, frames, words):
    machine = puller(user, (), lambda model: frames if model == SMALL.name else SUCCESS)
    assert pull_missing(user.configure(machine)) == 1
    out, err = capsys.readouterr()
    assert out == "" and words in err and "pulled large:20b" in err


def test_a_machine_that_is_off_fails_the_run_but_holds_up_no_other(user, capsys):
    up = puller(user, (SMALL, MEDIUM))
    assert pull_missing(user.configure(user.machine(state="off"), up)) == 1
    assert up.pulls == [LARGE.name] and "box0: nothing listens" in capsys.readouterr().err


def test_without_routes_there_is_nothing_to_pull(user, capsys):
    assert pull_missing(Config()) == 0
    assert "no routes" in capsys.readouterr().err


@pytest.fixture
def network_card(monkeypatch):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as card:
        card.bind(("127.0.0.1", 0))
        card.settimeout(10)
        monkeypatch.setattr(admin_wake, "PORT", card.getsockname()[1])
        monkeypatch.setattr(admin_wake, "RESEND_SECONDS", 0.01)
        monkeypatch.setattr("hivemind.fleet.probes._RECHECK_SECONDS", 0)
        yield card


def fleet(port, *macs):
    return Config(
        machines={f"m{n}": Machine(f"m{n}", Address("127.0.0.1", port), mac=mac) for n, mac in enumerate(macs)}
    )


@pytest.mark.parametrize("mac", ["3c:7c:0f:1a:2b:04", "3C-7C-0F-1A-2B-04", "3c7c.0f1a.2b04", "3c:7c:f:1a:2b:4"])
def test_the_packet_is_sent_again_until_the_machine_is_up(user, network_card, capsys, mac):
    sleeper, packets = user.machine(state="off"), []

    def wake_at_the_second_packet():
        packets.extend(network_card.recv(999) for _ in range(2))
        sleeper.close()
        user.machine(port=sleeper.port)

    threading.Thread(target=wake_at_the_second_packet).start()
    assert wake_machines(fleet(sleeper.port, mac)) == 0
    assert packets == [b"\xff" * 6 + b"\x3c\x7c\x0f\x1a\x2b\x04" * 16] * 2
    assert "m0 is up" in capsys.readouterr().err


def test_a_machine_that_stays_down_fails_the_run(user, network_card, monkeypatch, capsys):
    monkeypatch.setattr(admin_wake, "WAIT_SECONDS", 0)
    assert wake_machines(fleet(user.machine(state="off").port, "3c7c0f1a2b04")) == 1
    assert "m0 is not up" in capsys.readouterr().err


@pytest.mark.parametrize(("macs", "words"), [([""], "No machine"), (["3c7c0f1a2b04", "3c:7c"], r"machines\.m1\.mac")])
def test_a_mistake_is_named_before_anything_is_sent(user, network_card, macs, words):
    with pytest.raises(UsageError, match=words):
        wake_machines(fleet(user.machine().port, *macs))
    network_card.setblocking(False)
    with pytest.raises(BlockingIOError):
        network_card.recv(999)


def test_a_machine_elsewhere_is_called_by_broadcast():
    assert admin_wake.destination(Machine("desk", Address("desk.invalid"))) == "255.255.255.255"
