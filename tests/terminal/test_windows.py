"""The Windows branch of the console, against a stand-in for kernel32 that follows its documentation."""

import ctypes
import runpy
import struct
import sys
from types import SimpleNamespace

import pytest

from hivemind.system import console

COOKED, KEY, FOCUS = 0x1F7, 1, 0x10


class Kernel:
    def __init__(self):
        self.modes, self.records = {0: COOKED}, []

    def GetConsoleMode(self, handle, mode):
        mode.contents.value = self.modes.get(handle.value or 0, 0)
        return (handle.value or 0) in self.modes

    def SetConsoleMode(self, handle, mode):
        self.modes[handle.value or 0] = mode

    def GetNumberOfConsoleInputEvents(self, handle, count):
        count.contents.value = len(self.records)
        return True

    def ReadConsoleInputW(self, handle, buffer, room, count):
        buffer.raw, count.contents.value = self.records.pop(0), 1
        return True

    def send(self, kind, pressed, unit, repeats=1):
        self.records.append(struct.pack("<HxxiHHHHI", kind, pressed, repeats, 65, 30, unit, 0))


@pytest.fixture
def windows(monkeypatch):
    kernel = Kernel()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel), raising=False)
        patch.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle=int))
        module = runpy.run_path(console.__file__)
    return SimpleNamespace(kernel=kernel, **module)


def test_keys_come_as_a_terminal_spells_them_and_the_mode_is_put_back(windows):
    keyboard, kernel = windows.Keyboard(0), windows.kernel
    for record in [(KEY, 1, 0), (KEY, 1, 0xE0, 2), (KEY, 0, 0xE0), (FOCUS, 1, 65), (KEY, 1, 0xD83D), (KEY, 1, 0xDC1D)]:
        kernel.send(*record)
    with keyboard.keywise(signals=False):
        assert kernel.modes[0] == 0x3F0
        assert "".join(keyboard.read(0) for _ in range(4)) == "àà🐝"
    assert kernel.modes[0] == COOKED


def test_a_console_gets_escape_codes_and_a_pipe_gets_utf_8(windows, monkeypatch, tmp_path):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    with open(tmp_path / "out", "w", encoding="cp1252", newline="\r\n") as pipe, open(tmp_path / "err", "w") as screen:
        windows.kernel.modes[screen.fileno()] = 0x3
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", pipe)
            patch.setattr(sys, "stderr", screen)
            windows.prepare_streams()
        pipe.write("→\n")
        assert windows.kernel.modes[screen.fileno()] == 0x7
    assert (tmp_path / "out").read_bytes() == "→\n".encode()
