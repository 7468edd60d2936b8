"""The time, here and at the database."""

import logging
from datetime import datetime, timezone
from math import inf

from .._wire import ClockAnswer, Run

_log = logging.getLogger("tickline")

_TOLERANCE = 0.5
_PROMPT = 2.0
"""A slower answer says too little to replace what is known. The first one is awaited for this long."""


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        """Seconds on a clock that is never set."""
        self.wall = 0.0
        """This host's Unix time."""
        self.offset: float | None = None
        """How far this host is ahead of the database."""
        self.unsure_until = inf
        """Before this, no `start_by` is judged."""
        self._correction = 0.0
        self._asked = -inf
        self._answered = False

    def has_expired(self, run: Run) -> bool:
        return run.start_by is not None and self.wall - self._correction > run.start_by.timestamp()

    def uncorrected(self) -> datetime:
        return datetime.fromtimestamp(self.wall, timezone.utc)

    def stamp(self, run: Run) -> datetime:
        """The time to report. A correction is never exact, and must not make the run look early."""
        time = datetime.fromtimestamp(self.wall - self._correction, timezone.utc)
        return max(time, run.fire_at) if self._correction else time

    def ask(self) -> bool:
        """Whether the heartbeat that goes now should ask for the database's time."""
        if self.now < self._asked + (60 if self._answered else 10):
            return False
        self._asked, self._answered = self.now, False
        self.unsure_until = min(self.unsure_until, self.now + _PROMPT)
        return True

    def learn(self, answer: ClockAnswer) -> None:
        least, most = (answer.asked_at - answer.now).total_seconds(), self.wall - answer.now.timestamp()
        if most < least - 1e-3:  # The host's clock was set back meanwhile.
            return
        prompt = most - least <= _PROMPT
        if prompt and (least > _TOLERANCE or most < -_TOLERANCE):
            self.offset = most  # A question may have waited, but an answer comes straight back.
        else:
            self.offset = min(max(0.0 if prompt else self._correction, least), most)
        correction = self.offset if abs(self.offset) > _TOLERANCE else 0.0
        if correction and abs(correction - self._correction) > _TOLERANCE:
            _log.warning("this host's clock is %+.1f s off the database's, which is corrected; check NTP", correction)
        self._correction, self._answered, self.unsure_until = correction, self._answered or prompt, -inf
