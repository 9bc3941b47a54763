"""install.py, run as a user runs it."""

import os
import shutil
import subprocess
import sys

import pytest

from hivemind.system import launchers_posix
from support.user import CHECKOUT

LAUNCHERS = (CHECKOUT / "hm", CHECKOUT / "hmc")


@pytest.fixture(autouse=True)
def bash_user(user, monkeypatch):
    user.env["SHELL"] = "/bin/bash"
    monkeypatch.setenv("SHELL", "/bin/bash")
    for name in ("ZDOTDIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)


def execute(user, *command):
    settings = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "start_new_session": True}
    return subprocess.run(command, cwd=user.project, env=user.env, **settings)


def install(user, *flags):
    run = execute(user, sys.executable, CHECKOUT / "install.py", *flags)
    assert "Traceback" not in run.stderr
    return run


def add():
    return list(launchers_posix.add(LAUNCHERS))


def remove():
    return list(launchers_posix.remove(LAUNCHERS))


def everything_in(folder):
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes())
        for path in folder.rglob("*")
    }


def test_a_new_terminal_finds_the_commands_until_they_are_removed(user):
    def in_a_new_terminal(command):
        return execute(user, "bash", "-c", f". ~/.bashrc; {command}")

    assert install(user, "--check").returncode == 1
    assert everything_in(user.home) == {}
    assert ".bashrc" in install(user).stdout
    assert in_a_new_terminal("hm --version").stdout.startswith("hm ")
    assert in_a_new_terminal(f"python3 '{CHECKOUT}/install.py' --check").returncode == 0
    assert install(user, "--remove").returncode == 0
    assert everything_in(user.home) == {}


def test_a_second_run_changes_nothing(user):
    add()
    before = everything_in(user.home)
    assert add() == []
    assert everything_in(user.home) == before


@pytest.mark.parametrize("content", [b"", b"\n", b"set -o vi", b"set -o vi\n\n", b"# caf\xe9\r\nset -o vi\r\n"])
def test_removal_gives_back_the_very_same_start_up_file(user, content):
    real = user.home / "dotfiles-bashrc"
    real.write_bytes(content)
    real.chmod(0o640)
    (user.home / ".bashrc").symlink_to(real)
    before = everything_in(user.home)
    add()
    assert real.read_bytes().startswith(content + b"\n# >>> hivemind")
    remove()
    assert everything_in(user.home) == before


@pytest.mark.parametrize("first", ["a=1", "a=1\n"])
def test_lines_added_later_survive_removal(user, first):
    path = user.home / ".bashrc"
    path.write_text(first)
    add()
    path.write_text(path.read_text() + "b=2\n")
    remove()
    assert path.read_text() == "a=1\nb=2\n"


def test_a_block_that_was_edited_is_left(user):
    add()
    path = user.home / ".bashrc"
    edited = path.read_text().replace("# <<<", "mine=1\n# <<<")
    path.write_text(edited)
    assert "edited" in remove()[-1]
    assert path.read_text() == edited


def test_no_start_up_file_is_touched_when_the_folder_is_on_path(user):
    user.env["PATH"] += f":{user.home}/.local/bin/"
    assert "are ready" in install(user).stdout
    assert [path.name for path in user.home.iterdir()] == [".local"]


@pytest.mark.parametrize("make", [lambda path: path.write_text("theirs"), lambda path: path.symlink_to("/gone/hmc")])
def test_a_command_of_someone_elses_is_neither_replaced_nor_removed(user, make):
    (user.home / ".local/bin").mkdir(parents=True)
    make(user.home / ".local/bin/hmc")
    before = everything_in(user.home)
    run = install(user)
    assert run.returncode == 1 and "hmc is there already" in run.stderr
    assert remove() == []
    assert everything_in(user.home) == before


def test_removal_from_one_checkout_leaves_another_installed(user):
    other = [user.project / name for name in ("hm", "hmc", "install.py")]
    for path in other:
        shutil.copy(CHECKOUT / path.name, path)
    list(launchers_posix.add(other[:2]))
    before = everything_in(user.home)
    assert remove() == []
    assert everything_in(user.home) == before


def test_check_fails_when_another_program_comes_first(user):
    user.env["PATH"] += f":{user.home}/.local/bin"
    shutil.copy(CHECKOUT / "hm", user.bin)
    assert "hm is another program" in install(user).stdout
    run = install(user, "--check")
    assert run.returncode == 1 and f"{user.bin}/hm, which is not" in run.stdout


@pytest.mark.parametrize(
    ("shell", "platform", "existing", "expected"),
    [
        ("zsh", "darwin", [], ".zshrc"),
        ("fish", "linux", [], ".config/fish/conf.d/hivemind.fish"),
        ("bash", "darwin", [], ".bash_profile"),
        ("bash", "darwin", [".profile", ".bashrc"], ".profile"),
    ],
)
def test_the_block_goes_where_the_shell_reads_it(user, monkeypatch, shell, platform, existing, expected):
    monkeypatch.setenv("SHELL", f"/usr/bin/{shell}")
    monkeypatch.setattr(sys, "platform", platform)
    for name in existing:
        (user.home / name).touch()
    assert add()[-1].endswith(f"{user.home / expected}.")
    monkeypatch.setenv("SHELL", "/bin/tcsh")
    remove()
    assert {path.name: path.read_text() for path in user.home.rglob("*") if path.is_file()} == dict.fromkeys(
        existing, ""
    )


def test_another_shell_is_told_the_line(user, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/ksh")
    assert 'export PATH="$HOME/.local/bin:$PATH"' in add()[-1]
    assert [path.name for path in user.home.iterdir()] == [".local"]
