"""Which waiting run goes next: slots, handlers' own limits, routing keys, and one delivery of a key at a time."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf

from .._wire import Arrival
from .load import LEAD, MOST_AHEAD, Ends

_MOST_WAITING = 2048
_MOST_WAITING_BYTES = 32 << 20
_LANE_BYTES = 8 << 20
_TIMER_SLACK = 0.002
"""Timers are about this late. A bucket makes up for it, or a small burst would cap the rate."""
_CLAIM_SLACK = 0.05
"""Runs whose claims were held up start together, so only this much time's tokens go to runs that have not started."""

_Lock = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Limits:
    concurrency: int | None = None
    rate: float | None = None
    burst: int = 1
    queue: int = 128


class Lane:
    """One handler's share of the worker."""

    def __init__(self, name: str, limits: Limits) -> None:
        self.name = name
        self.limits = limits
        self.is_limited = limits.concurrency is not None or limits.rate is not None
        self.ends = Ends()
        self.ready: list[Ticket] = []
        """A heap of the waiting runs that hold their locks."""
        self.running = self.starting = self.waiting = self.waiting_bytes = 0
        self.blocked_for = 0.0
        """For how long in all handlers, or the lack of a token, have kept its runs from starting."""
        self._interval = 1 / limits.rate if limits.rate else 0.0
        self._bucket_full_at = -inf

    def has_slot(self) -> bool:
        bunched = (self.starting - self.limits.burst + 1) * self._interval > _CLAIM_SLACK
        return self.running < (self.limits.concurrency or inf) and not bunched

    def token_at(self) -> float:
        return self._bucket_full_at - self._interval * (self.limits.burst - 1)

    def can_start(self, now: float) -> bool:
        return not self.is_limited or (self.has_slot() and self.token_at() <= now)

    def take_token(self, now: float) -> None:
        if self._interval:
            start = now if now > self._bucket_full_at + _TIMER_SLACK else self._bucket_full_at
            self._bucket_full_at = start + self._interval

    def queue_room(self) -> int:
        if not self.is_limited:
            return _MOST_WAITING
        return max(self.limits.queue - self.waiting, 0) if self.waiting_bytes < _LANE_BYTES else 0

    def capacity(self, now: float, worker_slots: int) -> int:
        slots = min(self.limits.concurrency or worker_slots, worker_slots)
        most = slots + min(self.ends.ahead(now, slots), self.limits.queue)
        if self._interval:
            owed = max(self._bucket_full_at - now, 0.0)
            most = min(most, self.running + max(int((LEAD - owed) / self._interval + self.limits.burst), 0))
        return most


@dataclass(slots=True, eq=False)
class Ticket:
    """A run's place in the worker."""

    arrival: Arrival
    lane: Lane
    rank: tuple[int, bool, int] = (0, False, 0)
    locks: list[_Lock] = field(default_factory=list)
    locks_held: int = 0
    blocked_before: float = 0.0
    granted: bool = False
    launched: bool = False

    def __lt__(self, other: "Ticket") -> bool:
        return self.rank < other.rank

    @property
    def blocked_for(self) -> float:
        return self.lane.blocked_for - self.blocked_before

    @property
    def lacks_only_a_slot(self) -> bool:
        return len(self.locks) == self.locks_held == 1 and not self.lane.is_limited


