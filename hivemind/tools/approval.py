"""What a tool says before it acts, and the answer that it gets."""

from __future__ import annotations

from typing import Callable, Literal, NamedTuple


class Proposal(NamedTuple):
    """Nothing has happened yet. The texts are raw: whoever shows them makes control characters visible."""

    tool: str
    kind: Literal["write", "command", "external", "read"]  # a read is proposed only for a secret
    subject: str  # the path of the real file, the whole command, or an external tool's arguments as JSON
    diff: str = ""  # of a write, in unified form
    secret: bool = False  # only a person may approve it: no standing permission counts


class Approval(NamedTuple):
    granted: bool
    how: str  # for the record of actions, such as "asked", "always" or "trust"
    reason: str = ""  # a sentence for the model, with a refusal


Approver = Callable[[Proposal], Approval]


def unattended(how: str) -> Approver:
    """An approver for where nobody can be asked: yes to everything but secrets."""

    def approve(proposal: Proposal) -> Approval:
        if proposal.secret:
            return Approval(False, how, f"{proposal.subject} may hold secrets, and nobody can be asked about it here.")
        return Approval(True, how)

    return approve
