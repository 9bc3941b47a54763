"""The programs against a real Ollama."""

import pytest

from hivemind.cli.progress import Progress
from hivemind.cli.pull import LibraryUnreachable, pull
from support.real import client, serving


def test_hm_streams_an_answer(user, real_ollama):
    user.env["OLLAMA_HOST"] = real_ollama.host
    run = user.hm("--json", "-m", real_ollama.model, "What is the capital of France?")
    kinds = [event["type"] for event in run.events]
    assert run.status == 0, run.err
    assert kinds[0] == "route" and kinds.count("text") > 1 and kinds[-1] == "done"


def test_a_library_that_cannot_be_reached_is_recognised(user, real_ollama):
    dead_proxy = f"http://{user.machine(state='off').host}"
    server = serving(real_ollama.program, user.home, HTTPS_PROXY=dead_proxy, HTTP_PROXY=dead_proxy)
    with server as real, pytest.raises(LibraryUnreachable, match="proxyconnect"):
        pull(client(real), "qwen2.5-coder:3b", Progress(), "")
