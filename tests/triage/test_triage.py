import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.config import Triage
from hivemind.request import ROUTES
from hivemind.triage import triage
from hivemind.triage.classifier import load_weights
from hivemind.triage.reading import request_in

EASY = "what is the command to list hidden files"
HARD = "Design a multi-region queue with failover, prove that it never loses a message, and plan the migration."
MATERIALS = {
    "log": "2025-01-01 10:00:00 ERROR deadlock in the distributed scheduler after a failover\n" * 13_000,
    "prose": "The architecture of the distributed ledger rests on consensus and on proofs of safety.\n" * 12_000,
    "fenced": "```\n" + "Design a distributed compiler and prove it correct\n" * 20_000 + "```",
    "one line": '{"shard":1,"race":true},' * 45_000,
}


def route_of(prompt, previous=None, vote=None, **settings):
    return triage(prompt, Triage(**settings), previous, lambda _: vote).route


@pytest.mark.parametrize(
    ("prompt", "route"),
    [(EASY, "quick"), ("Explain how generators differ from lists, with examples", "interactive"), (HARD, "quality")],
)
def test_a_clear_prompt_is_routed_without_the_model(prompt, route):
    assert triage(prompt, Triage(), None, pytest.fail).route == route


@pytest.mark.parametrize("kind", MATERIALS)
@pytest.mark.parametrize("layout", ["{0}\n\n{1}", "{1}\n\n{0}"])
@pytest.mark.parametrize(("prompt", "route"), [(EASY, "quick"), (HARD, "quality")])
def test_a_megabyte_of_material_does_not_change_the_route(prompt, route, layout, kind):
    assert route_of(layout.format(prompt, MATERIALS[kind])) == route


def test_text_to_be_translated_is_not_the_request():
    assert request_in(f"Translate into Dutch:\n{HARD}") == ("Translate into Dutch:", True)


@pytest.mark.parametrize("previous", ROUTES)
@pytest.mark.parametrize("prompt", ["yes, do it", "Go ahead!", "да, давай", ""])
def test_a_follow_up_keeps_the_route(prompt, previous):
    assert triage(prompt, Triage(), previous, pytest.fail).route == previous


def test_only_a_prompt_that_stands_alone_moves_a_conversation_down():
    assert route_of("now rename it", "quality") == "quality"
    assert route_of(EASY, "quality") == "quick"
    assert route_of(f"yes. {HARD}", "quick") == "quality"


def test_the_default_serves_when_neither_has_a_view():
    assert route_of("hmm, this one?", default="quality") == "quality"
    assert route_of("hmm, this one?", vote=dict(zip(ROUTES, (1, 0, 0))), default="quality") == "quick"


def test_always_ask_shows_the_model_the_request_alone():
    asked = []
    triage(f"{EASY}\n\n{MATERIALS['log']}", Triage(always_ask=True), None, asked.append)
    assert asked == [EASY]


@given(st.lists(st.text() | st.sampled_from(["```", "\n", "\r\n", ": ", "\ud800", "设计", EASY * 60])).map("".join))
def test_any_text_gets_a_route(prompt):
    assert route_of(prompt) in ROUTES


def test_the_weights_are_small_and_are_what_training_gives():
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/triage/train.py"))
    is_fresh = script["train"](script["load"]()) == load_weights()
    assert is_fresh, "run benchmarks/triage/train.py"
    assert len(load_weights()) <= 200_000


@pytest.mark.parametrize("route", ROUTES)
def test_a_firm_vote_decides(route):
    assert route_of("generics?", vote={it: float(it == route) for it in ROUTES}, always_ask=True) == route
