"""Two logistic regressions over one set of features: is it beyond `quick`, and is it beyond `interactive`?

The weights are searched as they lie in the file, so loading is one read. It holds the sorted 32-bit keys of the
features, in little-endian order, and then two signed bytes for each.
"""

from __future__ import annotations

import math
import os
from binascii import crc32
from bisect import bisect_left
from functools import lru_cache
from typing import Dict

from hivemind.request import ROUTES

Odds = Dict[str, float]  # the probability of each route

WEIGHTS = os.path.join(os.path.dirname(__file__), "weights.bin")
SCALE = 48  # a stored weight is this many times the real one


def key_of(feature: str) -> int:
    return crc32(feature.encode(errors="replace"))


def logistic(score: float) -> float:
    return (1 + math.tanh(score / 2)) / 2


@lru_cache(maxsize=None)
def load_weights() -> bytes:
    with open(WEIGHTS, "rb") as file:
        return file.read()


def classify(features: dict[str, float], table: bytes) -> Odds:
    count = len(table) // 6
    keys, weights = memoryview(table)[: 4 * count].cast("I"), memoryview(table)[4 * count :].cast("b")
    low = high = 0.0
    for feature, strength in features.items():
        key = key_of(feature)
        at = bisect_left(keys, key, 0, count - 1)
        if keys[at] == key:
            low += strength * weights[2 * at]
            high += strength * weights[2 * at + 1]
    beyond_quick, quality = logistic(max(low, high) / SCALE), logistic(high / SCALE)
    return dict(zip(ROUTES, (1 - beyond_quick, beyond_quick - quality, quality)))
