"""The programs against a real Ollama."""

import pytest

from hivemind.cli.output.progress import Progress
from hivemind.cli.pull import LibraryUnreachable, pull
from support.fake import call
from support.real import client, serving


def test_hm_streams_an_answer(user, real_ollama):
    user.env["OLLAMA_HOST"] = real_ollama.host
    run = user.hm("--json", "-m", real_ollama.model, "What is the capital of France?")
    kinds = [event["type"] for event in run.events]
    assert run.status == 0, run.err
    assert kinds[0] == "route" and kinds.count("text") > 1 and kinds[-1] == "done"


def test_hmc_runs_a_tool_that_the_model_calls(user, real_ollama):
    """So small a model makes a call only after it has seen two, which a fake machine puts in the session."""
    for name in ("a.txt", "notes.md"):
        user.write(name, "hello\n")
        user.model(call("read_file", path=name), "It says hello.")
        assert user.hmc("--resume", f"Read {name}").status == 0
    user.write("main.py", "print('marmalade')\n")
    user.configure(real_ollama)
    events = user.hmc("--resume", "--json", "-m", real_ollama.model, "Read main.py", timeout=180).events
    first = {event["type"]: event for event in reversed(events)}
    assert (first["tool_call"]["name"], first["tool_call"]["arguments"]) == ("read_file", {"path": "main.py"})
    assert first["tool_result"]["ok"] and "marmalade" in first["tool_result"]["text"]
    assert events[-1]["type"] == "done"


def test_a_library_that_cannot_be_reached_is_recognised(user, real_ollama):
    dead_proxy = f"http://{user.machine(state='off').host}"
    server = serving(real_ollama.program, user.home, HTTPS_PROXY=dead_proxy, HTTP_PROXY=dead_proxy)
    with server as real, pytest.raises(LibraryUnreachable, match="proxyconnect"):
        pull(client(real), "qwen2.5-coder:3b", Progress(), "")
