"""`hm --add HOST`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind import jsonedit
from hivemind.cli.admin import add_machine
from hivemind.config import load_config
from hivemind.errors import HivemindError, UsageError
from support.fake import LARGE, SMALL, Fail

BEFORE = """{
\t"routes" : {"quick": [ {"machine":"old", "model":"Small:3B"} ],
\t  "interactive": [{"machine": "old", "model": "medium:7b"}],
\t  "quality": [
\t\t{"machine": "old", "model": "large:20b"}
\t  ]},

\t"machines": {
\t\t"old": {
\t\t\t"host": "localhost:1",
\t\t\t"label": "Zoë's {desk}, \\"]\\""
\t\t}
\t}
}
"""
AFTER = """{
\t"routes" : {"quick": [ {"machine":"old", "model":"Small:3B"}, {"machine": "127.0.0.1", "model": "Small:3B"} ],
\t  "interactive": [{"machine": "old", "model": "medium:7b"}],
\t  "quality": [
\t\t{"machine": "old", "model": "large:20b"},
\t\t{"machine": "127.0.0.1", "model": "large:20b"}
\t  ]},

\t"machines": {
\t\t"old": {
\t\t\t"host": "localhost:1",
\t\t\t"label": "Zoë's {desk}, \\"]\\""
\t\t},
\t\t"127.0.0.1": {
\t\t\t"host": "127.0.0.1",
\t\t\t"port": PORT
\t\t}
\t}
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_machine_joins_its_routes_and_nothing_else_changes(user, encoding, newline):
    machine = user.machine(models=(SMALL, LARGE))
    user.config_path.write_bytes(BEFORE.replace("\n", newline).encode(encoding))
    user.config_path.chmod(0o600)
    for _ in range(2):
        assert add_machine(None, machine.host) == 0
        expected = AFTER.replace("PORT", str(machine.port)).replace("\n", newline)
        assert user.config_path.read_bytes() == expected.encode(encoding)
    assert user.config_path.stat().st_mode & 0o777 == 0o600


def test_a_config_is_made_where_there_is_none_and_names_stay_apart(user, monkeypatch):
    monkeypatch.setattr("hivemind.cli.admin.add.find_config", lambda _: None)
    first, second = user.machine(), user.machine()
    add_machine(None, f"http://localhost:{first.port}/")
    add_machine(None, f"localhost:{second.port}")
    machines = load_config(str(user.home / ".hivemind/hivemind-config.json")).machines
    ports = {name: machine.address.port for name, machine in machines.items()}
    assert ports == {"localhost": first.port, f"localhost-{second.port}": second.port}


def test_a_config_without_machines_keeps_its_other_sections(user):
    user.config_path.write_text('{"commands": {"timeout": 5}}')
    add_machine(None, user.machine().host)
    assert (len(load_config().machines), load_config().commands.timeout) == (1, 5)


def test_a_known_machine_joins_the_routes_whose_models_it_has_gained(user):
    user.configure(user.machine())
    new = user.machine(models=())
    add_machine(None, new.host)
    new.models[SMALL.name] = SMALL
    add_machine(None, new.host)
    config = load_config()
    assert len(config.machines) == 2
    assert {route: len(chain) for route, chain in config.routes.items()} == {"quick": 2, "interactive": 1, "quality": 1}


@pytest.mark.parametrize("suffix", ["", "/v1"])
def test_an_openai_compatible_server_is_recognised(user, suffix):
    user.configure(user.machine())
    server = user.machine()
    server.endpoints = dict.fromkeys(("/api/version", "/api/tags"), lambda _: Fail(404, "File Not Found"))
    server.endpoints["/v1/models"] = lambda _: {"object": "list", "data": [{"id": LARGE.name}]}
    add_machine(None, f"http://{server.host}{suffix}")
    config = load_config()
    assert config.machines[config.routes["quality"][-1].machine].api == "openai"


def test_an_ollama_is_added_once_and_as_ollama_however_its_address_was_copied(user):
    machine = user.machine()
    machine.endpoints["/v1/models"] = lambda _: {"object": "list", "data": [{"id": LARGE.name}]}
    for host in (f"http://{machine.host}/v1/", f"{machine.host}/api", f"localhost:{machine.port}"):
        assert add_machine(None, host) == 0
    assert [(str(it.address), it.api) for it in load_config().machines.values()] == [(machine.host, "ollama")]


def test_a_failure_leaves_the_file_alone(user, site):
    up, off = user.machine(), user.machine(state="off")
    for content, host, error, words in [
        ("{}", off.host, HivemindError, "nothing listens"),
        ("{}", site.url, HivemindError, "not a model server"),
        ("{}", " ", UsageError, "not an address"),
        ("{}", "ftp://localhost", UsageError, "not an address"),
        ('{"machines": {},}', up.host, UsageError, "line 1"),
    ]:
        user.config_path.write_text(content)
        with pytest.raises(error, match=words):
            add_machine(None, host)
        assert user.config_path.read_text() == content


VALUES = st.recursive(
    st.none() | st.integers() | st.text('{}[],:"\\ \né'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"}', max_size=2), inner, max_size=3),
    max_leaves=6,
)
STYLES = st.fixed_dictionaries(
    {"indent": st.sampled_from([None, 0, 2, "\t"]), "separators": st.sampled_from([None, (",", ":"), (" , ", " : ")])}
)


@given(st.lists(VALUES, max_size=3), VALUES, VALUES, STYLES)
def test_an_edit_only_inserts_and_the_result_holds_the_value(items, other, value, style):
    document = {"before": other, "here": {"list": items}, "after": other}
    text = json.dumps(document, **style)
    for path, key, here in [
        (["here", "list"], None, {"list": [*items, value]}),
        (["here"], "new", {"list": items, "new": value}),
    ]:
        edited = jsonedit.append(text, path, value, key)
        assert json.loads(edited) == dict(document, here=here)
        assert any(edited.startswith(text[:at]) and edited.endswith(text[at:]) for at in range(len(text)))
