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
    import time

    DEFAULT_EDITOR = "notepad"
    CLIPBOARDS = [(["clip"], "utf-16")]
    _KEYBOARD = "CONIN$"
    _ESCAPE_CODES_OUT = 0x4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING

    # A key without a character comes as a NUL or an 0xE0 and then one of these. They are given xterm's spelling.
    _SPECIAL_KEYS = dict(zip("HPMKGOSts", ("[A", "[B", "[C", "[D", "[H", "[F", "[3~", "[1;5C", "[1;5D")))

    def _prepare(stream: io.TextIOWrapper) -> None:
        if stream.isatty():
            handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_ulong()
            if ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)):
                ctypes.windll.kernel32.SetConsoleMode(handle, mode.value | _ESCAPE_CODES_OUT)
        elif "PYTHONIOENCODING" not in os.environ:
            stream.reconfigure(encoding="utf-8", newline="\n")

    def _is_console(descriptor: int) -> bool:
        """`isatty` is also true of NUL."""
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))

    @contextmanager
    def _mode(descriptor: int, signals: bool) -> Iterator[None]:
        yield  # getwch neither echoes nor waits for a line

    def _read(keyboard: Keyboard, timeout: float | None) -> str:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not msvcrt.kbhit() and time.monotonic() < deadline:
            time.sleep(0.01)
        keys = []
        while msvcrt.kbhit():
            key = msvcrt.getwch()
            if key == "\0" or (key == "\xe0" and _has_second_half()):
                key = "\x1b" + _SPECIAL_KEYS.get(msvcrt.getwch(), "[0~")
            keys.append(key)
        return "".join(keys).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _has_second_half() -> bool:
        """0xE0 is also the letter a with a grave accent, which leaves nothing or an ordinary key behind it."""
        if not msvcrt.kbhit():
            return False
        following = msvcrt.getwch()
        msvcrt.ungetwch(following)
        return following in "HPMKGOSIQRtsuw"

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
    _KEYBOARD = "/dev/tty"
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

    def _read(keyboard: Keyboard, timeout: float | None) -> str:
        from select import select

        if not select([keyboard.descriptor], [], [], timeout)[0]:
            return ""
        data = os.read(keyboard.descriptor, 65536)
        if not data:
            raise EOFError
        return keyboard.decoder.decode(data)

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
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def keywise(self, signals: bool) -> ContextManager[None]:
        """Within the block keys come at once and are not echoed. Without `signals`, Ctrl-C is a key like any other."""
        return _mode(self.descriptor, signals)

    def read(self, timeout: float | None = None) -> str:
        """All that has been typed, or nothing if the time runs out. Raises EOFError when the terminal is gone."""
        return _read(self, timeout)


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
