"""Running a fleet: `hm --add`, `--pull` and `--wake`. Each returns the exit status."""

from hivemind.cli.admin_add import add_machine
from hivemind.cli.admin_pull import pull_missing
from hivemind.cli.admin_wake import wake

__all__ = ["add_machine", "pull_missing", "wake"]
