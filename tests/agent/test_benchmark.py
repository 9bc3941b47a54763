import runpy
import subprocess
import sys

import pytest

from support.user import CHECKOUT

FOLDER = CHECKOUT / "benchmarks/tasks"
CASES = runpy.run_path(str(FOLDER / "cases.py"))


@pytest.mark.parametrize("task", CASES["load_tasks"](), ids=lambda task: task.name)
def test_each_task_fails_as_given_and_passes_with_its_solution(task, tmp_path):
    CASES["lay_out"](task.given, tmp_path)
    assert not task.passes(tmp_path)
    CASES["lay_out"](task.solved, tmp_path)
    assert task.passes(tmp_path)


def test_the_runner_compares_hmc_with_and_without_repairs_and_any_other_command(user):
    written = '{"name": "edit_file", "arguments": {"path": "settings.py", "old_text": "30", "new_text": "90"}}'
    user.model(default=lambda chat: "Done." if chat.messages[-1]["role"] == "tool" else written)
    command = [sys.executable, FOLDER / "run.py", "change-constant", "--agent", "sed=sed -i.old s/30/90/ {files}"]
    table = subprocess.run(command, env=user.env, capture_output=True, text=True, check=True).stdout.splitlines()
    assert table[0].split() == ["hmc", "no-repairs", "sed"]
    assert " ".join(table[2].split()) == "solved 1 of 1 0 of 1 1 of 1"
