import pytest

from support.tools import Tools


@pytest.fixture
def tools(user, monkeypatch):
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Tools(user.project)
