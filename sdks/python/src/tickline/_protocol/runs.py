"""The runs that a worker holds, each from its claim to its end."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any, Protocol

from msgspec import Raw, Struct
from msgspec.json import encode

from .._errors import StopReason
from .._json import ABSENT, KIB, cut
from .._wire import ERROR_BYTES, Arrival, Delivery, Outcome, ResultsPage, Run, millis
from .clock import Clock
from .load import Load
from .memory import Latest
from .outbox import Batch, Field, Outbox
from .slots import Lane, Slots, Ticket

_log = logging.getLogger("tickline")

_PATIENCE = 0.6
"""A movable run is handed back when handlers have kept it from a slot for this long."""
_ANNOUNCED_PATIENCE = 1.0
"""The same for any run that was reported as started before it had a slot."""
_LISTED_BYTES = 700 * KIB
"""A heartbeat lists every run, and must fit one record."""

News = tuple[Field, dict[str, Any]]
"""An item of a report, still without its run's key and delivery."""


class Ending(Struct):
    outcome: Outcome
    error: str | None = None
    result: Raw = ABSENT
    retry_after: float | None = None
    nothing_to_do: bool = False
    subtasks: int | None = None
    reduce: str | None = None
    unreported: Sequence[News] = ()

    @staticmethod
    def stopped(reason: StopReason, run: Run) -> "Ending":
        if reason is StopReason.TIMED_OUT:
            return Ending("timed_out", f"the handler ran past its timeout of {(run.timeout_ms or 0) / 1000:g} s")
        if reason is StopReason.CANCELLED:
            return Ending("cancelled", "the run was cancelled while it ran")
        return Ending("returned", "the worker left before the handler had ended")


class Handle(Protocol):
    """A handler at work. No method may block."""

    @property
    def cleanup_time(self) -> float: ...
    def stop(self, reason: StopReason) -> None: ...
    def news(self, *, final: bool) -> Iterable[News]: ...
    def receive(self, page: ResultsPage) -> None: ...


@dataclass(slots=True, eq=False)
class Held(Ticket):
    committed: bool = False
    claim: Batch | None = None
    """The batch that reports it as started."""
    handle: Handle | None = None
    started_at: datetime | None = None
    since: float = 0.0
    stop_reason: StopReason | None = None
    alarm: float = inf
    """Its timeout; and once it is told to stop, when it counts as stuck."""
    over: bool = False
    """It is no longer this worker's, although its handler may go on."""