class Slots:
    def __init__(self, concurrency: int, lanes: Iterable[Lane]) -> None:
        self.concurrency = concurrency
        self.running = self.starting = self.waiting = 0
        """`running` counts the granted slots, and `starting` those of them whose claims are under way."""
        self._waiting_bytes = 0
        self._lanes = list(lanes)
        self._all_limited = all(lane.is_limited for lane in self._lanes)
        self._wanted: set[Lane] = set()
        """The lanes in which runs wait."""
        self._locks: dict[_Lock, deque[Ticket]] = {}
        """Each lock that is held, with those who wait for it."""
        self._order = count()

    def add(self, ticket: Ticket) -> None:
        run = ticket.arrival.run
        ticket.rank = (-run.priority, not ticket.arrival.direct, next(self._order))
        ticket.blocked_before = ticket.lane.blocked_for
        # Always in this order, so that no two runs wait for each other.
        if run.routing_key is not None:
            ticket.locks.append(("route", run.routing_key))
        ticket.locks.append(("key", run.key))
        self._count_waiting(ticket, +1)
        self._take_locks(ticket)

    def grant(self, now: float) -> Ticket | None:
        """Gives a slot to the best run that can start."""
        if self.running >= self.concurrency or not self._wanted:
            return None
        ticket = min((lane.ready[0] for lane in self._wanted if lane.ready and lane.can_start(now)), default=None)
        if ticket is not None:
            heappop(ticket.lane.ready)
            ticket.lane.take_token(now)
            ticket.granted = True
            self._count_waiting(ticket, -1)
            self._count_running(ticket.lane, +1, +1)
        return ticket

    def launch(self, ticket: Ticket) -> None:
        ticket.launched = True
        self._count_running(ticket.lane, 0, -1)

    def remove(self, ticket: Ticket) -> None:
        """Frees all that the run holds or waits for."""
        if ticket.granted:
            self._count_running(ticket.lane, -1, 0 if ticket.launched else -1)
        else:
            self._count_waiting(ticket, -1)
            if ticket.locks_held < len(ticket.locks):
                self._locks[ticket.locks[ticket.locks_held]].remove(ticket)
            else:
                ticket.lane.ready.remove(ticket)
                heapify(ticket.lane.ready)
        for lock in reversed(ticket.locks[: ticket.locks_held]):
            if self._locks[lock]:
                heir = self._locks[lock].popleft()
                heir.locks_held += 1
                self._take_locks(heir)
            else:
                del self._locks[lock]

    def pass_time(self, now: float, passed: float) -> float:
        """Counts `passed` towards the waits, and returns the share of the slots that have handlers."""
        share = (self.running - self.starting) / self.concurrency
        for lane in self._wanted:
            own = (lane.running - lane.starting) / (lane.limits.concurrency or inf)
            lane.blocked_for += passed if lane.token_at() > now else passed * max(share, own)
        return share

    def room(self, now: float, ahead: int, *, overflow: bool) -> int:
        """How many more runs to take, if `ahead` may wait for a slot. With `overflow`, also some to hand back."""
        if self._waiting_bytes >= _MOST_WAITING_BYTES:
            return 0
        next_in_line = sum(len(lane.ready) for lane in self._wanted if lane.can_start(now))
        room = min(self.concurrency + ahead - self.running - next_in_line, _MOST_WAITING - self.waiting)
        if self._all_limited:  # With every queue full, whatever is taken would only be sent back.
            room = min(room, sum(lane.queue_room() for lane in self._lanes))
        return max(room, MOST_AHEAD - self.waiting if overflow else 0, 0)

    def next_token_at(self) -> float:
        """When a run that lacks nothing but a token gets it."""
        if self.running >= self.concurrency or not self._wanted:
            return inf
        waiting = (lane for lane in self._wanted if lane.limits.rate and lane.ready and lane.has_slot())
        return min((lane.token_at() for lane in waiting), default=inf)

    def _take_locks(self, ticket: Ticket) -> None:
        for lock in ticket.locks[ticket.locks_held :]:
            if lock in self._locks:
                self._locks[lock].append(ticket)
                return
            self._locks[lock] = deque()
            ticket.locks_held += 1
        heappush(ticket.lane.ready, ticket)

    def _count_waiting(self, ticket: Ticket, change: int) -> None:
        lane, size = ticket.lane, change * len(ticket.arrival.record.value)
        self.waiting += change
        self._waiting_bytes += size
        lane.waiting += change
        lane.waiting_bytes += size
        (self._wanted.add if lane.waiting else self._wanted.discard)(lane)

    def _count_running(self, lane: Lane, running: int, starting: int) -> None:
        self.running += running
        self.starting += starting
        lane.running += running
        lane.starting += starting
