"""Measure a triage model on held-out prompts that the classifier is unsure of: tiebreak.py HOST MODEL COUNT"""

import sys

from train import held_out, load, share

from hivemind.address import parse_address
from hivemind.backends.ollama import Ollama
from hivemind.cancel import Cancel
from hivemind.config import Machine
from hivemind.triage import choose, is_unsure
from hivemind.triage.classifier import key_of
from hivemind.triage.reading import request_in
from hivemind.triage.tiebreak import ask_model

host, model, count = sys.argv[1:]
backend = Ollama(Machine("triage", parse_address(host, None)))
unsure = [row for row in held_out(load()) if is_unsure(row["odds"])]
rows = sorted(unsure, key=lambda row: key_of(row["prompt"]))[: int(count)]
votes = [ask_model(backend, model, 2048, request_in(row["prompt"])[0], Cancel()) for row in rows]
voted = [(row["label"], row["odds"], vote) for row, vote in zip(rows, votes) if vote]
share("answered", [bool(vote) for vote in votes])
share("right, model alone", [max(vote, key=vote.__getitem__) == label for label, _, vote in voted])
for say in (0, 0.5, 1, 2, 4):
    share(f"right, with a say of {say}", [choose(odds, vote, say) == label for label, odds, vote in voted])
