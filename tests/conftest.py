import signal

import pytest
from hypothesis import settings

from support.user import User

pytest_plugins = ["support.real"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# A run that was started in the background ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A user's computer. Code that runs inside the test sees the same home and machines as the programs."""
    user = User(tmp_path)
    for name in ("HOME", "HIVEMIND_HOME", "HIVEMIND_CONFIG", "OLLAMA_HOST", "PATH"):
        monkeypatch.setenv(name, user.env[name])
    monkeypatch.delenv("HIVEMIND_MACHINE_DOCS", raising=False)
    yield user
    user.close()
