"""An agent inside the test's own process, and replies fed straight to the call reader."""

from hivemind.agent.calls import recover_calls
from hivemind.agent.loop import Agent
from hivemind.agent.session import Session
from hivemind.agent.store import Store
from hivemind.config import load_config
from hivemind.events import Done, Notice, Reply, Routed, Text
from hivemind.fleet import Fleet
from hivemind.request import calls_in
from hivemind.tools.approval import unattended
from hivemind.tools.table import TOOLS
from hivemind.tools.toolbox import Toolbox

SCHEMAS = [tool.schema for tool in TOOLS.values()]
TRUSTING = unattended("trust")


def make_agent(user, approve=TRUSTING, session=None, triage=False, **settings):
    config = load_config(str(user.config_path))
    toolbox = Toolbox(user.project, config.commands, sandbox=False)
    return Agent(Fleet(config), toolbox, session or Session(Store(user.project)), approve, triage=triage, **settings)


def texts(events, kind=Text):
    return "".join(event.text for event in events if isinstance(event, kind))


def notices(events):
    return texts(events, Notice)


def is_well_formed(messages):
    """Each call is followed by its result, and no result stands alone."""
    awaited = 0
    for message in messages:
        if (message["role"] == "tool") != (awaited > 0):
            return False
        awaited = awaited - 1 if awaited else len(calls_in(message))
    return not awaited


def streamed(text, size=None, tools=SCHEMAS, **reply):
    """The events that `recover_calls` makes of a reply that comes `size` characters at a time."""
    size = size or len(text) or 1
    pieces = [Text(text[start : start + size]) for start in range(0, len(text), size)]
    done = Done(Reply(text, **reply), Routed("quick", "box", "model"), 0)
    return list(recover_calls((event for event in (*pieces, done)), tools))


def understood(text, size=None, **settings):
    return streamed(text, size, **settings)[-1].reply
