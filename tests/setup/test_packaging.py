"""Hivemind as pip installs it, run from a folder outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from support.user import CHECKOUT

pytest.importorskip("hatchling", reason="tests/run installs it")


def output(*command, **settings):
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **settings)
    assert run.returncode == 0, run.stderr
    return run.stdout


def wheel(user):
    output(sys.executable, "-m", "hatchling", "build", "--target=wheel", cwd=user.project, env=user.env)
    (path,) = user.project.glob("dist/*.whl")
    packaged = {name for name in zipfile.ZipFile(path).namelist() if ".dist-info/" not in name}
    assert packaged == set(user.git("ls-files", "hivemind").split())
    return path


def repository(user):
    return f"git+{user.project.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_the_installed_commands_answer(user, source):
    shutil.copytree(CHECKOUT / "hivemind", user.project / "hivemind", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, user.project)
    for arguments in (["init"], ["add", "."], ["commit", "--message=All"]):
        user.git(*arguments)

    # pip and the build tool are borrowed from the tests' own environment, so that nothing is fetched.
    prefix = user.folder / "environment"
    venv.create(prefix, symlinks=True)
    install = ["pip", "--isolated", "install", "--no-index", "--no-build-isolation", "--no-compile", source(user)]
    output(prefix / "bin/python", "-m", *install, env=dict(user.env, PYTHONPATH=sysconfig.get_path("purelib")))
    shutil.rmtree(user.project)

    user.model(default="Installed.")
    for command in (["hm"], ["hmc", "--one-shot"]):
        answer = output(prefix / "bin" / command[0], *command[1:], "Say hello", cwd=user.home, env=user.env)
        assert answer.strip() == "Installed."
