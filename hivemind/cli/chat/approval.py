"""Who says yes to a write or a command: the user, a standing permission, or nobody."""

from __future__ import annotations

import re
from unicodedata import category

from hivemind.cli.keyboard.prompt import Prompt
from hivemind.cli.output.highlight import diff_lines
from hivemind.cli.output.screen import paint, say, visible, write
from hivemind.cli.output.view import View
from hivemind.tools.approval import Approval, Proposal

_CHOICES = "[y]es / [n]o / [v]iew diff"
_PREVIEW_LINES = 60
_TRUSTED_PREVIEW_LINES = 20

_NOBODY = "Nobody can approve it here. Do not try again: say what you would have done."


class Gate:
    """An `Approver`. What it has been told lasts only as long as the process: no file carries trust."""

    def __init__(self, prompt: Prompt, view: View, trust: bool) -> None:
        self.trust = trust
        self.left_undone = ""  # set once a change is refused only because nobody could be asked
        self.always: set[tuple[str, str]] = set()
        self._prompt, self._view = prompt, view

    def __call__(self, proposal: Proposal) -> Approval:
        with self._view.paused():
            if not proposal.secret and (self.trust or _scope(proposal) in self.always):
                _show_diff(proposal.diff, _TRUSTED_PREVIEW_LINES, "/diff shows them")
                return Approval(True, "trust" if self.trust else "always")
            return self._ask(proposal) if self._prompt.is_attended else self._refuse(proposal)

    def _refuse(self, proposal: Proposal) -> Approval:
        cure = f"{proposal.subject} may hold secrets." if proposal.secret else "--trust approves writes and commands."
        say(f"Refused, as there is no terminal to ask on. {cure}", "yellow")
        if proposal.kind != "read":
            self.left_undone = f"The task is not done: it needed an approval. {cure}"
        return Approval(False, "no terminal", _NOBODY)

    def _ask(self, proposal: Proposal) -> Approval:
        choices = _CHOICES if proposal.secret else f"{_CHOICES} / [a]lways"
        _show(proposal, _PREVIEW_LINES)
        while True:
            say(_question(proposal), "bold yellow" if proposal.secret else "bold")
            answer = self._prompt.question(f"{choices}, or say what to do instead: ").strip()
            word = answer.lower().rstrip(".!")
            if word in ("y", "yes"):
                return Approval(True, "asked")
            if word in ("n", "no"):
                return Approval(False, "asked")
            if word in ("a", "always") and not proposal.secret:
                self.always.add(_scope(proposal))
                say(f"From now on in this session, {_ALWAYS[proposal.kind]} without asking.", "dim")
                return Approval(True, "always")
            if word in ("v", "view", "view diff"):
                _show(proposal, None)
            elif len(word) > 1 and word != "always":
                return Approval(False, "asked", f"The user said: {answer}")


_ALWAYS = {"write": "files are changed", "command": "this exact command runs", "external": "this tool runs"}


def _scope(proposal: Proposal) -> tuple[str, str]:
    """What "always" covers."""
    return proposal.kind, {"write": "", "external": proposal.tool}.get(proposal.kind, proposal.subject)


def _question(proposal: Proposal) -> str:
    """It comes last and gives the size, since the start of a long proposal may have scrolled away."""
    name = _unmistakable(proposal.subject).replace("\n", "\\n")
    warning = " It may hold secrets." * proposal.secret
    if proposal.kind == "read":
        return f"Let the model read {name}?{warning}"
    if proposal.kind == "write":
        # By the hunks' own counts, as a file's header looks like a changed line, and a changed line may look like one.
        hunks, unchanged = re.findall(r"\n@@ -\d+,(\d+) \+\d+,(\d+) @@", proposal.diff), proposal.diff.count("\n ")
        removed, added = (sum(int(hunk[side]) for hunk in hunks) - unchanged for side in (0, 1))
        return f"Write {name} (+{added} -{removed})?{warning}"
    lines, length = proposal.subject.count("\n") + 1, len(proposal.subject)
    size = f" ({length:,} characters in {lines:,} line{'s' * (lines > 1)})" if lines > 1 or length > 200 else ""
    return f"Run {'this command' if proposal.kind == 'command' else proposal.tool}{size}?{warning}"


def _show(proposal: Proposal, limit: int | None) -> None:
    if proposal.kind == "write":
        _show_diff(proposal.diff, limit, "v shows them")
    elif proposal.kind != "read":
        for number, line in enumerate(_unmistakable(proposal.subject).split("\n")):
            mark = "$" if proposal.kind == "command" and not number else "|"
            write(f"  {paint(mark, 'dim')} {paint(line, 'bold')}\n")


def _show_diff(diff: str, limit: int | None, hint: str) -> None:
    lines = diff_lines(_unmistakable(diff)) if diff else []
    write("".join(f"  {line}\n" for line in lines[:limit]))
    if limit and len(lines) > limit:
        say(f"  ... {len(lines) - limit:,} more lines: {hint}", "yellow")


def _unmistakable(text: str) -> str:
    """Characters without a shape are spelled out too: they make two different names look the same."""
    shapeless = (c for c in set(text) if not c.isascii() and category(c) in ("Cf", "Zs", "Cs"))
    return visible(text).translate({ord(c): ascii(c)[1:-1] for c in shapeless})
