import math
from contextlib import closing

import pytest

from hivemind.address import parse_address
from hivemind.backends.ollama import Ollama
from hivemind.cancel import Cancel
from hivemind.config import Machine
from hivemind.triage.tiebreak import ask_model, prime
from support.fake import FakeOllama


@pytest.fixture
def serve():
    with closing(FakeOllama()) as fake:

        def backend(answer):
            fake.endpoints["/api/generate"] = answer
            return Ollama(Machine("box", parse_address(fake.host, None)))

        yield backend


def ask(backend, prompt="sort a list"):
    return ask_model(backend, "tiny:1b", 2048, prompt, Cancel())


def likely(**tokens):
    choices = [{"token": f" {token}", "logprob": math.log(chance)} for token, chance in tokens.items()]
    return {"logprobs": [{"top_logprobs": choices}]}


def test_the_vote_is_the_share_of_each_grade(serve):
    vote = ask(serve(lambda _: likely(hard=0.4, Hard=0.2, easy=0.2, banana=0.2)))
    assert vote == pytest.approx({"quick": 0.25, "interactive": 0, "quality": 0.75})


@pytest.mark.parametrize("reply", [likely(Sorry=0.9, easy=0.1), {"response": "Sorry"}, {"logprobs": [7]}, {}])
def test_nonsense_is_no_vote(serve, reply):
    assert ask(serve(lambda _: reply)) is None


def test_a_server_without_logprobs_gives_a_constrained_answer(serve):
    vote = ask(serve(lambda body: {"response": '"medium"' if "format" in body else " well"}))
    assert vote == {"quick": 0, "interactive": 1, "quality": 0}


def test_a_question_adds_little_to_what_was_primed(serve):
    bodies = []
    backend = serve(lambda body: bodies.append(body) or likely(easy=0.9))
    prime(backend, "tiny:1b", 2048)
    ask(backend, "word " * 10_000)
    _load, primed, asked = bodies
    assert asked["prompt"].startswith(primed["prompt"])
    assert len(asked["prompt"]) < len(primed["prompt"]) + 400
    assert asked["options"] == primed["options"]
