"""How hard the worker is pressed, and so how many runs it asks for.

Only time that handlers spend in the slots counts. A slow Kafka fills the slots with claims, which is no backlog.
"""

from collections import deque

LEAD = 0.4
"""The worker asks for as many runs beyond its slots as it starts in this time, which covers their way from MySQL."""
MOST_AHEAD = 1024
_SHORT = 0.8
_QUICK = 0.02
_FAST_RATE = 2000
_PACE_SPAN = 0.25
_HOLD = 1.0
"""What the worker has said of itself stands for this long."""


class Ends:
    """The runs that ended within the last `span` seconds."""

    def __init__(self, span: float = 2 * LEAD) -> None:
        self._span = span
        self._ends: deque[tuple[float, float]] = deque()
        self._seconds = 0.0

    def add(self, now: float, took: float) -> None:
        if took <= _SHORT:
            self.count(now)
            self._ends.append((now, took))
            self._seconds += took

    def count(self, now: float) -> int:
        ends = self._ends
        while ends and ends[0][0] < now - self._span:
            self._seconds -= ends.popleft()[1]
        return len(ends)

    def ahead(self, now: float, slots: int) -> int:
        """How many runs so many slots would start within the lead. A few quick runs say little of the next."""
        count = self.count(now)
        if count < 2:
            return 0
        return min(round(LEAD * slots * count / max(self._seconds, 1e-6)), 4 * count, MOST_AHEAD)


class Load:
    def __init__(self) -> None:
        self.ends = Ends()
        self._quick = Ends(_PACE_SPAN)
        self._now = 0.0
        self._half_used = self._all_used = 0.0
        self._full_until = self._clogged_until = self._fast_until = 0.0

    def pass_time(self, now: float, passed: float, share: float, has_free_slot: bool) -> None:
        """For the `passed` seconds up to `now`, this `share` of the slots had handlers."""
        self._now = now
        if not (share or self._half_used or self._all_used):
            return

        def moved(used: float, grows: bool) -> float:
            return min(used + passed * share, LEAD) if grows else max(used - passed, 0.0)

        self._half_used = moved(self._half_used, share > 0.5)
        self._all_used = moved(self._all_used, share >= 0.9 or (share > 0 and not has_free_slot))
        if self._all_used >= 0.3 and not self.is_fast:
            self.note_full()

    def note_end(self, took: float) -> None:
        self.ends.add(self._now, took)
        if took <= _QUICK:
            self._quick.add(self._now, took)
        if max(self._quick.count(self._now) / _PACE_SPAN, self.ends.count(self._now) / (2 * LEAD)) >= _FAST_RATE:
            self._fast_until = self._now + 2 * LEAD

    def note_full(self) -> None:
        self._full_until = self._now + _HOLD

    def note_waiting(self, runs: int, slots: int) -> None:
        if runs > 2 * self.ends.ahead(self._now, slots) + 32:
            self._clogged_until = self._now + _HOLD

    @property
    def read_ahead(self) -> int:
        """How many runs to claim beyond the slots. Without it, tiny handlers would get one slotful for each claim."""
        return min(self._quick.count(self._now), MOST_AHEAD)

    @property
    def is_full(self) -> bool:
        return self._now < self._full_until

    @property
    def is_clogged(self) -> bool:
        """Whether a run that is sent through this worker's partitions would lie behind a backlog."""
        return self._now < self._clogged_until

    @property
    def is_fast(self) -> bool:
        """Whether the worker gets through a backlog sooner than MySQL could sort it."""
        return self._now < self._fast_until

    @property
    def reads_on(self) -> bool:
        """Whether to take runs that have no slot, in order to hand them back."""
        return (self._half_used >= 0.1 or self.is_full) and not self.is_fast

    @property
    def is_at_rest(self) -> bool:
        return not (self.is_full or self.is_clogged or self.ends.count(self._now))
