"""What a step of the agent costs: the share of prompt tokens read from the cache, its own time, and a save.

The machine is simulated and answers at once, so all the time that passes is Hivemind's and the simulator's.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(CHECKOUT), str(CHECKOUT / "tests")]

from hivemind.agent.history import user_message  # noqa: E402
from hivemind.agent.session import Session  # noqa: E402
from hivemind.agent.store import Store  # noqa: E402
from hivemind.storage import write_atomic  # noqa: E402
from support.fake import call  # noqa: E402
from support.user import User  # noqa: E402

STEPS = 20


def twenty_steps(user: User) -> None:
    replies = []
    for n in range(STEPS // 2):
        user.write(f"m{n}.py", f"LIMIT = {n}\n" + "value = compute(value, 'and some more')\n" * 30)
        replies += [
            call("read_file", path=f"m{n}.py"),
            call("edit_file", path=f"m{n}.py", old_text="LIMIT", new_text="CAP"),
        ]
    machine = user.model(*replies, "Done.")
    assert user.hmc("--trust", "Rename LIMIT to CAP.").status == 0
    chats = machine.chats
    share = sum(chat.cached_tokens for chat in chats) / sum(chat.prompt_tokens for chat in chats)
    gaps = [1000 * (later.at - earlier.at) for earlier, later in zip(chats, chats[1:])]
    print(
        f"first request: {chats[0].prompt_tokens} tokens; last: {chats[-1].prompt_tokens}; from the cache: {share:.1%}"
    )
    print(f"a step: median {median(gaps):.1f} ms, mean {sum(gaps) / len(gaps):.1f} ms")


def long_session(user: User) -> None:
    session, saves, writes = Session(Store(user.project)), [], []
    session.rewrite([user_message(f"message {n} " + "word " * 40) for n in range(10_000)])
    data = (user.project / ".hivemind/session.json").read_bytes()
    for _ in range(20):
        started = time.perf_counter()
        session.add(user_message("one more"))
        saved = time.perf_counter()
        write_atomic(user.project / "copy", data)
        saves.append(1000 * (saved - started))
        writes.append(1000 * (time.perf_counter() - saved))
    size = f"{len(data) / 1e6:.1f} MB"
    print(f"a save at 10,000 messages ({size}): {median(saves):.1f} ms; a bare write of it: {median(writes):.1f} ms")


if __name__ == "__main__":
    for measure in (twenty_steps, long_session):
        with tempfile.TemporaryDirectory() as folder:
            user = User(folder)
            os.environ["HIVEMIND_HOME"] = user.env["HIVEMIND_HOME"]
            try:
                measure(user)
            finally:
                user.close()
