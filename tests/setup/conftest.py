import os

import pytest

from support.internet import Site


@pytest.fixture
def site(user, monkeypatch):
    """Stands in for Hugging Face and for Ollama's makers."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Site() as site:
        user.env["HF_ENDPOINT"] = site.url
        monkeypatch.setenv("HF_ENDPOINT", site.url)
        monkeypatch.setattr("hivemind.system.installers.MAKERS_SITE", site.url)
        yield site
