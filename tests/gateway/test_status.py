"""The status page, in a real browser, and the metrics."""

import html
import os
import shutil
import subprocess

import pytest

from support.fake import SMALL, Fail, Model, Say
from support.gateway import OLLAMA, OPENAI, asking

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --no-proxy-server --virtual-time-budget=500 --dump-dom"
)
MARKUP = '<img src=x onerror="document.title=1">'


def rendered(url, folder):
    """What the page holds once its script has run, without that script."""
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    command = [CHROMIUM, *FLAGS.split(), *as_root, only_loopback, f"--user-data-dir={folder}/browser", url]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return page.partition("<body")[2].partition("<script")[0]


def test_the_page_shows_the_fleet_and_its_work_and_keeps_names_as_text(user, serve):
    failing = user.machine(default=Fail(500, "the disk is full"), models=[SMALL, Model(MARKUP)])
    working = user.machine("A private answer.", Say("Never finished.", words=1, then="stall"), speed=50)
    user.configure(failing, working, user.machine(state="off"))
    gateway, key = serve("honeycomb"), {"x-api-key": "honeycomb"}
    gateway.send(OPENAI, asking("A private question."), key)
    waiting = gateway.begin(OLLAMA, asking(model="quality", stream=True), key)
    waiting.getresponse()

    page = rendered(gateway.url.replace("//", "//me:honeycomb@"), user.folder)
    waiting.close()
    machines, _, work = page.partition("In flight")
    in_flight, _, recent = work.partition("Recent")
    for words in ("2 of 3 machines online", "nothing listens at", ">loaded<", "50 tokens/s", "1 in flight"):
        assert words in machines
    assert "large:20b" in in_flight
    for words in ("<b>small:3b</b> on box1", "loaded, idle", "failed over", "box0: the disk is full", "3 out"):
        assert words in recent
    assert html.escape(MARKUP, quote=False) in page and "<img" not in page and "private" not in page


def test_an_error_that_quotes_the_conversation_is_not_kept(gateway, machine):
    machine.default = Fail(500, "error parsing tool call: raw='my diary', err=bad")
    assert "my diary" in gateway.send(OPENAI, asking()).text
    assert gateway.recent()[0]["state"] == "unusable answer" and "diary" not in gateway.send("/status").text


def test_metrics_count_requests_tokens_and_failovers(user, serve):
    odd = Model('say "hi"\\\n:1b')
    user.configure(user.machine(Fail(500, "no")), user.machine(models=[SMALL, odd]), user.machine(state="off"))
    gateway = serve()
    gateway.send(OPENAI, asking())
    gateway.send(OLLAMA, asking(model="a name that a client made up"))
    gateway.recent(2)
    lines = gateway.send("/metrics").text.split("\n")
    assert {
        'hivemind_machine_up{machine="box1"} 1',
        'hivemind_machine_up{machine="box2"} 0',
        r'hivemind_model_loaded{machine="box1",model="say \"hi\"\\\n:1b"} 1',
        'hivemind_requests_total{dialect="OpenAI",machine="box1",model="small:3b",status="200"} 1',
        'hivemind_requests_total{dialect="Ollama",machine="",model="",status="404"} 1',
        'hivemind_failovers_total{machine="box0"} 1',
        'hivemind_answer_tokens_total{machine="box1",model="small:3b"} 2',
        'hivemind_request_seconds_bucket{le="+Inf"} 1',
        "hivemind_request_seconds_count 1",
        "hivemind_requests_in_flight 0",
    } <= set(lines)
