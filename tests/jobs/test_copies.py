"""The copy that an attempt works in, and what comes back from it."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hivemind.config import Commands
from hivemind.errors import HivemindError, UsageError
from hivemind.jobs import copies
from hivemind.jobs.changes import Change, apply, patch, touching_the_check
from hivemind.jobs.copies import Copy, Snapshot
from hivemind.tools.toolbox import Toolbox

FINDER = """
import sys
from importlib.util import spec_from_file_location

class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return spec_from_file_location(name, {path!r}) if name == "shop" else None

sys.meta_path.append(Finder)
"""


def copy_of(user):
    folder = user.folder / "work"
    return Copy(Snapshot(user.project, folder), folder / "one")


def output(command, copy):
    return subprocess.check_output(
        command, shell=True, cwd=copy.root, env={**os.environ, **copy.environment}, text=True
    )


def test_a_copy_has_the_work_in_progress_and_a_repository_of_its_own(user):
    user.git("init", "-q")
    user.write("old.txt", "committed")
    user.git("add", ".")
    user.git("commit", "-qm", "first")
    user.write("old.txt", "edited")
    user.write("deep/new.txt", "untracked")
    before = user.git("status", "--porcelain"), user.git("log", "--all")
    copy = copy_of(user)
    assert output("cat old.txt deep/new.txt; git status --porcelain", copy) == f"editeduntracked{before[0]}"
    output("git add . && git -c user.name=A -c user.email=a@example.invalid commit -qm second", copy)
    assert (user.git("status", "--porcelain"), user.git("log", "--all")) == before
    assert copy.changes() == []


def test_what_git_ignores_is_usable_and_is_no_change(user):
    user.write(".gitignore", "node_modules/\nbuild/\n.env\n*.gen\n")
    for name in ("node_modules/left/index.js", "packages/mine/index.js", "build/a.o", ".env", "version.gen"):
        user.write(name, name)
    (user.project / "node_modules/@us").mkdir()
    (user.project / "node_modules/@us/mine").symlink_to("../../packages/mine")
    copy = copy_of(user)
    assert (copy.root / "node_modules/left/index.js").resolve() == user.project / "node_modules/left/index.js"
    assert (copy.root / "node_modules/@us/mine").resolve() == copy.root / "packages/mine"
    assert output("cat .env version.gen; echo x | tee build/a.o version.gen node_modules/new", copy).startswith(".envv")
    assert (user.project / "build/a.o").read_text() == "build/a.o"
    assert not (user.project / "node_modules/new").exists()
    assert copy.changes() == []


@pytest.mark.parametrize("style", ["path", "finder"])
def test_an_editable_install_imports_the_copy(user, style):
    module = user.write("src/shop/__init__.py", "")
    user.write("src/shop/price.py", "VALUE = 'project'")
    venv.create(user.project / ".venv", symlinks=True)
    packages = user.project / ".venv/lib/python{}.{}/site-packages".format(*sys.version_info)
    (packages / "finder.py").write_text(FINDER.format(path=str(module)))
    (packages / "shop.pth").write_text(f"{user.project / 'src'}\n" if style == "path" else "import finder\n")
    copy = copy_of(user)
    (copy.root / "src/shop/price.py").write_text("VALUE = 'copy'")
    for python in (".venv/bin/python", user.project / ".venv/bin/python"):
        assert output(f"{python} -c 'import shop.price; print(shop.price.VALUE)'", copy) == "copy\n"


def test_the_projects_path_in_a_command_means_the_copy(user):
    copy = copy_of(user)
    assert copy.localised(f"ls {user.project}/a {user.project}2") == f"ls {copy.root}/a {user.project}2"


def test_changes_are_applied_as_one_step_and_what_the_check_wrote_is_left_out(user):
    for name in ("edited", "deleted", "formatted"):
        user.write(name, "old")
    copy, toolbox = copy_of(user), Toolbox(user.project, Commands())
    output("printf new > edited; rm deleted; mkdir bin; printf run > bin/go; chmod +x bin/go", copy)
    changes = copy.changes()
    output("echo x | tee formatted edited report.xml", copy)
    copy.restore(changes)
    assert copy.changes() == changes
    apply(changes, toolbox)
    assert sorted(os.listdir(user.project)) == ["bin", "edited", "formatted"]
    assert os.access(user.project / "bin/go", os.X_OK)
    toolbox.history.undo()
    assert {path.name: path.read_text() for path in user.project.iterdir()} == dict.fromkeys(
        ("edited", "deleted", "formatted"), "old"
    )


def test_undo_takes_back_an_executable_bit(user):
    same, edited = user.write("same", "old"), user.write("edited", "old")
    same.chmod(0o640)
    edited.chmod(0o751)
    changes = [Change("same", b"old", b"old", False, True), Change("edited", b"old", b"new", True, False)]
    apply(changes, Toolbox(user.project, Commands()))
    assert [path.stat().st_mode & 0o777 for path in (same, edited)] == [0o750, 0o640]
    assert Toolbox(user.project, Commands()).history.undo() == (["edited", "same"], [])
    assert [path.stat().st_mode & 0o777 for path in (same, edited)] == [0o640, 0o751]


def test_a_checks_modes_and_huge_products_are_no_part_of_the_change(user):
    user.write("plain.sh", "x")
    user.write("tool.sh", "x").chmod(0o755)
    copy = copy_of(user)
    output("chmod +x plain.sh; rm tool.sh; dd if=/dev/null of=program bs=1000000 seek=60 2>&1", copy)
    copy.restore([])
    assert copy.changes() == []


def test_one_unreadable_file_does_not_cost_the_copy_its_neighbours(user, monkeypatch):
    def copy2(source, target):
        if not refused:
            refused.append(source.name)
            raise PermissionError
        target.touch()

    refused = []
    monkeypatch.setattr(copies.shutil, "copy2", copy2)
    for name in "abc":
        user.write(name, "")
    assert sorted(os.listdir(copy_of(user).root) + refused) == ["a", "b", "c"]


def test_nothing_is_applied_over_what_the_user_has_changed_meanwhile(user):
    first, second = user.write("a", "old"), user.write("b", "mine")
    with pytest.raises(HivemindError, match="b was changed meanwhile"):
        apply([Change("a", b"old", b"new"), Change("b", b"old", b"new")], Toolbox(user.project, Commands()))
    assert (first.read_text(), second.read_text()) == ("old", "mine")


def test_too_large_a_project_is_refused(user, monkeypatch):
    monkeypatch.setattr(copies, "MAX_BYTES", 10)
    user.write("big", "x" * 11)
    with pytest.raises(UsageError, match="too large"):
        copy_of(user)


CONTENT = st.none() | st.lists(st.sampled_from([b"a\n", b"b\r\n", b"c", b"\xe9", b"\n", b"\0"])).map(b"".join)


@settings(max_examples=40)
@given(st.sampled_from(["a.txt", "two words", 'é"\t']), CONTENT, CONTENT)
def test_git_applies_a_patch_to_the_byte(name, before, after):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        if before is not None:
            path.write_bytes(before)
        if before != after:
            environment = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(Path(folder).parent)}
            data = patch([Change(name, before, after)])
            subprocess.run(["git", "apply", "--whitespace=nowarn"], input=data, cwd=folder, env=environment, check=True)
        assert (path.read_bytes() if path.exists() else None) == after


def test_changes_to_what_judges_the_work_are_told_from_the_rest():
    judges = ["tests/a.py", "a_test.go", "b.spec.ts", "conftest.py", "src/CartTest.java", "ci/check.sh"]
    others = ["contest.py", "latest/a.py", "inspect.js", "pyproject.toml"]
    changes = [Change(name, b"a", b"b") for name in judges + others]
    assert touching_the_check(changes, "sh ./ci/check.sh") == judges
