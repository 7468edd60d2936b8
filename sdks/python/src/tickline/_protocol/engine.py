"""One worker's life: the answer to each record, heartbeats, and leaving."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from .._errors import StopReason
from .._json import UNREADABLE
from .._wire import Arrival, Record, Undecodable, millis, read_control
from .clock import Clock
from .memory import Latest
from .outbox import Outbox
from .runs import Ending, Handle, Held, Runs
from .slots import Lane, Limits, Slots

_log = logging.getLogger("tickline")

ANY_NAME = "*"
SCRIPTS = "#!"

_LOOK_EVERY = 0.05
"""How often waits and the load are looked at, while they can change."""
_BEATS_APART = 0.2
_FAREWELL = 6.0
"""How long a worker that has left waits for Kafka, if no result depends on it."""


@dataclass(frozen=True, slots=True)
class Profile:
    id: str
    host: str
    client: str
    handlers: Mapping[str, Limits]
    concurrency: int
    grace: float
    drain_timeout: float


class _Capacity(NamedTuple):
    runs: int
    handlers: dict[str, int]
    partitions: list[int]
    full: bool

    def differs_much_from(self, old: "_Capacity") -> bool:
        numbers = [(self.runs, old.runs), *zip(self.handlers.values(), old.handlers.values(), strict=True)]
        moved = any(abs(new - was) > was // 4 for new, was in numbers)
        return moved or self.full != old.full or self.partitions != old.partitions


class _Offer(NamedTuple):
    items: Sequence[Arrival | Undecodable]
    reply: Callable[[bool], object]


class Engine:
    """Call `tick`, then say what has happened, then call `advance`. Do so again by `wake_at` at the latest.

    `send` gets records to write in order, and is not called again before `acknowledge`. `start` starts a handler.
    Neither may block, or call the engine.
    """

    def __init__(
        self, profile: Profile, send: Callable[[list[bytes]], object], start: Callable[[Held], Handle]
    ) -> None:
        self._profile, self._send = profile, send
        self._lanes = {name: Lane(name, limits) for name, limits in profile.handlers.items()}
        self._slots = Slots(profile.concurrency, self._lanes.values())
        self._clock = Clock()
        self.outbox = Outbox(profile.id)
        self.runs = Runs(self._clock, self.outbox, self._slots, start)
        self.state: Literal["starting", "online", "draining", "offline"] = "starting"
        self._cancels = Latest()
        self._offer: _Offer | None = None
        self._direct: list[Arrival] = []
        self._partitions: list[int] = []
        self._gets_movable = False
        """The last run that came could be handed back, so the next probably can too."""
        self._told, self._told_at = self._capacity(), -inf
        self._beat_at = self._sweep_at = self._look_at = 0.0
        self._deadline = inf
        """While draining, until when handlers may run. Once offline, until when Kafka may take the last reports."""
        self._said_offline = False

    def tick(self, now: float, wall: float) -> None:
        # A longer gap is the process standing still, which is no handler's doing.
        passed = min(now - self._clock.now, 2 * _LOOK_EVERY)
        self._clock.now, self._clock.wall = now, wall
        share = self._slots.pass_time(now, passed)
        has_free_slot = self._slots.running < self._slots.concurrency
        self.runs.load.pass_time(now, passed, share if self._gets_movable else 0.0, has_free_slot)

    def go_online(self) -> None:
        """The control topic has been read to its end."""
        if self.state == "starting":
            self.state = "online"

    def room(self) -> int:
        """How many records to offer now."""
        if self.state != "online" or self.outbox.is_backed_up:
            return 0
        load = self.runs.load
        room = self._slots.room(self._clock.now, load.read_ahead, overflow=self._gets_movable and load.reads_on)
        return min(room, self.runs.listable())

    def offer(self, items: Sequence[Arrival | Undecodable], reply: Callable[[bool], object]) -> None:
        """`reply(True)` asks for their offsets to be committed, and then for `settle`. False leaves them to others."""
        self._offer = _Offer(items, reply)

    def settle(self, *, committed: bool) -> None:
        self.runs.settle(committed=committed)
        if not committed:
            self._beat_at = 0.0

    def assign(self, partitions: Iterable[int]) -> None:
        self._partitions = sorted(partitions)
        self._announce_capacity()

    def acknowledge(self) -> None:
        self.outbox.acknowledge()
        self.runs.launch_claimed()

    def obey(self, record: Record, *, old: bool) -> None:
        """Of an `old` message to all workers, only the cancels still hold."""
        try:
            message = read_control(record.value)
        except UNREADABLE as error:
            _log.warning("ignoring the unreadable control message at offset %d: %s", record.offset, error)
            return
        if message.worker not in (None, self._profile.id):
            return
        runs = self.runs
        for cancel in message.cancel:
            self._cancels.note(cancel.key, cancel.delivery)
        if message.cancel:
            meant = (held for (key, delivery), held in runs.held.items() if delivery <= self._cancels[key])
            runs.stop(meant, StopReason.CANCELLED)
        if old and message.worker is None:
            return
        if message.clock and message.worker:
            self._clock.learn(message.clock)
        if message.run:
            self._direct.append(Arrival(message.run.data, record, direct=True))
        if message.results:
            for (key, _), held in runs.held.items():
                if key == message.results.key and held.handle:
                    held.handle.receive(message.results)
        if message.drain:
            self.leave()

    def leave(self, *, at_once: bool = False) -> None:
        """Starts the drain. `at_once` ends the wait for handlers, and after that the wait for Kafka."""
        now = self._clock.now
        if self.state == "starting":
            self.state, self._deadline, self._said_offline = "offline", now, True
        elif self.state == "online":
            self.state, self._deadline, self._beat_at = "draining", now + self._profile.drain_timeout, 0.0
            self.runs.give_up("returned", lambda _: True)
            _log.info("the worker is draining, with %d runs", len(self.runs.held))
        if at_once:
            self._deadline = now

    @property
    def has_left(self) -> bool:
        is_heard = self._said_offline and self.outbox.in_flight is None and not self.outbox.has_news
        return self.state == "offline" and (is_heard or self._clock.now >= self._deadline)

    def advance(self) -> None:
        """Does all that has become possible."""
        if self.state == "starting":
            return
        now, runs = self._clock.now, self.runs
        if self.state == "draining" and now >= self._deadline:
            runs.stop(runs.held.values(), StopReason.DRAINING)
        if now >= runs.next_alarm:
            stuck = len(runs.stuck)
            runs.ring_alarms()
            self._beat_at = self._beat_at if len(runs.stuck) == stuck else 0.0
        runs.fill_slots()
        if now >= self._sweep_at:
            self._sweep_at = now + 1
            runs.sweep()
        if self._offer or self._direct:
            self._answer_arrivals()
        if now >= self._look_at:
            self._look_at = now + _LOOK_EVERY
            if self._gets_movable:
                runs.hand_back_movable()
                self._announce_capacity()
        runs.fill_slots()
        if self.state == "draining" and not runs.held:
            patience = self._deadline if self.outbox.unreported_endings else now
            self.state, self._deadline, self._beat_at = "offline", max(patience, now + _FAREWELL), 0.0
        if self.outbox.in_flight is None:
            if now >= self._beat_at and not self._said_offline:
                self._beat()  # Last in its batch, so its list of runs is exact there.
            if self.outbox.has_news:
                self._send(self.outbox.seal())

    def wake_at(self) -> float:
        if self.state == "starting":
            return inf
        now, runs = self._clock.now, self.runs
        can_beat = self.outbox.in_flight is None and not self._said_offline
        is_restless = self._slots.waiting or (self._gets_movable and (runs.held or not runs.load.is_at_rest))
        return min(
            self._sweep_at,
            runs.next_alarm,
            self._slots.next_token_at(),
            self._beat_at if can_beat else inf,
            self._look_at if is_restless else inf,
            self._clock.unsure_until if self._clock.unsure_until > now else inf,
            self._deadline if self._deadline > now else inf,
        )

    def _answer_arrivals(self) -> None:
        if self._offer and self.state != "online":
            self._offer.reply(False)
            self._offer = None
        items = [*self._direct, *(self._offer.items if self._offer else ())]
        is_unsure = self.state == "online" and self._clock.now < self._clock.unsure_until
        if is_unsure and any(isinstance(item, Arrival) and item.run.start_by for item in items):
            return
        offer, self._offer, self._direct = self._offer, None, []
        self.runs.claim(self._admit(items))
        if offer:
            self.outbox.open.waiters.append(lambda: offer.reply(True))

    def _admit(self, items: Iterable[Arrival | Undecodable]) -> Iterator[tuple[Arrival, Lane]]:
        """Yields the runs to claim, and answers the rest. Each is judged after the one before has been claimed."""
        for item in items:
            if isinstance(item, Undecodable):
                _log.warning("setting aside offset %d of partition %d: %s", item.offset, item.partition, item.error)
                self.outbox.add("undecodable", item)
            elif not self.runs.knows(item.run):
                self._gets_movable = item.record.movable or (item.direct and self._gets_movable)
                verdict = self._judge(item)
                if isinstance(verdict, Lane):
                    yield item, verdict
                else:
                    self.runs.report_finished(item.run, verdict)

    def _judge(self, arrival: Arrival) -> Lane | Ending:
        run, me = arrival.run, self._profile.id
        if run.delivery <= self._cancels[run.key]:
            return Ending("cancelled")
        if self.state != "online":
            return Ending("returned")
        if run.script is not None:
            lane, lack = self._lanes.get(SCRIPTS), "runs no scripts, and the job has one"
        else:
            lane = (run.handler != SCRIPTS and self._lanes.get(run.handler)) or self._lanes.get(ANY_NAME)
            lack = f"has no handler named {run.handler!r}"
        if lane is None:
            return Ending("no_handler", f"worker {me} {lack}")
        if self._clock.has_expired(run):
            return Ending("expired")
        may_go_back = arrival.record.movable or (not arrival.direct and run.routing_key is None)
        if may_go_back and self.runs.would_wait_long(run, lane):
            return Ending("busy")
        return lane

    def _capacity(self) -> _Capacity:
        now, load, slots = self._clock.now, self.runs.load, self._slots.concurrency
        usable = slots - len(self.runs.stuck)
        return _Capacity(
            # Behind a backlog, one run more: the best of all must be here already when a slot comes free.
            runs=usable + max(load.ends.ahead(now, usable), int(load.is_clogged)),
            handlers={name: lane.capacity(now, slots) for name, lane in self._lanes.items() if lane.is_limited},
            partitions=[] if load.is_clogged else self._partitions,
            full=load.is_full,
        )

    def _announce_capacity(self) -> None:
        if self._capacity().differs_much_from(self._told):
            self._beat_at = min(self._beat_at, self._told_at + _BEATS_APART)

    def _beat(self) -> None:
        profile, clock = self._profile, self._clock
        self._told, self._told_at, self._beat_at = self._capacity(), clock.now, clock.now + profile.grace / 5
        self._said_offline = self.state == "offline"
        heartbeat = {
            "at": clock.uncorrected(),
            "state": self.state,
            "handlers": list(self._lanes),
            "concurrency": profile.concurrency,
            "grace_ms": millis(profile.grace),
            "runs": self.runs.listed(),
            "capacity": self._told._asdict(),
            "host": profile.host,
            "client": profile.client,
            "stuck": len(self.runs.stuck),
            "clock_wanted": not self._said_offline and clock.ask(),
        }
        if clock.offset is not None:
            heartbeat["clock_offset_ms"] = round(clock.offset * 1000)
        self.outbox.add("heartbeat", heartbeat)
