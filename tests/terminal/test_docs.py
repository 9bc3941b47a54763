from hivemind.cli.chat.workbench import Workbench
from hivemind.cli.hmc import parser
from support.user import CHECKOUT


def test_the_manual_names_every_option_and_command():
    manual = "".join(page.read_text(encoding="utf-8") for page in (CHECKOUT / "docs").glob("*.md"))
    options = [action.option_strings[-1] for action in parser()._actions]
    assert [name for name in (*options, *Workbench.commands) if f"`{name}" not in manual] == []
