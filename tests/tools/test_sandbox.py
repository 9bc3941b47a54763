"""Real commands under this system's sandbox. All that they aim at is in the test's own folder."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from hivemind.system import sandbox
from hivemind.tools import writable
from support.tools import Tools
from support.user import CHECKOUT

needs_sandbox = pytest.mark.skipif(sandbox.sandbox_name() is None, reason="this system has no sandbox")
COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.invalid commit -q --allow-empty -m work"
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
PATH = os.environ["PATH"]


@pytest.fixture(autouse=True)
def own_temp_folder(user, monkeypatch):
    """The system's holds the whole of the test's computer, which would leave nothing outside the sandbox."""
    (user.folder / "tmp").mkdir()
    monkeypatch.setattr(writable, "_TEMPORARY", ["$TMPDIR"])
    monkeypatch.setenv("TMPDIR", str(user.folder / "tmp"))
    monkeypatch.delenv("CARGO_HOME", raising=False)


@needs_sandbox
@pytest.mark.parametrize(
    "command",
    ["echo x >> ~/notes", "rm ~/notes", "mv ~/notes .", "mkdir ~/new", "ln -s ~/notes link && echo x > link"],
)
def test_a_write_outside_is_blocked_and_explained(user, command):
    (user.home / "notes").write_text("kept")
    tools = Tools(user.project, sandbox=True)
    assert "sandbox" in tools.refused("run_command", command=command)
    assert "commands.writable" in tools.notices
    assert (user.home / "notes").read_text() == "kept" and not (user.home / "new").exists()
    (user.home / "notes").write_text("Hivemind itself is not confined")


@needs_sandbox
def test_the_saved_bytes_for_undo_are_out_of_reach(user):
    tools = Tools(user.project, sandbox=True)
    tools.ok("write_file", path="a", content="x")
    tools.refused("run_command", command="tee ~/.hivemind/projects/*/undo/*/*")


@needs_sandbox
def test_the_config_or_the_flag_opens_a_folder(user):
    (user.home / "data").mkdir()
    Tools(user.project, sandbox=True, writable=["~/data"]).ok("run_command", command="touch ~/data/a")
    Tools(user.project, sandbox=False).ok("run_command", command="touch ~/b")


WORK = {
    "sh": "mkdir -p a/b && touch a/f ~/.cache/f && mv a/f a/b && ls ~ >/dev/null >/dev/stderr && rm $(mktemp)",
    "git": f"git init -q && touch a && {COMMIT}",
    "pytest": f"echo 'def test(tmp_path): (tmp_path / \"a\").touch()' > test_a.py && {sys.executable} -m pytest -q",
    "python3": "python3 -m venv --without-pip env && env/bin/python -c 'import multiprocessing as m; m.Lock()'",
    "npm": """echo '{"name": "a", "version": "1.0.0"}' > package.json && npm pack --offline --no-update-notifier""",
    "cargo": "cargo init -q --offline --vcs none --name a && cargo check -q --offline",
}


@needs_sandbox
@pytest.mark.parametrize("program", WORK)
def test_ordinary_work_runs_inside(user, monkeypatch, program):
    monkeypatch.setenv("PATH", f"{user.bin}:{PATH}")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    if program != "pytest" and not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    tools = Tools(user.project, sandbox=True)
    tools.ok("run_command", command=WORK[program])
    assert tools.notices == ""


@needs_sandbox
def test_a_commit_works_from_a_subfolder_and_from_a_worktree(user):
    user.git("init", "-q")
    user.write("sub/a", "")
    Tools(user.project / "sub", sandbox=True).ok("run_command", command=COMMIT)
    user.git("worktree", "add", "-q", "../tree")
    Tools(user.folder / "tree", sandbox=True).ok("run_command", command=COMMIT)


@pytest.mark.parametrize("target", ["", "worktrees/x", ".git/modules/x"])
def test_a_project_cannot_name_a_folder_to_be_opened(user, target):
    (user.home / target).mkdir(parents=True, exist_ok=True)
    user.write(".git", f"gitdir: {user.home / target}\n")
    assert not {user.home, user.home / target} & set(writable.writable_places(user.project, []))


@needs_sandbox
def test_connections_can_be_forbidden(user):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {server.getsockname()[1]}))'"
        Tools(user.project, sandbox=True).ok("run_command", command=command)
        assert "connections" in Tools(user.project, sandbox=True, network=False).refused("run_command", command=command)


def test_with_no_sandbox_a_ban_on_connections_stops_commands(user, monkeypatch):
    monkeypatch.setattr(sandbox, "sandbox_name", lambda: None)
    assert sandbox.describe_sandbox().startswith("No sandbox")
    Tools(user.project, sandbox=True).ok("run_command", command="true")
    assert "commands.network" in Tools(user.project, sandbox=True, network=False).refused("run_command", command="true")


def test_no_folders_name_becomes_part_of_the_macos_profile():
    command = sandbox.SandboxExec([Path('/a") (allow default')], network=True).start(["sh"], list)
    assert '/a"' not in command[2] and command[3:] == ["-D", 'P0=/a") (allow default', "sh"]


@needs_sandbox
@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests have run as an ordinary user")
def test_an_ordinary_user_is_confined_too():
    script = """if True:
        import concurrent.futures.thread, os, pathlib, shutil, sys
        from hivemind.config import Commands
        from hivemind.system.sandbox import sandbox_name
        from hivemind.tools import shell, writable
        sandbox_name()  # imported while the checkout and Python can still be read
        writable._TEMPORARY = ()
        os.setgid(65534), os.setuid(65534)
        for confined in (True, False):
            runner = shell.Shell(pathlib.Path(sys.argv[1]), Commands(), confined)
            print(runner.run(sys.argv[2]).status, runner.run("touch ../outside").status)"""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.mkdir(f"{home}/project")
        for folder in (home, f"{home}/project"):
            os.chown(folder, 65534, 65534)
        command = [sys.executable, "-c", script, f"{home}/project", WORK["git"]]
        output = subprocess.check_output(command, cwd=CHECKOUT, env={"HOME": home, "PATH": "/usr/bin:/bin"}, text=True)
    assert output == "0 1\n0 0\n"
