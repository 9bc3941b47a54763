import pytest

from hivemind.fleet import relay


@pytest.fixture
def impatient(monkeypatch):
    """The waits of a silent machine, ten times shorter."""
    for name in ("_TICK_SECONDS", "_CHECK_EVERY_SECONDS", "_OVERDUE_SECONDS", "_OVERDUE_GAP_SECONDS"):
        monkeypatch.setattr(relay, name, getattr(relay, name) / 10)
