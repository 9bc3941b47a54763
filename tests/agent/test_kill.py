import signal
import subprocess
import sys

from support.agents import is_well_formed
from support.fake import Say, call
from support.user import CHECKOUT

POINTS = 200
VERSIONS = {
    "a.txt": ["one " * 3000, "two " * 3000, "three\n"],
    "b.txt": ["keep\nold\n", "keep\nnew\n"],
    "new/c.txt": [None, "made\n"],
}
STEPS = [
    call("write_file", path="a.txt", content=VERSIONS["a.txt"][1]),
    Say(
        calls=(
            ("edit_file", {"path": "b.txt", "old_text": "old", "new_text": "new"}),
            ("write_file", {"path": "new/c.txt", "content": "made\n"}),
        )
    ),
    call("write_file", path="a.txt", content="three\n"),
    "Done.",
]


def scripted(chat):
    step = sum(message["role"] == "assistant" for message in chat.messages)
    return "Resumed." if chat.last.startswith("resume") else STEPS[step]


def test_after_a_kill_at_any_point_each_file_is_old_or_new_and_the_session_resumes(user):
    machine = user.model(default=scripted)
    for folder in ("importing", "counting", *range(POINTS)):
        for name in ("a.txt", "b.txt"):
            user.write(f"{folder}/{name}", VERSIONS[name][0])
    command = [sys.executable, CHECKOUT / "tests/support/killer.py", str(POINTS)]
    env = {**user.env, "PYTHONPATH": str(CHECKOUT)}
    done = subprocess.run(command, cwd=user.project, env=env, input="", capture_output=True, text=True, check=True)

    outcomes = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("outcome")]
    assert outcomes == [[str(signal.SIGKILL.value), "0"]] * POINTS and "cannot be resumed" not in done.stderr
    resumed = {chat.last: chat for chat in machine.chats}
    states = set()
    for run in range(POINTS):
        chat, paths = resumed[f"resume {run}"], {name: user.project / str(run) / name for name in VERSIONS}
        ages = [VERSIONS[name].index(path.read_text() if path.exists() else None) for name, path in paths.items()]
        recorded = sum(message["role"] == "tool" for message in chat.messages)
        assert is_well_formed(chat.messages) and recorded >= sum(ages), "a change was made that the session lacks"
        assert "the task" in chat.text or not recorded
        states.add(tuple(ages))
    assert len(states) == 5, "the kills did not fall in every stage of the task"
