"""The protocol's rules, with the time, Kafka and the handlers played by the test."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import pairwise
from typing import Any

import pytest

from tickline import StopReason
from tickline._output import RunLog
from tickline._protocol.engine import Engine, Profile
from tickline._protocol.memory import Latest
from tickline._protocol.outbox import RECORD_BYTES
from tickline._protocol.runs import Ending, Held, News
from tickline._protocol.slots import Limits
from tickline._wire import Record, read_run

START = 1_800_000_000


def time_text(seconds: float) -> str:
    return datetime.fromtimestamp(START + seconds, timezone.utc).isoformat()


def event(key: str, **fields: object) -> dict[str, object]:
    run = {"key": key, "line": "l", "name": key, "handler": "plain", "payload": None, "fire_at": time_text(-600)}
    return {"data": run | {"attempt": 1, "delivery": 1, "unheard_of": [1]} | fields}


@dataclass
class FakeHandle:
    held: Held
    at: float
    cleanup_time: float = 2
    told: StopReason | None = None

    def stop(self, reason: StopReason) -> None:
        self.told = reason

    def news(self, *, final: bool) -> list[News]:
        return []

    def receive(self, page: object) -> None:
        pass


@dataclass
class World:
    """Every report passes through `_read`, which checks what the tracker relies on."""

    concurrency: int = 2
    handlers: dict[str, Limits] = field(default_factory=lambda: {"plain": Limits()})

    def __post_init__(self) -> None:
        self.now = 0.0
        self.in_flight: list[bytes] | None = None
        self.asked_to_commit: bool | None = None
        self.is_claiming = False
        self.running: dict[str, FakeHandle] = {}
        self.starts: list[FakeHandle] = []
        self.reports: list[dict[str, Any]] = []
        self.open: set[tuple[str, int]] = set()
        self.started: set[tuple[str, int]] = set()
        self.uncommitted: set[tuple[str, int]] = set()
        self.dropped: set[tuple[str, int]] = set()
        profile = Profile("me", "host", "test", self.handlers, self.concurrency, grace=10, drain_timeout=5)
        self.engine = Engine(profile, self._send, self._start)
        self.engine.tick(0, START)
        self.engine.go_online()
        self.engine.advance()

    def _send(self, records: list[bytes]) -> None:
        assert self.in_flight is None
        assert all(len(record) <= RECORD_BYTES for record in records)
        self.in_flight, self.dropped_when_sent = records, set(self.dropped)

    def _start(self, held: Held) -> FakeHandle:
        run = held.arrival.run
        assert (run.key, run.delivery) in self.started - self.uncommitted - self.dropped
        assert run.key not in self.running
        others = [handle.held.arrival.run for handle in self.running.values()]
        assert len(others) < self.concurrency
        assert sum(other.handler == run.handler for other in others) < (held.lane.limits.concurrency or 1e9)
        assert run.routing_key is None or all(other.routing_key != run.routing_key for other in others)
        self.running[run.key] = FakeHandle(held, self.now)
        self.starts.append(self.running[run.key])
        return self.running[run.key]

    def _read(self, report: dict[str, Any]) -> None:
        def named(items: list[dict[str, Any]]) -> set[tuple[str, int]]:
            return {(item["key"], item["delivery"]) for item in items}

        assert self.reports or "heartbeat" in report
        self.reports.append(report)
        self.started |= named(report.get("started", []))
        self.open |= named(report.get("queued", []) + report.get("started", []))
        self.open -= named(report.get("finished", []))
        if "heartbeat" in report:
            assert named(report["heartbeat"]["runs"]) == self.open - self.dropped_when_sent

    def offer(self, *events: object, movable: bool = False) -> None:
        items = [read_run(Record("runs", 0, 7, json.dumps(each).encode(), movable=movable)) for each in events]
        fresh = [item.run for item in items if hasattr(item, "run") and not self.engine.runs.knows(item.run)]
        self.uncommitted, self.is_claiming = {(run.key, run.delivery) for run in fresh}, True
        self.engine.offer(items, lambda reply: setattr(self, "asked_to_commit", reply))
        self.engine.advance()

    def acknowledge(self) -> None:
        if self.in_flight is not None:
            records, self.in_flight = self.in_flight, None
            for record in records:
                self._read(json.loads(record))
            self.engine.acknowledge()
            self.engine.advance()

    def commit(self, *, succeeds: bool = True) -> None:
        if self.asked_to_commit is not None:
            asked, self.asked_to_commit, self.is_claiming = self.asked_to_commit, None, False
            if not succeeds:
                self.dropped |= self.uncommitted
            self.uncommitted = set()
            if asked:
                self.engine.settle(committed=succeeds)
                self.engine.advance()

    def settle(self) -> None:
        while self.in_flight is not None or self.asked_to_commit is not None:
            self.acknowledge()
            self.commit()

    def take(self, *events: object, movable: bool = False) -> None:
        self.offer(*events, movable=movable)
        self.settle()

    def tell(self, *, old: bool = False, **message: object) -> None:
        self.engine.obey(Record("control", 0, 0, json.dumps(message).encode()), old=old)
        self.engine.advance()

    def end(self, key: str, ending: Ending | None = None) -> None:
        self.engine.runs.end(self.running.pop(key).held, ending or Ending("succeeded"))
        self.engine.advance()

    def wait(self, seconds: float, *, kafka_is_up: bool = True) -> None:
        """Wakes the engine only when it has asked for that."""
        until = self.now + seconds
        while self.now < until:
            if kafka_is_up:
                self.settle()
            wake_at = self.engine.wake_at()
            assert wake_at > self.now, "the engine would spin"
            self.now = min(wake_at, until)
            self.engine.tick(self.now, START + self.now)
            self.engine.advance()
        if kafka_is_up:
            self.settle()

    def all(self, name: str) -> list[Any]:
        return [item for report in self.reports for item in report.get(name, [])]

    def outcomes(self) -> dict[str, str]:
        self.settle()
        return {item["key"]: item["outcome"] for item in self.all("finished")}

    def heartbeat(self) -> Any:
        return [report["heartbeat"] for report in self.reports if "heartbeat" in report][-1]


def test_a_handler_starts_only_after_its_claim_is_acknowledged_and_committed() -> None:
    world = World()
    world.settle()
    world.offer(event("a"))
    assert (world.asked_to_commit, world.running) == (None, {})
    world.acknowledge()
    assert (world.asked_to_commit, world.running) == (True, {})
    world.commit()
    assert list(world.running) == ["a"]


def test_runs_whose_commit_fails_are_dropped_without_an_ending() -> None:
    world = World()
    world.settle()
    world.offer(event("a"), event("b"), event("c"))
    world.acknowledge()
    world.commit(succeeds=False)
    assert (world.outcomes(), world.heartbeat()["runs"], world.running, world.engine.room()) == ({}, [], {}, 2)


def test_each_record_gets_one_answer_and_a_second_copy_none() -> None:
    world = World(concurrency=1)
    world.tell(cancel=[{"key": "unwanted", "delivery": 2}], old=True)
    world.wait(2.1)
    refused = [
        event("unwanted"),
        event("late", start_by=time_text(1)),
        event("odd", handler="?"),
        event("s", script=""),
    ]
    world.take(event("a"), event("a"), event("b"), "no run", event(""), *refused)
    world.end("a")
    world.take(event("a"))
    assert [[item["key"] for item in world.all(name)] for name in ("queued", "started")] == [["b"], ["a", "b"]]
    assert [item["value"][:8] for item in world.all("undecodable")] == ['"no run"', '{"data":']
    expected = {"unwanted": "cancelled", "late": "expired", "odd": "no_handler", "s": "no_handler", "a": "succeeded"}
    assert world.outcomes() == expected


def test_only_the_script_handler_gets_scripts_and_the_fallback_gets_all_else() -> None:
    world = World(concurrency=3, handlers={"*": Limits(), "#!": Limits()})
    world.take(event("a", script="true"), event("b"), event("c", handler="#!"))
    assert [handle.held.lane.name for handle in world.starts] == ["#!", "*", "*"]


def test_the_best_run_starts_first() -> None:
    world = World(concurrency=1)
    world.take(event("first"), event("old"), event("low", priority=-1), event("young"), event("high", priority=1))
    world.tell(worker="me", run=event("direct"))
    world.tell(worker="another", run=event("not mine"))
    while world.running:
        world.wait(0.1)
        world.end(next(iter(world.running)))
        world.settle()
    assert list(world.outcomes()) == ["first", "high", "direct", "old", "young", "low"]


def test_a_handler_that_does_not_stop_is_reported_once_and_keeps_its_slot_and_key() -> None:
    world = World()
    world.take(event("a", timeout_ms=1000))
    world.wait(1.01)
    assert (world.running["a"].told, world.outcomes()) == (StopReason.TIMED_OUT, {})
    world.wait(2)
    assert (world.outcomes(), world.heartbeat()["stuck"], world.engine.room()) == ({"a": "timed_out"}, 1, 1)
    world.take(event("a", delivery=2))
    world.end("a")
    world.wait(2)
    assert [item["outcome"] for item in world.all("finished")] == ["timed_out", "busy"]
    assert (world.heartbeat()["stuck"], world.engine.room()) == (0, 2)


def test_a_full_worker_reads_on_and_hands_back_only_what_is_movable() -> None:
    world = World()
    world.engine.assign([3, 0])
    world.take(event("a"), event("b"), event("fixed", routing_key="k"))
    world.wait(1)
    assert world.engine.room() == 0
    world.take(event("movable"), movable=True)
    world.wait(0.5)
    assert (world.outcomes(), world.engine.room() > 500) == ({}, True)
    world.wait(0.2)
    assert world.outcomes() == {"movable": "busy"}
    assert world.heartbeat()["capacity"] == {"runs": 2, "handlers": {}, "partitions": [0, 3], "full": True}
    world.end("a")
    world.end("b")
    world.wait(1.5)
    assert not world.heartbeat()["capacity"]["full"]


def test_a_slow_kafka_is_not_taken_for_a_backlog() -> None:
    world = World()
    world.settle()
    world.offer(event("a"), event("b"), event("c"), movable=True)
    world.wait(5, kafka_is_up=False)
    assert (world.outcomes(), world.heartbeat()["capacity"]["full"]) == ({}, False)


def test_a_rate_gives_its_burst_and_then_spaces_the_starts() -> None:
    world = World(concurrency=50, handlers={"plain": Limits(rate=10, burst=3, queue=20)})
    world.take(*(event(f"{index}") for index in range(25)))
    world.wait(3)
    assert [round(handle.at, 3) for handle in world.starts] == [0, 0, *(index / 10 for index in range(21))]
    assert world.outcomes() == {"23": "busy", "24": "busy"}


def test_quick_handlers_make_the_worker_claim_ahead_with_one_report_each() -> None:
    world = World()
    for index in range(10):
        world.take(event(f"{index}"))
        world.end(f"{index}")
    assert world.engine.room() == 12
    world.take(*(event(f"ahead-{index}") for index in range(12)))
    assert (world.all("queued"), len(world.all("started")), len(world.running)) == ([], 22, 2)
    world.tell(worker="me", run=event("direct"))
    world.wait(2.1)
    assert Counter(world.outcomes().values()) == {"succeeded": 10, "busy": 10}


@pytest.mark.parametrize(("ahead", "outcome"), [(120, "succeeded"), (0.3, "expired"), (-120, "expired")])
def test_start_by_is_judged_by_the_databases_clock(ahead: float, outcome: str) -> None:
    world = World()
    world.take(event("a", start_by=time_text(-60 if ahead > 0 else 60)))
    assert (world.heartbeat()["clock_wanted"], world.all("started"), world.outcomes()) == (True, [], {})
    world.tell(worker="me", clock={"asked_at": time_text(0), "now": time_text(-ahead)})
    world.wait(2.5)
    if world.running:
        world.end("a")
    assert world.outcomes() == {"a": outcome}
    assert world.heartbeat()["clock_offset_ms"] == round(ahead * 1000)


def test_a_slow_answer_is_not_taken_for_a_wrong_clock() -> None:
    world = World()
    world.wait(30)
    world.tell(worker="me", clock={"asked_at": time_text(0), "now": time_text(0.005)})
    world.wait(3)
    assert world.heartbeat()["clock_offset_ms"] == 0


def test_a_drain_returns_what_waits_then_stops_what_runs_and_says_offline_last() -> None:
    world = World()
    world.take(event("quick"), event("slow"), event("waiting"))
    world.tell(drain=True, old=True)
    assert world.engine.state == "online"
    world.tell(drain=True)
    world.offer(event("too late"))
    assert world.asked_to_commit is False
    world.end("quick")
    world.wait(5.1)
    assert (world.running["slow"].told, world.heartbeat()["state"]) == (StopReason.DRAINING, "draining")
    world.end("slow", Ending("returned"))
    assert not world.engine.has_left
    assert world.outcomes() == {"waiting": "returned", "quick": "succeeded", "slow": "returned"}
    assert (world.reports[-1]["heartbeat"]["state"], world.engine.has_left) == ("offline", True)


def test_large_news_is_split_into_records_that_fit() -> None:
    world = World(concurrency=400)
    world.take(*(event(f"{index}") for index in range(400)))
    for key in list(world.running):
        world.end(key, Ending("failed", "\x01" * 9000))
    assert len(world.outcomes()) == 400
    assert {(len(item["error"].encode()), item["error"][-7:]) for item in world.all("finished")} == {(4096, "… [cut]")}


@pytest.mark.parametrize("seed", range(60))
def test_whatever_happens_heartbeats_are_exact_limits_hold_and_each_run_ends_once(seed: int) -> None:
    dice = random.Random(seed)
    world = World(3, {"plain": Limits(), "few": Limits(concurrency=1, queue=3), "paced": Limits(rate=5)})
    deliveries, order = Counter[str](), dict[tuple[str, int], int]()

    def fresh() -> dict[str, object]:
        key = f"key-{dice.randrange(25)}"
        deliveries[key] += 1
        order[key, deliveries[key]] = len(order)
        return event(
            key,
            delivery=deliveries[key],
            handler=dice.choice([*world.handlers, "plain", "unknown"]),
            priority=dice.randrange(3),
            routing_key=dice.choice([None, None, "x", "y"]),
            timeout_ms=dice.choice([None, 300]),
            start_by=dice.choice([None, None, time_text(world.now + 0.5)]),
        )

    for _ in range(250):
        match dice.randrange(9):
            case 0 if not world.is_claiming and (room := world.engine.room()):
                world.offer(*(fresh() for _ in range(min(room, 4))), movable=dice.random() < 0.5)
            case 1 | 2:
                world.acknowledge()
            case 3:
                world.commit(succeeds=dice.random() < 0.9)
            case 4 | 5 if world.running:
                world.end(dice.choice(sorted(world.running)))
            case 6:
                world.wait(dice.choice([0.001, 0.1, 1.5]), kafka_is_up=False)
            case 7 if dice.random() < 0.3:
                world.tell(cancel=[{"key": f"key-{dice.randrange(25)}", "delivery": 2}])
            case 8 if dice.random() < 0.3 and not world.is_claiming:
                world.tell(worker="me", run=fresh())
    world.wait(3)
    world.tell(drain=True)
    world.wait(7.5)

    assert (world.engine.has_left, world.heartbeat()["runs"]) == (True, [])
    endings = Counter((item["key"], item["delivery"]) for item in world.all("finished"))
    assert set(endings.values()) == {1}
    assert endings.keys() | world.dropped == order.keys()
    for route in "xy":
        runs = [run for handle in world.starts if (run := handle.held.arrival.run).routing_key == route]
        assert all(order[a.key, a.delivery] < order[b.key, b.delivery] for a, b in pairwise(runs))


@pytest.mark.parametrize("seed", range(20))
def test_a_log_is_sent_at_its_true_offsets_with_both_ends_and_in_bounded_pieces(seed: int) -> None:
    dice, log, whole, limit = random.Random(seed), RunLog(None), bytearray(), 65536
    pieces: list[tuple[int, bytes]] = []
    for is_last in [False] * 5 + [True]:
        for _ in range(dice.choice([1, 30, 300])):
            text = dice.choice(["a", "订", "🎉"]) * dice.choice([1, 50, 1000])
            log.write(text)
            whole += text.encode()
        taken = [(item["offset"], item["text"].encode()) for _, item in log.take(final=is_last)]
        assert sum(len(text) for _, text in taken) <= limit + 4
        pieces += taken
    sent = {index for offset, text in pieces for index in range(offset, offset + len(text))}
    assert all(whole[offset : offset + len(text)] == text for offset, text in pieces)
    assert sent >= {*range(len(whole))[: limit // 2], *range(len(whole))[-limit // 2 + 4 :]}


def test_only_the_oldest_names_are_forgotten() -> None:
    latest = Latest(size=10)
    for name in range(25):
        latest.note(f"{name}", 2)
    latest.note("15", 1)
    assert (latest["0"], latest["15"], latest["24"]) == (-1, 2, 2)
