"""Checking JSON that a person wrote against the shape it should have, with errors that say where and what."""

from __future__ import annotations

import json
from typing import Any

from hivemind.errors import did_you_mean
from hivemind.request import Json
from hivemind.storage import decode

_KINDS = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}


class Mistake(ValueError):
    def __init__(self, where: str, problem: str) -> None:
        super().__init__(f"{where}: {problem}" if where else problem)


def parse_json(data: bytes) -> Any:
    """Like `json.loads`, but a key that is given twice is a mistake, not a silent loss."""
    try:
        return json.loads(decode(data), object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise Mistake(f"line {error.lineno}, column {error.colno}", f"not valid JSON: {_explain(error)}.") from None
    except RecursionError:
        raise Mistake("", "it is nested too deeply.") from None


def check(value: Any, shape: Any, where: str = "") -> None:
    """Raise `Mistake` unless the value has the shape, which is one of:

    a type                       str, int, bool
    a tuple or a range           one of these words or numbers
    [shape]                      a list of that shape
    {str: shape}                 an object with any keys
    {"key": shape, "key?": ...}  an object with these keys; "?" marks an optional one
    """
    kind = _kind_of(shape)
    if value.__class__ is not kind:
        raise Mistake(where, f"should be {_KINDS[kind]}, not {json.dumps(value)[:40]}.")
    if isinstance(shape, tuple) and value not in shape:
        raise Mistake(where, f'"{value}" is not known.{did_you_mean(value, shape)}')
    if isinstance(shape, range) and value not in shape:
        raise Mistake(where, f"should be from {shape[0]} to {shape[-1]}, not {value}.")
    if isinstance(shape, list):
        for index, item in enumerate(value):
            check(item, shape[0], f"{where}[{index}]")
    if isinstance(shape, dict):
        _check_keys(value, {f"{key}?": shape[str] for key in value} if str in shape else shape, where)


def _kind_of(shape: Any) -> Any:
    if isinstance(shape, (tuple, range)):
        return type(shape[0])
    return shape if isinstance(shape, type) else type(shape)


def _check_keys(value: Json, shape: Json, where: str) -> None:
    known = {key[:-1] if key.endswith("?") else key: item_shape for key, item_shape in shape.items()}
    for key, item in value.items():
        if key not in known:
            raise Mistake(where, f'unknown key "{key}".{did_you_mean(key, known)}')
        check(item, known[key], f"{where}.{key}" if where else key)
    for key in shape:
        if key not in value and not key.endswith("?"):
            raise Mistake(where, f'"{key}" is missing.')


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise Mistake("", f'"{key}" is given twice in one object.')
        found[key] = value
    return found


def _explain(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if after.startswith(("'", "“", "”", "‘")):
        return 'JSON needs straight double quotes (")'
    if "trailing comma" in error.msg or (before.endswith(",") and after.startswith(("}", "]"))):
        return "remove the comma before the closing bracket"
    if after.startswith(('"', "{")) and "','" in error.msg:
        last_line = before.count("\n") + 1
        return f"a comma is missing after the value on line {last_line}"
    return error.msg.lower()
