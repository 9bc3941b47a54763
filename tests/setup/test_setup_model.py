"""`hm --setup` where Ollama runs already: which model it gets, and from where."""

import hashlib
import json
import socket

import pytest

from hivemind.cli.setup import set_up
from hivemind.cli.setup.trial import FILES
from hivemind.config import Config
from support.fake import SMALL, Fail, Model

TRIAL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONTENTS = {name: json.dumps({"this is": name}).encode() for name in FILES}
DIGESTS = {name: f"sha256:{hashlib.sha256(data).hexdigest()}" for name, data in CONTENTS.items()}
NO_NETWORK = 'pull model manifest: Get "https://library.invalid/v2/x": dial tcp: lookup library.invalid: no such host'


@pytest.fixture
def ollama(user, site):
    """An Ollama with no models, which pulls any unless it has a `pull_error`, and imports what it is given."""
    site.publish_model(TRIAL, CONTENTS)
    ollama = user.machine(default="Hello.", models=())
    ollama.pull_error, ollama.blobs, ollama.created = None, [], []
    user.env["OLLAMA_HOST"] = ollama.host

    def install(name):
        key = name.lower() if ":" in name else f"{name.lower()}:latest"
        ollama.models[key] = Model(name if ":" in name else f"{name}:latest")
        ollama.models[ollama.models[key].name] = ollama.models[key]
        return [{"status": "writing manifest"}, {"status": "success"}]

    def pull(body):
        if ollama.pull_error:
            return [{"status": "pulling manifest"}, {"error": ollama.pull_error}]
        return [
            {"status": "pulling 1a", "digest": "1a", "total": 2_000_000, "completed": 500_000},
            *install(body["model"]),
        ]

    def blob(name, body):
        if body:
            ollama.blobs.append(body["this is"])
        return {} if name in ollama.blobs else Fail(404, "not found")

    def create(body):
        ollama.created.append(body)
        return install(body["model"])

    ollama.endpoints = {f"/api/blobs/{DIGESTS[name]}": lambda body, name=name: blob(name, body) for name in FILES}
    ollama.endpoints.update({"/api/pull": pull, "/api/create": create})
    return ollama


@pytest.fixture
def in_process(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama.host)


def test_it_pulls_a_starter_with_a_progress_bar_and_answers(user, ollama):
    terminal = user.terminal("hm", "--setup", "Say hello")
    terminal.expect("25%  500.0 kB/2.0 MB")
    terminal.expect("Hello.")
    assert terminal.wait() == 0


@pytest.mark.parametrize(
    ("gib", "model"),
    [(3.7, "qwen2.5-coder:1.5b"), (7.6, "qwen2.5-coder:3b"), (15.3, "qwen2.5-coder:7b"), (31, "gpt-oss:20b")],
)
def test_the_starter_suits_the_memory(in_process, monkeypatch, gib, model):
    monkeypatch.setattr("hivemind.cli.setup.memory_bytes", lambda: gib * 2**30)
    assert set_up(Config(), None) == model


def test_the_users_own_files_choose_the_starter(user, ollama, in_process):
    assert set_up(user.configure(ollama), None) == "medium:7b"
    ollama.models.clear()
    (user.home / ".hivemind/machines").mkdir()
    (user.home / f".hivemind/machines/{socket.gethostname()}.md").write_text("Recommended: mine:9b\n")
    assert set_up(Config(), None) == "mine:9b"


def test_a_model_that_chats_is_enough_and_one_that_embeds_is_not(ollama, in_process):
    ollama.models = {"embed:1b": Model("embed:1b", capabilities=("embedding",)), SMALL.name: SMALL}
    assert set_up(Config(), None) == SMALL.name
    assert "/api/pull" not in ollama.paths
    del ollama.models[SMALL.name]
    assert set_up(Config(), None) not in ("embed:1b", SMALL.name)


@pytest.mark.parametrize("arguments", [[], ["-m", TRIAL.lower()]], ids=["when the pull fails", "by name"])
def test_the_trial_model_is_imported_once(user, site, ollama, arguments):
    ollama.pull_error = NO_NETWORK
    run = user.hm("--setup", *arguments, "Say hello")
    assert (run.status, run.out.strip()) == (0, "Hello.")
    assert "only good for a trial" in run.err
    assert ollama.paths.count("/api/pull") == (0 if arguments else 1)
    assert [(body["model"], body["files"]) for body in ollama.created] == [(TRIAL, DIGESTS)]
    assert ollama.blobs == list(FILES)
    assert not list((user.home / ".hivemind").rglob("*.safetensors"))

    site.requests.clear()
    again = user.hm("--setup", *arguments, "Say hello")
    assert again.out.strip() == "Hello." and "only good for a trial" in again.err
    assert site.requests == [] and len(ollama.created) == 1


def test_a_library_that_stays_silent_is_given_up_on(ollama, in_process, monkeypatch):
    monkeypatch.setattr("hivemind.cli.pull.MANIFEST_SECONDS", 0.05)
    ollama.endpoints["/api/pull"] = lambda _: ollama.closed.wait() and []
    assert set_up(Config(), None) == TRIAL


def test_an_import_that_broke_off_goes_on_without_fetching_or_sending_again(user, site, ollama):
    create, ollama.endpoints["/api/create"] = ollama.endpoints["/api/create"], lambda _: [{"status": "converting"}]
    run = user.hm("--setup", "-m", TRIAL, "Say hello")
    assert run.status == 1 and "Run this again" in run.err
    ollama.endpoints["/api/create"] = create
    assert user.hm("--setup", "-m", TRIAL, "Say hello").status == 0
    assert len(site.requests) == len(FILES) + 2 and ollama.blobs == list(FILES)


@pytest.mark.parametrize(
    ("model", "pull_error", "status", "words"),
    [
        ("phi4:14b", NO_NETWORK, 1, f"hm --setup -m {TRIAL}"),
        ("phi44", "pull model manifest: file does not exist", 2, "has no model phi44"),
        (None, "write blob: no space left on device", 1, "no space left"),
        ("gpt-oss:120b-cloud", None, 2, "cloud"),
        ("HuggingFaceTB/SmolLM2-9B", None, 2, TRIAL),
        (" ", None, 2, "name of a model"),
    ],
)
def test_no_other_model_is_taken_in_place_of_one_that_cannot_be_had(user, ollama, model, pull_error, status, words):
    ollama.pull_error = pull_error
    run = user.hm("--setup", *(["-m", model] if model else []), "Say hello")
    assert (run.status, run.out, ollama.models) == (status, "", {})
    assert words in run.err


def test_a_sign_in_page_in_place_of_the_hub_is_named(user, site, ollama):
    site.files[f"/api/models/{TRIAL}/tree/main"] = b"<html>Welcome to the hotel</html>"
    run = user.hm("--setup", "-m", TRIAL, "Say hello")
    assert run.status == 1 and "sign-in page" in run.err


def test_without_a_prompt_it_only_sets_up(user, ollama):
    run = user.hm("--setup", "-m", "phi4:14b")
    assert (run.status, ollama.chats, list(ollama.models)) == (0, [], ["phi4:14b"])
