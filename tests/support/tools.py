"""The tools at work in a user's project, with an approver that notes what it is asked."""

from hivemind.config import Commands
from hivemind.events import Notice
from hivemind.request import ToolCall
from hivemind.tools.approval import unattended
from hivemind.tools.toolbox import MAX_CHARS, Toolbox


class Tools:
    def __init__(self, root, sandbox=False, extra=tuple, **commands):
        self.toolbox = Toolbox(root, Commands(**commands), sandbox, extra)
        self.history = self.toolbox.history
        self.approve, self.max_chars, self.cancel = unattended("test"), MAX_CHARS, None
        self.proposals, self.events = [], []

    @property
    def notices(self):
        return "\n".join(event.text for event in self.events if isinstance(event, Notice))

    def start(self, tool, /, **arguments):
        def approve(proposal):
            self.proposals.append(proposal)
            return self.approve(proposal)

        return self.toolbox.run(ToolCall(tool, arguments), approve, self.cancel, self.max_chars)

    def call(self, tool, /, **arguments):
        self.events = list(self.start(tool, **arguments))
        return self.events[-1]

    def ok(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result.ok, result.text
        return result.text

    def refused(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.ok, result.text
        return result.text

    def listed(self, pattern="**"):
        return self.ok("list_files", pattern=pattern).split("\n")


def is_running(pid):
    """A killed process that nobody has reaped yet is not."""
    import subprocess

    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")
