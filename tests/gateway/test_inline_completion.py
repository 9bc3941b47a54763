"""What editors send to /api/generate as the user types."""

import pytest

from support.fake import MEDIUM, SMALL, Fail, Model

GENERATE = "/api/generate"
CODER = Model(MEDIUM.name, 7, ("completion", "insert"))
GAP = {"model": "quick", "prompt": "def add(a, b):\n", "suffix": "\nprint(add(1, 2))"}
FRAMES = [{"response": "    return"}, {"response": " a + b"}, {"done": True, "done_reason": "stop", "eval_count": 2}]


def coder(user, reply=FRAMES):
    machine = user.machine(models=[SMALL, CODER])
    machine.bodies = []
    machine.endpoints[GENERATE] = lambda body: machine.bodies.append(body) or reply
    return machine


@pytest.mark.parametrize("stream", [False, True])
def test_a_gap_is_filled_by_the_first_model_that_can(user, serve, stream):
    machine = coder(user)
    user.configure(machine)
    options = {"num_predict": 64, "stop": ["\n\n"]}
    frames = serve().send(GENERATE, dict(GAP, stream=stream, keep_alive=1800, options=options)).frames
    assert "".join(frame["response"] for frame in frames) == "    return a + b" and frames[-1]["eval_count"] == 2
    guards = {"model": f"{CODER.name}:local", "truncate": False, "shift": False}
    assert machine.bodies == [{**GAP, **guards, "options": dict(options, num_ctx=4096)}]


def test_a_raw_prompt_needs_no_capability_and_passes_a_failing_machine(user, serve):
    working = coder(user)
    user.configure(coder(user, Fail(500, "llama runner process has terminated")), working)
    answer = serve().send(GENERATE, {"model": SMALL.name, "prompt": "<PRE>a<MID>", "raw": True, "stream": False})
    assert (answer.json["response"], answer.headers["X-Hivemind-Machine"]) == ("    return a + b", "box1")
    assert (working.bodies[0]["prompt"], working.bodies[0]["raw"]) == ("<PRE>a<MID>", True)


def test_a_completion_that_breaks_off_is_an_error_and_is_not_repeated(user, serve):
    user.configure(coder(user, FRAMES[:1]), coder(user))
    said, last = serve().send(GENERATE, GAP).frames
    assert said["response"] == "    return" and "incomplete" in last["error"]


def test_the_template_tells_an_editor_which_model_takes_a_suffix(user, serve):
    user.configure(coder(user))
    gateway = serve()
    plain, filling = (gateway.send("/api/show", {"name": it}).json["template"] for it in ("quick", CODER.name))
    assert ".Suffix" not in plain and ".Suffix" in filling and ".Tools" in filling
