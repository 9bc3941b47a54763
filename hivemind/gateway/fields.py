"""Reading a client's JSON. Clients send nulls, and keys that mean nothing here; both are as good as absent."""

from __future__ import annotations

import json
import math
from typing import Any, Collection, NoReturn

from hivemind.errors import BadRequest
from hivemind.request import Json

_KINDS = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Fields:
    """An object that knows its place in the body, so that an error can name it."""

    def __init__(self, values: Json, where: str = "") -> None:
        self.values, self._where = values, where

    @classmethod
    def parse(cls, data: bytes) -> Fields:
        try:
            values = json.loads(data, parse_constant=_finite, parse_float=_finite)
        except ValueError as error:
            raise BadRequest(f"The body is not valid JSON: {error}.") from None
        if not isinstance(values, dict):
            raise BadRequest("The body should be a JSON object.")
        return cls(values)

    def get(self, key: str, *kinds: type) -> Any:
        """The value, which must be of one of these kinds, or None."""
        value = self.values.get(key)
        if value is None or type(value) in kinds or (type(value) is int and float in kinds):
            return value
        if type(value) is float and int in kinds and value.is_integer():
            return int(value)
        return self.refuse(key, f"should be {' or '.join(_KINDS[kind] for kind in kinds)}")

    def need(self, key: str, *kinds: type) -> Any:
        value = self.get(key, *kinds)
        return self.refuse(key, "is missing") if value is None else value

    def text(self, key: str) -> str:
        return self.get(key, str) or ""

    def word(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        word: str = self.need(key, str) if default is None else self.text(key) or default
        return word if word in choices else self.refuse(key, f"should be one of {', '.join(choices)}")

    def texts(self, key: str) -> list[str]:
        """A list of strings, or one by itself."""
        value = self.get(key, str, list)
        texts = [value] if isinstance(value, str) else value or []
        return texts if all(isinstance(text, str) for text in texts) else self.refuse(key, "should hold only strings")

    def within(self, key: str) -> Fields:
        return Fields(self.get(key, dict) or {}, f"{self._where}{key}.")

    def each(self, key: str) -> list[Fields]:
        items = self.get(key, list) or []
        for index, item in enumerate(items):
            if not isinstance(item, dict):
                self.refuse(f"{key}[{index}]", "should be an object")
        return [Fields(item, f"{self._where}{key}[{index}].") for index, item in enumerate(items)]

    def forbid(self, *keys: str) -> None:
        """To ignore one of these would be to answer another question than the one that was asked."""
        for key in keys:
            if self.values.get(key):
                self.refuse(key, "is not supported by this gateway")

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise BadRequest(f"{self._where}{key} {problem}.")


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
