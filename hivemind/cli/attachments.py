"""Files that go with a prompt: named by `-f`, or mentioned in it as `@path`."""

from __future__ import annotations

import os
import re
from binascii import b2a_base64
from typing import Iterable, NamedTuple

from hivemind.cli.output.screen import say
from hivemind.cli.program import MAX_INPUT_BYTES, as_text, join_prompt
from hivemind.errors import UsageError
from hivemind.request import Message

_IMAGE = rb"(?s)\x89PNG\r\n\x1a\n|\xff\xd8\xff|RIFF....WEBP"
_MENTION = r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))'
_PATH = r"[\w~./\\-]{0,300}(/[\w.-]*|\.\w{1,4})"
_PUNCTUATION = ".,;:!?)'\"`"


class Attachment(NamedTuple):
    name: str
    text: str = ""
    image: str = ""  # in base64


def read_attachment(name: str) -> Attachment:
    try:
        with open(os.path.expanduser(name), "rb") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot attach {name}: {error.strerror}.") from None
    if re.match(_IMAGE, data) and len(data) <= MAX_INPUT_BYTES:
        return Attachment(name, image=b2a_base64(data, newline=False).decode())
    return Attachment(name, as_text(data, name))


def mentioned(prompt: str) -> list[Attachment]:
    """The files that the user's own words name. Never give it piped text: that must not choose what is read.

    A word such as `@property` stays a word. One that looks like a path but cannot be attached is named in a line.
    """
    found: dict[str, Attachment] = {}
    for quoted, word in re.findall(_MENTION, prompt):
        name = quoted or (word if _is_file(word) else word.rstrip(_PUNCTUATION))
        if name in found or os.path.isdir(name) or not (quoted or _is_file(name) or re.fullmatch(_PATH, name)):
            continue
        try:
            _refuse_link_out(name)
            found[name] = read_attachment(name)
            say(f"Attached {name}.", "dim")
        except UsageError as error:
            say(str(error), "yellow")
    return list(found.values())


def user_message(prompt: str, attachments: Iterable[Attachment] = ()) -> Message:
    attachments = list(attachments)
    files = "\n\n".join(fenced(file.name, file.text) for file in attachments if not file.image)
    message: Message = {"role": "user", "content": join_prompt(prompt, files)}
    images = [file.image for file in attachments if file.image]
    return {**message, "images": images} if images else message


def fenced(title: str, text: str) -> str:
    """Text under a title, in a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{title}:\n{fence}\n{text.rstrip(os.linesep)}\n{fence}"


def _refuse_link_out(name: str) -> None:
    """In a cloned project, a harmless name may be a link to the user's keys."""
    here, path = os.path.join(os.getcwd(), ""), os.path.abspath(os.path.expanduser(name))
    real = os.path.realpath(path)
    if path.startswith(here) and not real.startswith(os.path.join(os.path.realpath(here), "")):
        raise UsageError(f"Not attached: {name} is a link to {real}. Name that file if you mean it.")


def _is_file(name: str) -> bool:
    return os.path.isfile(os.path.expanduser(name))