class Runs:
    def __init__(self, clock: Clock, outbox: Outbox, slots: Slots, start: Callable[[Held], Handle]) -> None:
        self._clock, self._outbox, self._slots, self._start = clock, outbox, slots, start
        self.load = Load()
        self.held: dict[tuple[str, int], Held] = {}
        """Exactly those that were reported as queued or started, and not as finished."""
        self.stuck: set[Held] = set()
        """Handlers that did not stop. Their ends are reported, but they keep their slots and their keys."""
        self.next_alarm = inf
        self._starting: list[Held] = []
        self._uncommitted: list[Held] = []
        self._spent = Latest()
        self._listed_bytes = 0

    def knows(self, run: Run) -> bool:
        """Whether this very delivery is held, or has lately run."""
        identity = (run.key, run.delivery)
        return identity in self.held or identity in self._spent

    def would_wait_long(self, run: Run, lane: Lane) -> bool:
        return not lane.queue_room() or any(held.arrival.run.key == run.key for held in self.stuck)

    def listable(self) -> int:
        """How many more runs, with the longest of keys, a heartbeat could list."""
        return max(_LISTED_BYTES - self._listed_bytes, 0) // KIB

    def listed(self) -> list[Delivery]:
        return [Delivery(*identity) for identity in self.held]

    def claim(self, arrivals: Iterable[tuple[Arrival, Lane]]) -> None:
        """Reports each as started if it gets a slot, and otherwise as queued."""
        for arrival, lane in arrivals:
            run, held = arrival.run, Held(arrival, lane, committed=arrival.direct)
            self.held[run.key, run.delivery] = held
            self._listed_bytes += _listed_size(run)
            if not arrival.direct:
                self._uncommitted.append(held)
            self._slots.add(held)
            self.fill_slots()
            if held.granted:
                continue
            # Behind quick handlers a slot is moments away, and a second report would cost more than the wait.
            ahead = self.load.read_ahead
            is_near = self._slots.waiting <= ahead if arrival.record.movable else ahead and not arrival.direct
            if is_near and held.lacks_only_a_slot:
                held.claim = self.report(run, "started", {"at": self._clock.stamp(run)})
            else:
                self.report(run, "queued", {"at": self._clock.stamp(run)})

    def settle(self, *, committed: bool) -> None:
        """A run whose offset is not committed is not ours. Once heartbeats leave it out, Tickline takes it back."""
        claimed, self._uncommitted = self._uncommitted, []
        for held in claimed:
            held.committed = committed
            if not committed and not held.over:
                self._unlist(held)
                self._slots.remove(held)
        self.launch_claimed()

    def fill_slots(self) -> None:
        while (held := self._slots.grant(self._clock.now)) is not None:
            assert isinstance(held, Held)
            run = held.arrival.run
            if self._clock.has_expired(run):
                self.end(held, Ending("expired"))
                continue
            held.claim = held.claim or self.report(run, "started", {"at": self._clock.stamp(run)})
            self._launch_or_keep(held)

    def launch_claimed(self) -> None:
        starting, self._starting = self._starting, []
        for held in starting:
            if not held.over:
                self._launch_or_keep(held)

    def _launch_or_keep(self, held: Held) -> None:
        run = held.arrival.run
        if not (held.committed and held.claim and held.claim.acknowledged):
            self._starting.append(held)
        elif self._clock.has_expired(run):  # The claim took long, as in an outage.
            self.end(held, Ending("expired"))
        else:
            held.started_at, held.since = self._clock.stamp(run), self._clock.now
            if run.timeout_ms is not None:
                self._set_alarm(held, run.timeout_ms / 1000)
            self._slots.launch(held)
            try:
                held.handle = self._start(held)
            except RuntimeError as error:  # The system has no thread to give, or the event loop is closed.
                _log.error("%s: cannot start the handler: %s", run.key, error)
                self.end(held, Ending("snoozed", f"cannot start the handler: {error}", retry_after=2))

    def stop(self, runs: Iterable[Held], reason: StopReason) -> None:
        for held in list(runs):
            if held.handle is None:
                self.end(held, Ending(Ending.stopped(reason, held.arrival.run).outcome))
            elif held.stop_reason is None:
                held.stop_reason = reason
                held.handle.stop(reason)
                self._set_alarm(held, held.handle.cleanup_time)

    def _set_alarm(self, held: Held, delay: float) -> None:
        held.alarm = self._clock.now + delay
        self.next_alarm = min(self.next_alarm, held.alarm)

    def ring_alarms(self) -> None:
        for held in [held for held in self.held.values() if held.alarm <= self._clock.now]:
            if held.stop_reason is None:
                self.stop([held], StopReason.TIMED_OUT)
                continue
            advice = "the handler did not stop and may still be running; have it watch ctx.stop_reason"
            _log.error("%s: %s", held.arrival.run.key, advice)
            ending = Ending.stopped(held.stop_reason, held.arrival.run)
            self._report_end(held, Ending(ending.outcome, f"{ending.error}; {advice}"))
            self.stuck.add(held)
        self.next_alarm = min((held.alarm for held in self.held.values()), default=inf)

    def give_up(self, outcome: Outcome, test: Callable[[Held], bool]) -> None:
        """Ends the runs that have no slot and pass the test."""
        for held in [held for held in self.held.values() if not held.granted and test(held)]:
            self.end(held, Ending(outcome))

    def hand_back_movable(self) -> None:
        if self._slots.waiting and not self.load.is_fast:
            self.load.note_waiting(self._slots.waiting, self._slots.concurrency)
            self.give_up("busy", lambda held: held.arrival.record.movable and held.blocked_for >= _PATIENCE)

    def sweep(self) -> None:
        """What is done once a second."""
        self.give_up("expired", lambda held: self._clock.has_expired(held.arrival.run))
        self.give_up("busy", lambda held: held.claim is not None and held.blocked_for >= _ANNOUNCED_PATIENCE)
        # While Kafka is behind, logs stay where their size is bounded.
        for held in self.held.values():
            if held.handle is not None and not self._outbox.is_backed_up:
                for name, item in held.handle.news(final=False):
                    self.report(held.arrival.run, name, item)

    def end(self, held: Held, ending: Ending) -> None:
        if held in self.stuck:
            self.stuck.remove(held)
            _log.info("%s: the handler that did not stop has ended", held.arrival.run.key)
        else:
            self._report_end(held, ending)
        self._slots.remove(held)
        held.handle = None  # They refer to each other.

    def _report_end(self, held: Held, ending: Ending) -> None:
        run = held.arrival.run
        self._unlist(held)
        if held.handle is not None:
            took = self._clock.now - held.since
            self.load.note_end(took)
            if held.lane.is_limited:
                held.lane.ends.add(self._clock.now, took)
            self._spent.note((run.key, run.delivery))
            for name, item in (*held.handle.news(final=True), *ending.unreported):
                self.report(run, name, item)
        self.report_finished(run, ending, held.started_at)

    def report_finished(self, run: Run, ending: Ending, started_at: datetime | None = None) -> None:
        if ending.outcome == "busy":
            self.load.note_full()
        at = self._clock.stamp(run)
        fields = {
            "outcome": ending.outcome,
            "started_at": started_at,
            "at": max(at, started_at or at),  # The clock may have been set back meanwhile.
            "error": cut(ending.error, ERROR_BYTES) if ending.error else None,
            "result": ending.result or None,
            "retry_after_ms": None if ending.retry_after is None else millis(ending.retry_after),
            "nothing_to_do": ending.nothing_to_do or None,
            "subtasks": ending.subtasks,
            "reduce": ending.reduce,
        }
        self.report(run, "finished", {name: value for name, value in fields.items() if value is not None})

    def report(self, run: Run, name: Field, item: dict[str, Any]) -> Batch:
        delivery = {} if name == "results_wanted" else {"delivery": run.delivery}
        return self._outbox.add(name, {"key": run.key, **delivery, **item})

    def _unlist(self, held: Held) -> None:
        run, held.over = held.arrival.run, True
        del self.held[run.key, run.delivery]
        self._listed_bytes -= _listed_size(run)


def _listed_size(run: Run) -> int:
    return len(encode(run.key)) + 32
