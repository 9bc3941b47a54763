"""Usage: killer.py COUNT. Runs `hmc` in each of the folders 0, 1, ... and kills it at a seeded point; then resumes it.

A point is the moment before or after one of its calls to the system. Each run is forked, which saves its start-up.
"""

import os
import random
import signal
import sys
from itertools import count

from hivemind.cli.hmc import main

SYSTEM_CALLS = {"open", "write", "flush", "fsync", "chmod", "replace", "rename", "unlink", "mkdir", "lockf", "sendall"}
FLAGS = ["--one-shot", "--no-triage", "--trust", "--no-sandbox"]


def run_task(kill_at):
    """Returns the number of points that it passed."""
    points = count()

    def watch(frame, event, function):
        if event.startswith("c_") and function.__name__ in SYSTEM_CALLS and next(points) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    main([*FLAGS, "the task"])
    sys.setprofile(None)
    return next(points)


def forked(folder, work, *arguments):
    if not (child := os.fork()):
        os.chdir(folder)
        os._exit(work(*arguments))
    return os.waitpid(child, 0)[1]


if __name__ == "__main__":
    top, runs = os.getcwd(), int(sys.argv[1])
    for name in ("importing", "counting"):
        os.chdir(os.path.join(top, name))
        total = run_task(kill_at=-1)
    os.chdir(top)
    for run, point in enumerate(random.Random(0).sample(range(total), runs)):
        killed = forked(str(run), run_task, point)
        resumed = forked(str(run), main, [*FLAGS, "--resume", f"resume {run}"])
        print("outcome", killed, resumed, flush=True)
