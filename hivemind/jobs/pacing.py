"""When an idle machine should load a model, repeat another's task, or be left alone. Rules only: no clock, no I/O."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from hivemind.errors import HivemindError
from hivemind.fleet.ranking import Candidate

_LATE_FACTOR, _LATE_SECONDS = 1.2, 0.2
_STALL_SECONDS = 3.0
_REST_SECONDS = (0.0, 0.5, 2.0, 5.0, 10.0, 20.0, 30.0)  # after the first failure in a row, the second, ...
_STRIKES_TO_BE_OUT = 3
_PATIENCE_SECONDS = (3.0, 300.0)


class Trouble(NamedTuple):
    """The failures in a row of one model on one machine."""

    strikes: int
    error: HivemindError
    at: float

    def rests(self, now: float) -> bool:
        """One failure may be the task's fault, so it costs no rest. After any rest, a task shows if it is back."""
        return now < self.at + _REST_SECONDS[min(self.strikes, len(_REST_SECONDS)) - 1]

    def is_out(self, now: float) -> bool:
        """Whether the route should go on to its next model, if no other machine has this one."""
        return self.strikes >= _STRIKES_TO_BE_OUT and self.rests(now)


class Going(NamedTuple):
    """How a task is getting on, on one machine."""

    elapsed: float
    expected: float
    silence: float  # since its last token, or since the first was overdue

    @property
    def is_stalled(self) -> bool:
        """A long answer is late too, but it is not silent."""
        return self.silence > _STALL_SECONDS

    @property
    def remaining(self) -> float:
        return self.expected - self.elapsed

    @property
    def lateness(self) -> float:
        return max(self.elapsed - self.expected * _LATE_FACTOR - _LATE_SECONDS, self.silence - _STALL_SECONDS)


def work_seconds(candidate: Candidate) -> float:
    return max(candidate.read + candidate.write, 1e-3)


def fleet_seconds(tasks: int, candidates: Sequence[Candidate]) -> float:
    """How long these machines take over this many tasks together, once loaded."""
    return tasks / sum(1 / work_seconds(candidate) for candidate in candidates)


def worth_loading(idle: Candidate, waiting: int, loaded: Sequence[Candidate], goings: Sequence[Going]) -> bool:
    """Not if the machines that have the model loaded will be through the waiting tasks first."""
    if not idle.load or not loaded:
        return True
    return idle.load < fleet_seconds(waiting, loaded) + max([0, *(going.lateness for going in goings)])


def worth_repeating(idle: Candidate, goings: Sequence[Going]) -> bool:
    """If it would overtake each machine that has the task, or that one is later than a load here would take."""
    return all(idle.seconds < going.remaining or idle.load < going.lateness for going in goings)


def patience(job_seconds: float) -> float:
    """How long to wait for some machine to come back. A night's work is worth more of a wait than a moment's."""
    least, most = _PATIENCE_SECONDS
    return min(max(job_seconds, least), most)
