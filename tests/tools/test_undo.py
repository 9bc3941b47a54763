"""Taking changes back."""

import pytest

from hivemind.errors import HivemindError
from hivemind.storage import project_home
from hivemind.tools import history
from support.tools import Tools


def prompt(user, **files):
    """A new run, whose one prompt writes these files."""
    tools = Tools(user.project)
    for name, content in files.items():
        tools.ok("write_file", path=name, content=content)
    return tools


def undo(user):
    return Tools(user.project).history.undo()


def test_undo_goes_back_a_prompt_at_a_time_across_restarts(user):
    path = user.write("a", b"caf\xe9\r\n")
    tools = prompt(user, a="two")
    tools.history.begin_prompt()
    for content in ("three", "four"):
        tools.ok("write_file", path="a", content=content)
    tools.ok("write_file", path="x/y/b", content="new")
    assert undo(user) == (["a", "x/y/b"], [])
    assert path.read_text() == "two" and not (user.project / "x").exists()
    assert "commands" in undo(user).text and path.read_bytes() == b"caf\xe9\r\n"
    with pytest.raises(HivemindError, match="nothing to undo"):
        undo(user)


def test_the_users_later_work_is_spared_and_blocks_nothing(user):
    prompt(user, early="1")
    prompt(user, a="1", b="1")
    path = user.write("a", "mine")
    assert undo(user) == (["b"], ["a"])
    assert undo(user) == (["early"], []) and path.read_text() == "mine"
    path.write_text("1")
    assert undo(user) == (["a"], [])


def test_the_users_work_between_two_edits_is_spared(user):
    user.write("a", "first")
    tools = prompt(user, a="second")
    path = user.write("a", "mine")
    tools.ok("write_file", path="a", content="third")
    tools.history.undo()
    assert path.read_text() == "mine"


def test_undo_writes_through_no_new_link(user):
    user.write("d/a", "old")
    prompt(user, **{"d/a": "new"})
    (user.project / "d").rename(user.home / "d")
    (user.project / "d").symlink_to(user.home / "d")
    assert undo(user).refused == ["d/a"] and (user.home / "d/a").read_text() == "new"


def test_a_deleted_file_comes_back_with_its_mode(user, tools):
    path = user.write("run.sh", "old")
    path.chmod(0o751)
    tools.history.change(path, b"old", None)
    assert not path.exists()
    undo(user)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("old", 0o751)


@pytest.mark.parametrize("writes", range(6))
def test_a_full_disk_at_any_write_leaves_a_whole_file_that_can_be_undone(user, tools, monkeypatch, writes):
    def fsync(_, left=iter(range(writes))):  # noqa: B008
        if next(left, None) is None:
            raise OSError(28, "No space left on device")

    path = user.write("a", "one")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync)
        landed = [text for text in ("two", "three") if tools.call("write_file", path="a", content=text).ok]
    assert path.read_text() == ["one", *landed][-1] and list(user.project.iterdir()) == [path]
    if landed:
        undo(user)
    assert path.read_text() == "one"


def test_a_write_that_failed_does_not_spoil_the_undo_of_earlier_ones(user, tools, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    path = user.write("a", "one")
    tools.ok("write_file", path="a", content="two")
    with monkeypatch.context() as patch:
        patch.setattr(history, "_put", fail)
        tools.refused("write_file", path="a", content="lost")
    tools.ok("write_file", path="a", content="three")
    assert undo(user) == (["a"], []) and path.read_text() == "one"


def test_the_oldest_prompts_make_room(user, monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 35_000)
    for digit in "0123456789":
        prompt(user, a=digit * 10_000)
    saved = list((project_home(user.project) / "undo").glob("*/*"))
    assert sum(path.stat().st_size for path in saved) <= 35_000
    assert all(path.stat().st_mode & 0o077 == 0 for path in saved)
    undo(user)
    assert (user.project / "a").read_text() == "8" * 10_000


def test_projects_that_are_gone_make_room_too(user, monkeypatch):
    monkeypatch.setattr(history, "MAX_PROMPTS", 1)
    roots = [user.write(f"{number}/a", "old").parent for number in range(7)]
    for root in roots:
        Tools(root).ok("write_file", path="a", content="new")
    assert [any(project_home(root).glob("undo/*")) for root in roots] == [False] * 2 + [True] * 5


def test_the_diff_covers_this_run_or_else_the_latest_prompt(user):
    prompt(user, earlier="x\n")
    user.write("a", "one\n")
    tools = prompt(user, a="two\n")
    tools.history.begin_prompt()
    tools.ok("write_file", path="a", content="three\n")
    assert tools.history.diff() == "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+three\n"
    assert "-two\n+three" in Tools(user.project).history.diff()
