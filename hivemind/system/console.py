"""The console: UTF-8 and escape codes on the way out, single keys on the way in."""

from __future__ import annotations

import codecs
import io
import os
import sys
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import ContextManager, Iterator

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import struct
    import time

    DEFAULT_EDITOR = "notepad"
    CLIPBOARDS = [(["clip"], "utf-16")]
    _KEYBOARD, _KEY_ENCODING = "CONIN$", "utf-16-le"
    _kernel = ctypes.windll.kernel32

    _ESCAPE_CODES_OUT = 0x4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING
    _SIGNALS, _LINES, _ECHO, _ESCAPE_CODES_IN = 0x1, 0x2, 0x4, 0x200
    _RECORD = struct.Struct("<H2xiH4x2s4x")  # INPUT_RECORD, as a key: kind, pressed, repeats, character
    _KEY_EVENT, _RECORDS = 1, 4096

    def _handle(descriptor: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))

    def _console_mode(descriptor: int) -> int | None:
        mode = ctypes.c_ulong()
        return mode.value if _kernel.GetConsoleMode(_handle(descriptor), ctypes.pointer(mode)) else None

    def _is_console(descriptor: int) -> bool:
        """`isatty` is also true of NUL."""
        return _console_mode(descriptor) is not None

    def _prepare(stream: io.TextIOWrapper) -> None:
        mode = _console_mode(stream.fileno())
        if mode is not None:
            _kernel.SetConsoleMode(_handle(stream.fileno()), mode | _ESCAPE_CODES_OUT)
        elif "PYTHONIOENCODING" not in os.environ:
            stream.reconfigure(encoding="utf-8", newline="\n")

    @contextmanager
    def _mode(descriptor: int, signals: bool) -> Iterator[None]:
        before = _console_mode(descriptor) or 0
        mode = before & ~(_SIGNALS | _LINES | _ECHO) | _ESCAPE_CODES_IN | (_SIGNALS if signals else 0)
        _kernel.SetConsoleMode(_handle(descriptor), mode)
        try:
            yield
        finally:
            _kernel.SetConsoleMode(_handle(descriptor), before)

    def _read(descriptor: int, timeout: float | None) -> bytes:
        """A released key is a record too, so the wait goes on until one brings a character."""
        handle, count = _handle(descriptor), ctypes.c_ulong()
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            if not _kernel.GetNumberOfConsoleInputEvents(handle, ctypes.pointer(count)):
                raise EOFError
            if count.value:
                records = ctypes.create_string_buffer(_RECORD.size * _RECORDS)
                if not _kernel.ReadConsoleInputW(handle, records, _RECORDS, ctypes.pointer(count)):
                    raise EOFError
                typed = b"".join(
                    character * repeats
                    for kind, pressed, repeats, character in _RECORD.iter_unpack(
                        records.raw[: _RECORD.size * count.value]
                    )
                    if kind == _KEY_EVENT and pressed and character != b"\0\0"
                )
                if typed:
                    return typed
            elif time.monotonic() >= deadline:
                return b""
            else:
                _kernel.WaitForSingleObject(handle, 10)

    def quote(path: str) -> str:
        return f'"{path}"'

    def suspend() -> None:
        """Windows has no job control."""

    def interrupt_main_thread() -> None:
        from _thread import interrupt_main

        interrupt_main()

else:
    DEFAULT_EDITOR = "vi"
    CLIPBOARDS = [
        (command.split(), "utf-8") for command in ("pbcopy", "wl-copy", "xclip -selection clipboard", "xsel -ib")
    ]
    _KEYBOARD, _KEY_ENCODING = "/dev/tty", "utf-8"
    _is_console = os.isatty

    def _prepare(stream: io.TextIOWrapper) -> None:
        """The locale has already chosen the encoding."""

    @contextmanager
    def _mode(descriptor: int, signals: bool) -> Iterator[None]:
        import termios

        before, mode = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
        mode[0] &= ~(termios.ICRNL | termios.INLCR | termios.IXON)
        mode[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
        mode[3] |= termios.ISIG if signals else 0
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        termios.tcsetattr(descriptor, termios.TCSANOW, mode)
        try:
            yield
        finally:
            with suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(descriptor, termios.TCSANOW, before)

    def _read(descriptor: int, timeout: float | None) -> bytes:
        from select import select

        if not select([descriptor], [], [], timeout)[0]:
            return b""
        data = os.read(descriptor, 65536)
        if not data:
            raise EOFError
        return data

    def quote(path: str) -> str:
        import shlex

        return shlex.quote(path)

    def suspend() -> None:
        """What Ctrl-Z does. Returns when the shell resumes this job."""
        import signal

        os.kill(0, signal.SIGTSTP)

    def interrupt_main_thread() -> None:
        """What Ctrl-C does. Only a real signal wakes a blocked read."""
        import signal
        import threading

        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


class Keyboard:
    """The keys as a terminal spells them."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder(_KEY_ENCODING)("replace")

    def keywise(self, signals: bool) -> ContextManager[None]:
        """Within the block keys come at once and are not echoed. Without `signals`, Ctrl-C is a key like any other."""
        return _mode(self.descriptor, signals)

    def read(self, timeout: float | None = None) -> str:
        """All that has been typed, or nothing if the time runs out. Raises EOFError when the terminal is gone."""
        return self._decoder.decode(_read(self.descriptor, timeout))


@lru_cache(maxsize=None)
def find_keyboard() -> Keyboard | None:
    """The keyboard of someone who can see a question, even when stdin is a pipe."""
    if not sys.stderr.isatty():
        return None
    if stdin_is_keyboard():
        return Keyboard(sys.stdin.fileno())
    try:
        return Keyboard(os.open(_KEYBOARD, os.O_RDWR))
    except OSError:
        return None


def stdin_is_keyboard() -> bool:
    return sys.stdin is not None and _is_console(sys.stdin.fileno())


def prepare_streams() -> None:
    """Make stdout and stderr take any text: a character that they cannot encode is replaced, not raised."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8", errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            _prepare(stream)
            stream.reconfigure(errors="replace")


def make_stdin_wait() -> None:
    """A parent may hand on a pipe that does not block, and input that is merely late would read as none."""
    if sys.platform != "win32":
        os.set_blocking(sys.stdin.fileno(), True)
