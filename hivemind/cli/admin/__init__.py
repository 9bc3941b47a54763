"""Running a fleet: `hm --add`, `--pull` and `--wake`. Each returns the exit status."""

from hivemind.cli.admin.add import add_machine
from hivemind.cli.admin.pull import pull_missing
from hivemind.cli.admin.wake import wake_machines

__all__ = ["add_machine", "pull_missing", "wake_machines"]
