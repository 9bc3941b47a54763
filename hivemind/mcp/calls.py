"""One `tools/call`, in a thread of its own, with word of its progress if the client asked for that."""

from __future__ import annotations

import threading
import traceback
from itertools import count
from typing import TYPE_CHECKING, Callable

from hivemind.cancel import Cancel
from hivemind.errors import Cancelled, HivemindError
from hivemind.events import Notice, ToolFinished, ToolOutput, Waiting
from hivemind.mcp.rpc import INTERNAL_ERROR, RpcError, is_id, message
from hivemind.request import Json, ToolCall
from hivemind.tools.approval import unattended

if TYPE_CHECKING:
    from hivemind.tools.toolbox import Toolbox

_PROGRESS_SECONDS = 1
_BRIEF_TOOLS = ("read_file", "write_file", "edit_file", "list_files")
_opening = threading.Lock()


class Call:
    def __init__(self, name: str, arguments: Json, progress_token: object, notify: Callable[[Json], None]) -> None:
        self.cancel = Cancel()
        self.over = threading.Event()  # nothing more will be sent
        self._call, self._token, self._notify = ToolCall(name, arguments), progress_token, notify
        self._worked = threading.Event()
        self._activity = "working"

    @property
    def is_running(self) -> bool:
        return not self._worked.is_set()

    def start(
        self, open_toolbox: Callable[[], Toolbox], succeed: Callable[[Json], None], fail: Callable[[RpcError], None]
    ) -> None:
        def answer() -> None:
            try:
                result = self._with_progress(open_toolbox)
                if not self.cancel.is_set:
                    succeed(result)
            except Cancelled:
                pass
            except Exception as bug:  # the client must not be left waiting
                traceback.print_exc()
                fail(RpcError(INTERNAL_ERROR, f"A bug in Hivemind: {type(bug).__name__}. Its stderr has more."))
            finally:
                self.over.set()

        threading.Thread(target=answer, daemon=True).start()

    def hang_up(self) -> None:
        """The client is leaving. Only what takes a moment is left to finish."""
        if self._call.name not in _BRIEF_TOOLS:
            self.cancel.set()

    def _with_progress(self, open_toolbox: Callable[[], Toolbox]) -> Json:
        reporter = threading.Thread(target=self._report, daemon=True)
        reporter.start()
        try:
            ok, texts = self._run(open_toolbox)
        finally:
            self._worked.set()
            reporter.join()
        return {"content": [{"type": "text", "text": text} for text in texts], "isError": not ok}

    def _run(self, open_toolbox: Callable[[], Toolbox]) -> tuple[bool, list[str]]:
        try:
            with _opening:
                toolbox = open_toolbox()
        except HivemindError as error:
            return False, [str(error)]
        toolbox.history.begin_prompt()  # no prompt is seen from here, so each call is undone by itself
        ok = False
        texts: list[str] = []
        for event in toolbox.run(self._call, unattended("mcp"), self.cancel):
            if isinstance(event, ToolFinished):
                ok, texts = event.ok, [event.text, *texts]
            elif isinstance(event, Notice):
                texts.append(event.text)
            elif isinstance(event, (ToolOutput, Waiting)):
                self._activity = event[0].strip().rpartition("\n")[2][-200:] or self._activity
        return ok, texts

    def _report(self) -> None:
        """Even in silence, since a client's time limit may start again with each report."""
        for tick in count(1) if is_id(self._token) else ():
            if self._worked.wait(_PROGRESS_SECONDS) or self.cancel.is_set:
                return
            params = {"progressToken": self._token, "progress": tick, "message": self._activity}
            self._notify(message(method="notifications/progress", params=params))
