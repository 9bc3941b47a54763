"""Arguments, approval and the record of actions."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hivemind.request import compact
from hivemind.storage import project_home
from hivemind.tools.approval import Approval
from support.tools import Tools


def test_the_schemas_are_short(tools):
    assert len(tools.toolbox.schemas) == 6
    assert len(compact(tools.toolbox.schemas)) <= 1400


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("brew_tea", {}, "read_file, write_file"),
        ("write_file", {"path": "a"}, '"content" is missing'),
        ("write_file", {"path": "a", "content": None}, '"content" is missing'),
        ("write_file", {"path": "a", "content": "x", "append": True}, 'no argument "append"'),
        ("write_file", {"path": "a", "content": {"k": 1}}, '"content" must be a string'),
        ("read_file", {"path": "a", "offset": True}, "read_file(path, offset?, limit?)"),
        ("edit_file", {"path": "a", "new_text": "x"}, "use write_file"),
    ],
)
def test_a_wrong_call_is_told_how_to_be_right(user, tools, tool, arguments, advice):
    path = user.write("a", "kept")
    assert advice in tools.refused(tool, **arguments)
    assert path.read_text() == "kept"


def test_a_refusal_changes_nothing_and_carries_the_users_words(user, tools):
    tools.approve = lambda _: Approval(False, "asked", "Call it b.txt.")
    assert "Call it b.txt." in tools.refused("write_file", path="deep/a.txt", content="x")
    tools.refused("run_command", command="touch ran")
    assert list(user.project.iterdir()) == []


def test_a_proposal_names_the_real_file_and_shows_the_diff(user, tools):
    user.write("real.txt", "one\ntwo\n")
    (user.project / "alias.txt").symlink_to("real.txt")
    tools.ok("edit_file", path="alias.txt", old_text="two", new_text="2")
    (proposal,) = tools.proposals
    assert (proposal.kind, proposal.subject, proposal.secret) == ("write", "real.txt", False)
    assert proposal.diff == "--- a/real.txt\n+++ b/real.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"


@pytest.mark.parametrize("before", [None, "first"])
def test_a_file_that_changes_before_the_yes_is_not_written(user, tools, before):
    if before:
        user.write("a.txt", before)
    tools.approve = lambda _: user.write("a.txt", "mine") and Approval(True, "asked")
    assert "changed by someone else" in tools.refused("write_file", path="a.txt", content="theirs")
    assert (user.project / "a.txt").read_text() == "mine"


def test_a_link_that_appears_before_the_yes_is_not_followed(user, tools):
    tools.approve = lambda _: (user.project / "out").symlink_to(user.home) or Approval(True, "asked")
    tools.refused("write_file", path="out/a.txt", content="x")
    assert not (user.home / "a.txt").exists()


def test_edits_to_one_file_from_many_threads_all_land(user, tools):
    path = user.write("a.txt", "".join(f"<{n}>\n" for n in range(8)))
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda n: list(tools.start("edit_file", path="a.txt", old_text=f"<{n}>", new_text="x")), range(8))
        )
    assert path.read_text() == "x\n" * 8


def test_each_decision_is_recorded_outside_the_project(user, tools):
    tools.ok("write_file", path="a.txt", content="x")
    tools.ok("read_file", path="a.txt")
    tools.approve = lambda _: Approval(False, "asked")
    tools.refused("run_command", command="echo one\necho two")
    record = project_home(user.project) / "actions.jsonl"
    entries = [json.loads(line) for line in record.read_text().splitlines()]
    assert [(entry["subject"], entry["granted"], entry["how"]) for entry in entries] == [
        ("a.txt", True, "test"),
        ("echo one\necho two", False, "asked"),
    ]
    assert record.stat().st_mode & 0o077 == 0


def test_what_cannot_be_recorded_is_not_done(user):
    (user.home / ".hivemind").write_text("a file in the folder's place")
    assert ".hivemind" in Tools(user.project).refused("write_file", path="a.txt", content="x")
    assert not (user.project / "a.txt").exists()
