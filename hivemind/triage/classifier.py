"""A linear model over hashed features. Its weights are used as they lie in the file, so loading is one read."""

from __future__ import annotations

import math
import os
from binascii import crc32
from typing import Dict

from hivemind.request import ROUTES

Odds = Dict[str, float]  # the probability of each route

WEIGHTS = os.path.join(os.path.dirname(__file__), "weights.bin")
SLOTS = 65_521
SCALE = 64


def slots(prompt: str) -> list[int]:
    words = prompt[:600].lower().split()
    features = {"", f"#{len(words).bit_length()}", *words, *(word[:4] for word in words)}
    return sorted(crc32(feature.encode(errors="replace")) % SLOTS for feature in features)


def classify(prompt: str) -> Odds | None:
    if not prompt.strip():
        return None
    with open(WEIGHTS, "rb") as file:
        weights = memoryview(file.read()).cast("b")
    found = slots(prompt)
    powers = [math.exp(sum(weights[3 * slot + index] for slot in found) / SCALE) for index in range(3)]
    return {route: power / sum(powers) for route, power in zip(ROUTES, powers)}
