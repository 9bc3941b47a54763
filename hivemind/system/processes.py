"""Child processes that end when they should, together with everything that they started."""

from __future__ import annotations

import atexit
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Callable, Iterator, Mapping, Sequence

from hivemind.cancel import Cancel

if TYPE_CHECKING:
    from hivemind.system.sandbox import Sandbox

if sys.platform == "win32":
    # Windows looks for a program in the working directory first, where a project may have left one.
    os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}

    def shell_command(line: str) -> str | Sequence[str]:
        """A string, since cmd does not read the quoting that `subprocess` gives to a list."""
        return f'"{os.environ.get("COMSPEC", "cmd.exe")}" /d /s /c "{line}"'

    def _kill(leader: int) -> None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], stdin=subprocess.DEVNULL, capture_output=True)

    def _has_members(leader: int) -> bool:
        return False  # a tree cannot be found once its root has ended

    def _tell_reaper(leaders: set[int]) -> None:
        """Windows has no reaper: its children are ended at an orderly exit only."""

else:
    import signal
    from functools import lru_cache

    # A session of its own also takes the terminal away, so a password prompt fails instead of waiting.
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}

    def shell_command(line: str) -> str | Sequence[str]:
        """Models write bash, whatever the user's own shell is."""
        return ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", line]

    def _groups(leader: int) -> set[int]:
        """The leader's group, and where /proc tells, those that programs such as `timeout` split off from it."""
        groups = {leader}
        for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
            with suppress(OSError):
                if os.getsid(int(name)) == leader:
                    groups.add(os.getpgid(int(name)))
        return groups

    def _signal(group: int, number: int) -> bool:
        try:
            os.killpg(group, number)
        except OSError:
            return False
        return True

    def _kill(leader: int) -> None:
        _signal(leader, signal.SIGKILL)
        for group in _groups(leader):
            _signal(group, signal.SIGKILL)

    def _has_members(leader: int) -> bool:
        return any(_signal(group, 0) for group in _groups(leader))

    @lru_cache(maxsize=None)
    def _reaper() -> subprocess.Popen[bytes]:
        """Its input ends when this process does, even by `kill -9`. It then kills the groups on the last line."""
        script = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups'
        silent: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **_OWN_GROUP}
        return subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, bufsize=0, cwd="/", **silent)

    def _tell_reaper(leaders: set[int]) -> None:
        pipe = _reaper().stdin
        assert pipe
        with suppress(BrokenPipeError):
            pipe.write(" ".join(f"-{leader}" for leader in leaders).encode() + b"\n")


_leaders: set[int] = set()  # of the groups that still have members; an empty group's number may be reused
_lock = threading.RLock()


class Group:
    """A process and all that it starts. None of it outlives this program."""

    def __init__(self, command: str | Sequence[str], sandbox: Sandbox | None = None, **options: Any) -> None:
        def popen(command: str | Sequence[str]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(command, **_OWN_GROUP, **options)

        with _lock:
            _tell_reaper(_leaders)  # starts it ahead of the command
            self.process = sandbox.start(command, popen) if sandbox else popen(command)
            _leaders.add(self.process.pid)
            _tell_reaper(_leaders)
        in_background(self._forget_when_empty)

    def kill(self) -> None:
        if self.process.pid in _leaders:
            _kill(self.process.pid)

    def _forget_when_empty(self) -> None:
        self.process.wait()
        while _has_members(self.process.pid):
            time.sleep(1)
        with _lock:
            _leaders.discard(self.process.pid)
            _tell_reaper(_leaders)


@atexit.register
def kill_all() -> None:
    with _lock:
        for leader in _leaders:
            _kill(leader)


class Running:
    """A command whose stdout and stderr are read as one stream."""

    def __init__(
        self,
        command: str | Sequence[str],
        folder: Path,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        sandbox: Sandbox | None = None,
    ) -> None:
        self.status: int | None = None  # stays None if the command is stopped
        self._pieces: queue.Queue[bytes | None] = queue.Queue(maxsize=8)
        self._wanted = True
        # A server left in the background keeps the pipe open. So the output ends where this mark is written into it.
        self._mark = b"\xff" + os.urandom(12).hex().encode()
        reading, writing = os.pipe()
        in_background(self._read, reading)
        try:
            streams = {"stdin": subprocess.PIPE if stdin else subprocess.DEVNULL, "stdout": writing, "stderr": writing}
            self._group = Group(command, sandbox, cwd=folder, env=env, **streams)
        except BaseException:
            os.close(writing)
            raise
        in_background(self._mark_the_end, writing)
        if stdin:
            in_background(_feed, self._group.process.stdin, stdin)

    def output(self, seconds: float, cancel: Cancel) -> Iterator[bytes]:
        """Until the command ends, or is stopped at the time limit."""
        deadline, stopped = time.monotonic() + seconds, False
        with cancel.waking(self._group.kill):
            while True:
                if not stopped and time.monotonic() > deadline:
                    stopped = True
                    self._group.kill()
                try:
                    piece = self._pieces.get(timeout=0.1)
                except queue.Empty:
                    if stopped and time.monotonic() > deadline + 2:  # it cannot be killed, as on a dead network disk
                        break
                    continue
                if piece is None:
                    break
                yield piece
        cancel.check()
        self.status = None if stopped else self._group.process.returncode

    def close(self) -> None:
        """Stop the command, unless it ended by itself."""
        self._wanted = False
        if self.status is None:
            self._group.kill()
        with suppress(queue.Empty):
            self._pieces.get_nowait()  # frees the reader if it waits for room

    def _mark_the_end(self, writing: int) -> None:
        self._group.process.wait()
        with open(writing, "wb", buffering=0) as pipe:
            pipe.write(self._mark)

    def _read(self, reading: int) -> None:
        held, ended = b"", False
        with open(reading, "rb", buffering=0) as pipe:
            for data in iter(lambda: pipe.read(1 << 16), b""):
                if ended:  # a background server's log is dropped: soon enough not to block it, and with little work
                    time.sleep(0.005)
                    continue
                data, mark, _ = (held + data).partition(self._mark)
                start = data.rfind(self._mark[:1], -len(self._mark))
                cut = start if not mark and start >= 0 and self._mark.startswith(data[start:]) else len(data)
                held, ended = data[cut:], bool(mark)
                self._offer(data[:cut])
                if ended:
                    self._offer(None)

    def _offer(self, piece: bytes | None) -> None:
        if self._wanted:
            self._pieces.put(piece)


def quick_output(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Callable[[], bytes]:
    """Start a program, and return what waits for its output: nothing if it is missing, fails or takes seconds."""
    outputs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def run() -> None:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            outputs.put(subprocess.check_output(command, cwd=folder, env=env, timeout=2, **streams))
        except (OSError, subprocess.SubprocessError):
            outputs.put(b"")

    in_background(run)
    return outputs.get


def in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # the command need not read it all
        pipe.write(data)
