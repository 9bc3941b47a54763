"""What the file tools may touch."""

import os

import pytest

from hivemind.tools.approval import Approval
from hivemind.tools.table import ToolError

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "notarealkey" * 4 + "\n"


@pytest.fixture
def diary(user):
    """A file in a folder beside the project, whose name starts like the project's."""
    folder = user.folder / "project2"
    folder.mkdir()
    (user.project / "door").symlink_to(folder)
    (user.home / "door").symlink_to(folder)
    (user.project / "window.txt").symlink_to(folder / "diary.txt")
    (folder / "diary.txt").write_text("dear diary")
    return folder / "diary.txt"


@pytest.mark.parametrize(
    "path", ["../project2/diary.txt", "{}", "door/diary.txt", "window.txt", "~/door/diary.txt", "none/../window.txt"]
)
def test_no_tool_reaches_outside(tools, diary, path):
    path = path.format(diary)
    assert "outside the project" in tools.refused("read_file", path=path)
    tools.refused("search_files", pattern="dear", path=path)
    tools.refused("list_files", pattern=path)
    tools.refused("write_file", path=path, content="x")
    tools.refused("edit_file", path=path, old_text="dear", new_text="x")
    with pytest.raises(ToolError):
        tools.toolbox.workspace.read_text(path)
    assert diary.read_text() == "dear diary"


def test_walks_follow_no_link_out(user, tools, diary):
    user.write("own.txt", "dear me")
    assert tools.listed() == tools.toolbox.workspace.files(seconds=60) == ["own.txt"]
    assert tools.ok("search_files", pattern="dear") == "own.txt:1:dear me"
    for pattern in ("door/*", "*/*.txt", "../*/*", "*/../../*/*", "{..,x}/**", "/**", "~/**"):
        assert "diary" not in tools.call("list_files", pattern=pattern).text


def test_a_loop_of_links_hides_no_way_out(user, tools, diary):
    (user.project / "loop").symlink_to("loop")
    tools.refused("read_file", path="loop")
    tools.refused("read_file", path="loop/../window.txt")


def test_a_dangling_link_creates_nothing_outside(user, tools):
    (user.project / "new.txt").symlink_to(user.home / "new.txt")
    tools.refused("write_file", path="new.txt", content="x")
    assert not (user.home / "new.txt").exists()


def test_an_absolute_path_inside_is_fine(user, tools):
    assert tools.ok("read_file", path=str(user.write("a.txt", "hi"))) == "1|hi"
    assert tools.listed(f"{user.project}/*.txt") == ["a.txt"]


@pytest.mark.parametrize("path", ["", "a\0b", "\ud800", "x" * 5000, "a.txt/b", "pipe", "folder"], ids=ascii)
def test_a_path_that_is_no_file_is_an_error(user, tools, path):
    user.write("a.txt", "")
    user.write("folder/b", "")
    os.mkfifo(user.project / "pipe")
    tools.refused("read_file", path=path).encode()
    tools.refused("write_file", path=path, content="x")


@pytest.mark.parametrize(
    "path",
    [
        ".git/config",
        ".Git/x",
        "lib/.git/x",
        ".git",
        ".git./x",
        "GIT~1/x",
        ".g\u200cit/x",
        "way/x",
        ".HIVEMIND/x",
        "state/x",
    ],
)
def test_git_and_hivemind_folders_are_never_written(user, tools, path):
    (user.project / "way").symlink_to(".git")
    (user.project / ".hivemind").symlink_to("state")
    assert "protected" in tools.refused("write_file", path=path, content="x")


def test_nor_is_a_git_folder_under_another_name(user, tools):
    user.git("init", "-q", "--separate-git-dir", "store")
    assert "protected" in tools.refused("write_file", path="store/hooks/pre-commit", content="x")


def test_names_that_only_start_like_them_are_ordinary(tools):
    for path in (".gitignore", ".github/ci.yml", "x.git/a"):
        tools.ok("write_file", path=path, content="x")


def test_the_users_skills_can_be_read_and_nothing_more(user, tools):
    skill = user.home / ".hivemind/skills/tea/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("Boil water.")
    (user.home / ".hivemind/other.txt").write_text("x")
    assert "Boil water." in tools.ok("read_file", path="~/.hivemind/skills/tea/SKILL.md")
    tools.refused("write_file", path=str(skill), content="x")
    tools.refused("read_file", path="~/.hivemind/skills/../other.txt")


@pytest.mark.parametrize("name", [".env", "api/.ENV.local", "prod.env", "id_ed25519", "tls/site.pem", ".aws/config"])
def test_a_secret_needs_a_person(user, tools, name):
    path = user.write(name, "PASSWORD=swordfish\n")
    (user.project / "innocent.txt").symlink_to(path)
    told = [
        tools.ok("search_files", pattern="PASSWORD"),
        tools.refused("search_files", pattern="PASSWORD", path=name),
        tools.refused("read_file", path=name),
        tools.refused("read_file", path="innocent.txt"),
        tools.refused("edit_file", path=name, old_text="PASSWORD=sword fish", new_text="x"),
        tools.refused("write_file", path=name, content="x"),
    ]
    assert "swordfish" not in "".join(told) and tools.toolbox.workspace.files(seconds=60) == []
    assert all(proposal.secret for proposal in tools.proposals)
    tools.approve = lambda _: Approval(True, "asked")
    assert "swordfish" in tools.ok("read_file", path=name)


def test_a_refused_edit_does_not_tell_whether_its_guess_was_right(user, tools):
    user.write(".env", "PIN=4\n")
    answers = {tools.refused("edit_file", path=".env", old_text=f"PIN={n}", new_text="PIN=4") for n in (3, 4)}
    assert len(answers) == 1


def test_a_private_key_is_a_secret_under_any_name(user, tools):
    user.write("deploy", KEY)
    tools.refused("read_file", path="deploy")
    assert tools.ok("search_files", pattern="notareal") == "No line matches."
    with pytest.raises(ToolError, match="secrets"):
        tools.toolbox.workspace.read_text("deploy")


@pytest.mark.parametrize("name", [".env.example", ".env.local.sample", "id_rsa.pub", "environment.py", "secrets.py"])
def test_examples_and_code_are_ordinary(user, tools, name):
    user.write(name, 'HEADER = "-----BEGIN RSA PRIVATE KEY-----"\n')
    assert "HEADER" in tools.ok("read_file", path=name)
    assert name in tools.ok("search_files", pattern="HEADER")
