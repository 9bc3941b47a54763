"""A conversation, and the choices that go with it."""

from __future__ import annotations

from itertools import takewhile
from operator import eq
from typing import Callable, Sequence

from hivemind.agent.history import healed
from hivemind.agent.session_file import Saved, encode_message, encode_session
from hivemind.agent.store import Store
from hivemind.request import Message


class Session:
    """With a store, every change is saved at once. A failure to save never stops the work: see `take_news`."""

    def __init__(self, store: Store | None = None) -> None:
        self.store = store
        self.route: str | None = None  # until the first prompt is triaged
        self.model: str | None = None  # only if the user chose one
        self._messages: list[Message] = []
        self._encoded: list[bytes] = []
        self._trouble = self._reported = ""

    @property
    def messages(self) -> Sequence[Message]:
        return self._messages

    def add(self, message: Message) -> None:
        self._messages.append(message)
        self.save()

    def rewrite(self, messages: Sequence[Message]) -> None:
        """Go on with other messages. The present ones, from the first that differs, are kept in a file."""
        same = sum(takewhile(bool, map(eq, messages, self._messages)))
        self._attempt(lambda store: store.keep(self._encode(same)))
        self._set(messages)
        self.save()

    def close_open_calls(self) -> None:
        whole = healed(self._messages)
        if len(whole) > len(self._messages):
            self._set(whole)
            self.save()

    def resume(self, saved: Saved) -> None:
        """Leave this conversation for a saved one. Its route and model hold unless others were chosen."""
        self.route, self.model = self.route or saved.route, self.model or (None if self.route else saved.model)
        self._set(saved.messages)
        self._attempt(lambda store: store.begin(saved))

    def clear(self) -> None:
        self._set([])
        self._attempt(Store.retire)

    def save(self) -> bool:
        """False if the session is not on disk."""
        return bool(self._messages) and self._attempt(lambda store: store.save(self._encode()))

    def take_news(self) -> str:
        """What the user has yet to be told about the saving of this session."""
        news = "" if self._trouble == self._reported else self._trouble
        self._reported = self._trouble
        return news

    def _set(self, messages: Sequence[Message]) -> None:
        self._encoded, self._messages = [], list(messages)

    def _encode(self, start: int = 0) -> bytes:
        self._encoded += map(encode_message, self._messages[len(self._encoded) :])
        return encode_session(self.route, self.model, self._encoded[start:])

    def _attempt(self, action: Callable[[Store], None]) -> bool:
        if self.store is None:
            return False
        try:
            action(self.store)
        except OSError as error:
            self._trouble = f"The session is not being saved: {self.store.folder}: {error.strerror}."
            return False
        elsewhere = f"The project's .hivemind is a link or cannot be written, so sessions go to {self.store.folder}."
        self._trouble = "" if self.store.is_in_project else elsewhere
        return True
