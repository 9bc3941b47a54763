"""Rebuild the triage weights from the labelled prompts: python benchmarks/triage/train.py"""

import json
import math
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from hivemind.request import ROUTES
from hivemind.triage.classifier import SCALE, SLOTS, WEIGHTS, slots

files = sorted(Path(__file__).with_name("prompts").glob("*.jsonl"))
rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
examples = sorted((slots(row["prompt"])[::-1], ROUTES.index(row["label"])) for row in rows)
weights = [0.0] * (3 * SLOTS)
for found, label in examples * 8:
    powers = [math.exp(math.fsum(weights[3 * slot + index] for slot in found)) for index in range(3)]
    for index, power in enumerate(powers):
        for slot in found:
            weights[3 * slot + index] += 0.04 * ((index == label) - power / math.fsum(powers))
Path(WEIGHTS).write_bytes(bytes(max(-127, min(127, round(weight * SCALE))) % 256 for weight in weights))
