import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind import config as config_module
from hivemind.address import Address, local_address, parse_address
from hivemind.config import FILE_NAME, Config, find_config, is_cloud_model, load_config, model_key, parse_config
from hivemind.errors import UsageError
from support.user import CHECKOUT

EXAMPLE = (CHECKOUT / "hivemind-config.example.json").read_text()


def parse(text, encoding="utf-8"):
    return parse_config(text.encode(encoding), Path("fleet.json"))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("Den", Address("den", 11434)),
        (" 'den.local:8200' ", Address("den.local", 8200)),
        ("http://den/", Address("den", 11434)),
        ("HTTPS://den", Address("den", 443, tls=True)),
        ("https://den:8443/ollama/", Address("den", 8443, True, "/ollama")),
        ("den/api:v1", Address("den", 11434, path="/api:v1")),
        ("fe80::1", Address("fe80::1", 11434)),
        ("[::1]:8200", Address("::1", 8200)),
        ("http://[::1]", Address("::1", 11434)),
        ("0.0.0.0", Address("127.0.0.1", 11434)),
        (":8200", Address("127.0.0.1", 8200)),
        ("::", Address("::1", 11434)),
    ],
)
def test_every_spelling_of_a_host(text, address):
    assert parse_address(text) == address
    assert parse_address(str(address)) == address


@pytest.mark.parametrize(
    "text",
    [
        "ftp://den",
        "den:port",
        "den:70000",
        "my den",
        "me:secret@den",
        "[::1",
        "den/a b",
        "den:0",
        "den#2",
        "den/?key=1",
    ],
)
def test_what_is_no_host_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse_address(text)


def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "http://den")
    assert local_address() == Address("den", 80)
    monkeypatch.delenv("OLLAMA_HOST")
    assert local_address() == Address("127.0.0.1", 11434)
    monkeypatch.setenv("OLLAMA_HOST", "den:x")
    with pytest.raises(UsageError, match="OLLAMA_HOST"):
        local_address()


def test_names_of_one_model():
    assert model_key("Phi4") == model_key("phi4:latest")
    assert model_key("den:5000/team/phi4") == "den:5000/team/phi4:latest"
    assert is_cloud_model("big:120B-Cloud") and is_cloud_model("big:cloud") and not is_cloud_model("word-cloud")


def test_the_config_is_the_first_that_is_found(user, monkeypatch):
    launchers, home = user.folder / "checkout", user.home / ".hivemind"
    monkeypatch.setattr(config_module, "__file__", str(launchers / "hivemind" / "config.py"))
    monkeypatch.chdir(user.project)
    user.write(FILE_NAME, "{}")
    assert find_config("named.json") == Path("named.json")
    assert find_config() == user.config_path
    monkeypatch.delenv("HIVEMIND_CONFIG")
    assert load_config() == Config()
    for folder in (home, launchers):
        folder.mkdir()
        (folder / FILE_NAME).write_text("{}")
        assert find_config() == folder / FILE_NAME


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_config_as_windows_saves_it_is_the_same_config(encoding):
    assert parse(EXAMPLE.replace("\n", "\r\n"), encoding) == parse(EXAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('GPU"},', 'GPU"}', "line 4, column 5: not valid JSON: a comma is missing after the value on line 3"),
        ("11434}\n  }", "11434},\n  }", "remove the comma"),
        ('  "triage"', '  // the fast one\n  "triage"', "line 6, column 3: not valid JSON: JSON has no comments"),
        ('"triage"', "“triage”", "straight double quotes"),
        ('"routes"', '"rutes"', 'unknown key "rutes". Did you mean "routes"?'),
        ('"quality"', '"qualty"', 'routes: unknown key "qualty". Did you mean "quality"?'),
        ('"machine": "laptop"', '"machine": "labtop"', 'routes.quick[0].machine: no machine is named "labtop". Did'),
        ('"host": "desktop.local", ', "", 'machines.desktop: "host" is missing'),
        ("11434}", '"11434"}', 'machines.desktop.port: should be a whole number, not "11434"'),
        ("11434}", "0}", "machines.desktop.port: should be from 1 to 65535"),
        ("desktop.local", "desktop.local:80", 'machines.desktop.host: not an address: it says port 80, but "port"'),
        ("desktop.local", " ", "machines.desktop.host: not an address: it is empty"),
        ('"default": "interactive"', '"default": "quik"', 'triage.default: "quik" is not known. Did you mean "quick"'),
        ('"model": "granite3-moe:1b", ', "", 'triage: needs both a "machine" and a "model"'),
        ('"desktop": {', '"laptop": {', '"laptop" is given twice'),
        ("gpt-oss:20b", "gpt-oss:120b-cloud", "routes.quality[0].model: gpt-oss:120b-cloud runs in Ollama's cloud"),
        (EXAMPLE, "", "the file is empty"),
        (EXAMPLE, "[]", "should be an object"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_located_and_explained(old, new, message):
    with pytest.raises(UsageError) as caught:
        parse(EXAMPLE.replace(old, new))
    assert str(caught.value).startswith("fleet.json: ") and message in str(caught.value)


@given(st.integers(0, len(EXAMPLE)), st.integers(0, 30), st.text('{}[]",:0 aé\\\n-.', max_size=4))
def test_any_slip_of_the_hand_gives_a_usable_config_or_a_usage_error(at, removed, inserted):
    try:
        config = parse(EXAMPLE[:at] + inserted + EXAMPLE[at + removed :])
    except UsageError:
        return
    assert all(entry.machine in config.machines for chain in config.routes.values() for entry in chain)


def test_a_name_may_end_in_a_question_mark():
    assert list(parse(json.dumps({"machines": {"spare?": {"host": "den"}}})).machines) == ["spare?"]


def test_an_optional_key_is_not_spelled_with_its_mark():
    with pytest.raises(UsageError, match="unknown key"):
        parse(json.dumps({"triage": {"default?": "quick"}}))
