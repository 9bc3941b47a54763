"""Asking the fleet from inside a test, as a fresh `hm` run would."""

from hivemind.config import load_config
from hivemind.events import Done, Notice, Retracted, Routed, Text
from hivemind.fleet import Fleet
from hivemind.request import Request

WORDS = " ".join(f"w{number}" for number in range(40))
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}


def request(prompt="hello", **fields):
    return Request([{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt, **fields)


def routes(**chains):
    """routes(quick=[(0, SMALL), ...]) is that section of a config."""
    return {route: [{"machine": f"box{i}", "model": m.name} for i, m in chain] for route, chain in chains.items()}


class Answer:
    def __init__(self, prompt="hello", **fields):
        self.events = list(Fleet(load_config()).chat(request(prompt, **fields)))
        (self.done,) = self.of(Done)
        self.text = "".join(event.text for event in self.of(Text))
        self.machine, self.model = self.done.routed.machine, self.done.routed.model
        self.notices = " ".join(event.text for event in self.of(Notice))
        self.asked = [event.machine for event in self.of(Routed)]
        self.was_retracted = bool(self.of(Retracted))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
