"""The Windows side of install.py, against a stand-in for the registry."""

import ctypes
import runpy
import sys
from contextlib import nullcontext
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from support.user import CHECKOUT

FOLDER = r"C:\Users\Zoë B\hivemind"
LAUNCHERS = [PureWindowsPath(FOLDER, "hm")]


class Registry:
    HKEY_CURRENT_USER, REG_SZ, REG_EXPAND_SZ = "user", 1, 2

    def __init__(self):
        self.values, self.announced, self.failure = {}, [], None

    def OpenKey(self, root, name):
        assert (root, name) == ("user", "Environment")
        return nullcontext()

    CreateKey = OpenKey

    def QueryValueEx(self, _, name):
        if self.failure or name not in self.values:
            raise self.failure or FileNotFoundError
        return self.values[name]

    def SetValueEx(self, _, name, reserved, kind, value):
        self.values[name] = value, kind

    def DeleteValue(self, _, name):
        del self.values[name]


@pytest.fixture
def windows(monkeypatch):
    registry = Registry()
    user32 = SimpleNamespace(SendMessageTimeoutW=lambda *arguments: registry.announced.append(arguments[3]))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(user32=user32), raising=False)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "winreg", registry)
        patch.setattr(sys, "platform", "win32")
        module = runpy.run_path(str(CHECKOUT / "hivemind/system/launchers_windows.py"))
    registry.add, registry.remove = (
        (lambda: list(module["add"](LAUNCHERS))),
        (lambda: list(module["remove"](LAUNCHERS))),
    )
    return registry


@pytest.mark.parametrize("value", [r"%USERPROFILE%\bin;", rf"{FOLDER}-old;;C:\a", r"C:\long;" * 400 + "C:\\"])
@pytest.mark.parametrize("kind", [Registry.REG_SZ, Registry.REG_EXPAND_SZ])
def test_the_rest_of_path_and_its_type_are_kept(windows, value, kind):
    windows.values["Path"] = value, kind
    assert windows.add() and not windows.add()
    assert windows.values["Path"] == (f"{value};{FOLDER}", kind)
    assert windows.announced == ["Environment"]
    assert windows.remove() and not windows.remove()
    assert windows.values["Path"] == (value, kind)


def test_a_path_that_was_not_there_is_not_left_behind(windows):
    windows.add()
    assert windows.values == {"Path": (FOLDER, Registry.REG_EXPAND_SZ)}
    windows.remove()
    assert windows.values == {}


@pytest.mark.parametrize("entry", [FOLDER.upper(), f'"{FOLDER}\\"', r"%USERPROFILE%\hivemind"])
def test_the_users_own_entry_is_recognised_and_left(windows, monkeypatch, entry):
    monkeypatch.setenv("USERPROFILE", r"C:\Users\Zoë B")
    windows.values["Path"] = entry, Registry.REG_EXPAND_SZ
    assert windows.add() == windows.remove() == []


def test_a_path_that_cannot_be_read_is_not_overwritten(windows):
    windows.failure = PermissionError()
    with pytest.raises(PermissionError):
        windows.add()
    assert windows.values == {}


def test_the_batch_files_have_windows_line_ends_and_differ_only_in_their_script():
    hm, hmc = ((CHECKOUT / name).read_bytes() for name in ("hm.bat", "hmc.bat"))
    assert hm.count(b"\n") == hm.count(b"\r\n")
    assert hm != hmc == hm.replace(b'"%~dp0hivemind.py" %*', b'"%~dp0hivemind_code.py" %*')
