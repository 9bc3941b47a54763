"""Rebuild the triage weights from the labelled prompts, or cross-validate: train.py [--validate]"""

from __future__ import annotations

import argparse
import json
import math
import struct
import sys
from collections import Counter
from pathlib import Path
from typing import Iterator, List, Tuple

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from hivemind.request import ROUTES, Json
from hivemind.triage import choose, is_unsure
from hivemind.triage.classifier import SCALE, WEIGHTS, classify, key_of, logistic
from hivemind.triage.features import features
from hivemind.triage.reading import request_in

Example = List[Tuple[int, float]]  # each feature's key and strength

PASSES = 6
RATE = 0.08
MOST_FEATURES = 32_000  # at 6 bytes each


def load() -> list[Json]:
    """Each row gains its file and its features. The order is mixed, but the same everywhere."""
    rows = []
    for file in sorted(Path(__file__).with_name("prompts").glob("*.jsonl")):
        for row in map(json.loads, file.read_bytes().splitlines()):
            rows.append(dict(row, file=file.stem, features=features(*request_in(row["prompt"]))))
    return sorted(rows, key=lambda row: key_of(row["prompt"]))


def train(rows: list[Json]) -> bytes:
    """The weights file. A feature that only one prompt has is left out, and so are the weakest."""
    keyed = [{key_of(name): strength for name, strength in row["features"].items()} for row in rows]
    seen = Counter(key for example in keyed for key in example)
    examples = [[pair for pair in example.items() if seen[pair[0]] > 1] for example in keyed]
    low, high = (fit(examples, [ROUTES.index(row["label"]) > level for row in rows]) for level in (0, 1))
    keys = sorted(sorted(low, key=lambda key: (-abs(low[key]) - abs(high[key]), key))[:MOST_FEATURES])
    weights = [max(-127, min(127, round(head[key] * SCALE))) for key in keys for head in (low, high)]
    return struct.pack(f"<{len(keys)}I{len(weights)}b", *keys, *weights)


def fit(examples: list[Example], answers: list[bool]) -> dict[int, float]:
    """Logistic regression by gradient descent. `fsum`, because `sum` rounds differently from Python 3.12 on."""
    pace = paces(examples, answers)
    weights = dict.fromkeys(pace, 0.0)
    for done in range(PASSES):
        rate = RATE * (1 - done / PASSES)
        for example, answer in zip(examples, answers):
            step = rate * (answer - logistic(math.fsum([weights[key] * strength for key, strength in example])))
            for key, strength in example:
                weights[key] += step * strength * pace[key]
    return weights


def paces(examples: list[Example], answers: list[bool]) -> dict[int, float]:
    """Naive Bayes weighting: a feature learns faster the more one-sided it is."""
    counts: list[Counter[int]] = [Counter(), Counter()]
    no, yes = counts
    for example, answer in zip(examples, answers):
        counts[answer].update(key for key, _ in example)
    keys = no.keys() | yes.keys()
    balance = (sum(no.values()) + len(keys)) / (sum(yes.values()) + len(keys))
    return {key: (0.2 + math.sqrt(abs(math.log(balance * (yes[key] + 1) / (no[key] + 1))))) ** 2 for key in keys}


def held_out(rows: list[Json]) -> Iterator[Json]:
    """Each row, with the odds from weights that were trained without its file."""
    for file in sorted({row["file"] for row in rows}):
        table = train([row for row in rows if row["file"] != file])
        yield from (dict(row, odds=classify(row["features"], table)) for row in rows if row["file"] == file)


def share(name: str, hits: list[bool]) -> None:
    print(f"{name}: {sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})")


def validate(rows: list[Json]) -> None:
    rows = [dict(row, route=choose(row["odds"])) for row in held_out(rows)]
    confusion = Counter((row["label"], row["route"]) for row in rows)
    print(f"{'label / chosen':16}", *(f"{route:>12}" for route in ROUTES))
    for label in ROUTES:
        print(f"{label:16}", *(f"{confusion[label, route]:12}" for route in ROUTES))
    for file in sorted({row["file"] for row in rows}):
        share(f"right in {file}", [row["route"] == row["label"] for row in rows if row["file"] == file])
    share("right", [row["route"] == row["label"] for row in rows])
    share("quality sent to quick", [row["route"] == "quick" for row in rows if row["label"] == "quality"])
    share("unsure", [is_unsure(row["odds"]) for row in rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true", help="hold out one file at a time, and write nothing")
    if parser.parse_args().validate:
        validate(load())
    else:
        Path(WEIGHTS).write_bytes(train(load()))
