"""A real Ollama with the 135M model, fetched once by Hivemind's own set-up code and kept between runs.

The model can show that the protocol works, and nothing about the quality of an answer.
"""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from hivemind.address import parse_address
from hivemind.backends.ollama import Ollama
from hivemind.cli.setup import one_at_a_time, set_up
from hivemind.cli.setup.program import ensure_ollama
from hivemind.cli.setup.trial import MODELS
from hivemind.config import Config, Machine
from hivemind.errors import HivemindError
from hivemind.system.installers import conda_managers
from support.user import eventually

CACHE = Path(os.environ.get("HIVEMIND_TEST_CACHE") or Path.home() / ".cache" / "hivemind-tests") / "real-ollama"

# The same answer each time, a short one, and one thread: several would spin while other tests have the processors.
STEADY = {"top_k": 1, "num_predict": 64, "num_thread": 1}


@dataclass
class RealOllama:
    host: str
    port: int
    program: str
    model: str = "smollm2:135m"  # the trial model, with the STEADY parameters


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist=loadgroup` these tests go to one worker, and so share one server."""
    for item in items:
        if "real_ollama" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("real_ollama"))


@pytest.fixture(scope="session")
def real_ollama():
    may_skip = not os.environ.get("CI")
    if may_skip and os.environ.get("HIVEMIND_TEST_REAL") == "0":
        pytest.skip("HIVEMIND_TEST_REAL is 0")
    with ExitStack() as stack:
        try:
            # A server that starts sweeps away the files of an import that is under way.
            with one_at_a_time(CACHE), pytest.MonkeyPatch.context() as patch:
                patch.setenv("HIVEMIND_HOME", str(CACHE / "hivemind"))
                # Only into the cache: running the tests must install nothing on the system.
                program = ensure_ollama(conda_managers(CACHE / "hivemind" / "ollama"), CACHE / "downloads")
                real = stack.enter_context(serving(program, CACHE))
                patch.setenv("OLLAMA_HOST", real.host)
                steady = {"model": real.model, "from": set_up(Config(), MODELS[0]), "parameters": STEADY}
                assert list(client(real).frames("/api/create", steady))[-1]["status"] == "success"
        except HivemindError as error:
            if may_skip:
                pytest.skip(f"no real Ollama: {error}")
            raise
        yield real


@contextmanager
def serving(program, folder, **environment):
    """A server on a free port of loopback, with its key, its models and its log in the folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    real = RealOllama(f"127.0.0.1:{port}", port, program)
    environment.update(PATH=os.defpath, HOME=str(folder), OLLAMA_HOST=real.host, OLLAMA_NO_CLOUD="1")
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen([program, "serve"], env=environment, stdout=output, stderr=output)
    try:
        eventually(lambda: answers(real), lambda: f"the real Ollama, which said: {log.read_text()[-2000:]}")
        yield real
    finally:
        server.terminate()
        server.wait()


def client(real):
    return Ollama(Machine("real", parse_address(real.host)))


def answers(real):
    with suppress(HivemindError):
        client(real).ping()
        return True
    return False
