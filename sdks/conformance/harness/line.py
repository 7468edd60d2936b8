"""One test's line: its workers, and the waits for what they do."""

import math
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from . import frames
from .audit import audit
from .history import MOVABLE, Delivery, History, Json, Report
from .installation import PATIENCE, Installation
from .relay import Relay
from .worker import Worker

T = TypeVar("T")
LOOK_EVERY = 0.04


@dataclass(frozen=True)
class Gate:
    """Keeps handlers at a step until the test opens it."""

    path: Path

    @property
    def wait(self) -> Json:
        return {"do": "wait", "file": str(self.path)}

    @property
    def block(self) -> Json:
        return {"do": "block", "file": str(self.path)}

    def open(self) -> None:
        self.path.touch()


class Line:
    """It reads the line's three topics and the journal, but only while the test waits for something."""

    def __init__(self, installation: Installation, prefix: str, program: list[str], folder: Path) -> None:
        self.installation, self.prefix, self.program, self.folder = installation, prefix, program, folder
        self.name = f"l{secrets.token_hex(4)}"
        self.runs, self.events, self.control, self.group = (
            f"{prefix}.line.{self.name}.{part}" for part in ("runs", "events", "control", "workers")
        )
        self.history = History(folder / "journal")
        self.history.journal_path.touch()
        self.workers: list[Worker] = []
        self.commits_may_fail = False
        """The test does something after which a worker may drop runs that it has claimed."""
        self._gates: list[Gate] = []
        self._read: dict[tuple[str, int], int] = {}
        self._watchers: list[Callable[[Report], None]] = []
        self._consumer = self._new_consumer()

    def gate(self) -> Gate:
        self._gates.append(Gate(self.folder / f"gate-{len(self._gates)}"))
        return self._gates[-1]

    def launch(
        self, *, concurrency: int = 64, grace_ms: int = 1000, drain_ms: int = 600_000, session_ms: int = 45_000
    ) -> Worker:
        """Starts a worker, and waits for nothing."""
        settings: dict[str, object] = {
            "TICKLINE_TOPIC_PREFIX": self.prefix,
            "TICKLINE_KAFKA_SESSION_TIMEOUT_MS": session_ms,
            "TICKLINE_KAFKA_HEARTBEAT_INTERVAL_MS": 250,
            "CONFORMANCE_LINE": self.name,
            "CONFORMANCE_CONCURRENCY": concurrency,
            "CONFORMANCE_GRACE_MS": grace_ms,
            "CONFORMANCE_DRAIN_MS": drain_ms,
            "CONFORMANCE_CLEANUP_MS": 1000,
            "CONFORMANCE_JOURNAL": self.history.journal_path,
        }
        brokers = self.installation.admin.list_topics(self.control, timeout=PATIENCE).brokers.values()
        relay = Relay([(str(one.host), one.port) for one in brokers], lambda: self.history.journal_path.stat().st_size)
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(self.program, settings, relay, self.history, log))
        return self.workers[-1]

    def start(self, **settings: int) -> Worker:
        """Starts a worker, and waits for its first report."""
        worker = self.launch(**settings)
        self.until("the worker's first report", lambda: worker.id)
        return worker

    def until(self, what: str, find: Callable[[], T | None]) -> T:
        """Waits until `find` gives something true."""
        deadline = time.monotonic() + PATIENCE
        while not (found := find()):
            for worker in self.workers:
                status = worker.process.poll()
                assert status is None or worker.may_exit, f"the worker exited with {status} while awaiting {what}"
            assert time.monotonic() < deadline, f"waited {PATIENCE:.0f} s in vain for {what}"
            for message in self._consumer.consume(1000, LOOK_EVERY):
                self._add(message)
            self.history.read_journal()
        return found

    def reported(self, name: str, run: Delivery) -> Json:
        """The first item about a delivery in one field of the reports. It fails at once if the delivery ends first."""
        items = self.history.items
        self.until(f"{name} for {run}", lambda: items(name, run) or items("finished", run))
        assert items(name, run), f"{run} ended with no {name}: {items('finished', run)}"
        return items(name, run)[0]

    def claimed(self, run: Delivery) -> None:
        items = self.history.items
        self.until(f"an answer to {run}", lambda: any(items(name, run) for name in ("queued", "started", "finished")))
        assert items("queued", run) or items("started", run), f"{run} was not claimed: {items('finished', run)}"

    def ended(self, run: Delivery, *outcomes: str) -> Json:
        """A delivery's `finished`, which must have one of these outcomes."""
        end = self.reported("finished", run)
        assert end["outcome"] in outcomes, f"{run} should end as {' or '.join(outcomes)}: {str(end)[:600]}"
        self.history.read_journal()
        return end

    def noted(self, event: str, run: Delivery) -> None:
        self.until(f"`{event}` in the journal for {run}", lambda: event in self.history.noted(run))

    def running(self, run: Delivery) -> None:
        """Waits until the handler has started."""
        self.reported("started", run)
        self.noted("start", run)

    def heartbeat(self, worker: Worker, what: str, test: Callable[[Json], object]) -> Json:
        return self.until(f"a heartbeat {what}", lambda: next(filter(test, self.history.heartbeats(worker.id)), None))

    def beats(self, worker: Worker, count: int) -> None:
        """Gives a worker the chance to do something wrong: waits for so many more heartbeats, at its own pace."""
        wanted = len(self.history.heartbeats(worker.id)) + count
        self.until(f"{count} more heartbeats", lambda: len(self.history.heartbeats(worker.id)) >= wanted)

    def group_beats(self, worker: Worker, count: int) -> None:
        """As `beats`, for a worker whose reports are held up: counts the heartbeats of its consumer."""
        wanted = worker.relay.requests[frames.HEARTBEAT] + count
        self.until("the consumer's heartbeats", lambda: worker.relay.requests[frames.HEARTBEAT] >= wanted)

    def joined(self, worker: Worker) -> None:
        self.until("the worker to join its group", lambda: worker.relay.requests[frames.HEARTBEAT])

    @contextmanager
    def withholding(self, worker: Worker, test: Callable[[Report], object]) -> Iterator[list[Report]]:
        """Keeps from the worker the acknowledgement of its next report that passes the test, and of all later ones.

        It gives the list of those reports, which grows.
        """
        withheld: list[Report] = []

        def watch(report: Report) -> None:
            if withheld or test(report):
                withheld.append(report)
            else:
                worker.relay.acknowledge_below(report.offset + 1)

        worker.relay.acknowledge_below(self._read[self.events, 0])
        self._watchers.append(watch)
        try:
            yield withheld
        finally:
            self._watchers.remove(watch)
            worker.relay.acknowledge_below(math.inf)

    def left(self, worker: Worker) -> None:
        """Waits for a worker that was told to leave."""
        self.until("the worker to exit", lambda: worker.has_exited)
        assert worker.process.returncode == 0, f"the worker exited with {worker.process.returncode}, and not with 0"

    def catch_up(self) -> None:
        """Reads all that the topics have now."""
        for place in self._read:
            end = self._consumer.get_watermark_offsets(TopicPartition(*place), timeout=PATIENCE)[1]
            self._read_to(place, end)
        self.history.read_journal()

    def conclude(self) -> None:
        """Lets the handlers end and the workers leave, and then checks the rules that hold in every test."""
        for gate in self._gates:
            gate.open()
        alive = [worker for worker in self.workers if not worker.was_killed]
        for worker in alive:
            worker.terminate()
        for worker in alive:
            self.left(worker)
        self.catch_up()
        may_drop = self.commits_may_fail or len(self.workers) > 1
        broken = audit(self.history, self.workers, self.group, self.runs, may_drop=may_drop)
        assert not broken, "the worker broke the protocol:\n" + "\n".join(broken[:10])

    def describe(self) -> str:
        """What helps to understand a failure."""
        news = [report for report in self.history.reports if set(report.body) - {"worker", "heartbeat"}]
        shown = sorted({one.offset: one for one in news[-20:] + self.history.reports[-2:]}.items())
        parts = ["The last reports:", *(f"{at}: {one.raw[:700].decode(errors='replace')}" for at, one in shown)]
        parts += ["The journal's end:", *(f"{entry.event}: {entry.delivery}" for entry in self.history.journal[-12:])]
        for worker in self.workers:
            lines = worker.log.read_text(errors="replace").splitlines()[-25:]
            parts += [f"The output of worker {worker.id}, from {worker.log}:", *(text[:400] for text in lines)]
        return "\n".join(parts)

    def close(self) -> None:
        for worker in self.workers:
            worker.kill()
            worker.relay.close()
        self._consumer.close()

    def _new_consumer(self) -> Consumer:
        settings = {"group.id": f"{self.prefix}.observer", "enable.auto.commit": False, "fetch.error.backoff.ms": 50}
        return Consumer({"bootstrap.servers": self.installation.brokers, "log_level": 0, **settings})

    def _observe(self, partitions: int) -> None:
        """Waits for the topics, and begins to read them."""
        places = [(self.events, 0), (self.control, 0), *((self.runs, index) for index in range(partitions))]

        def is_led(topic: str, index: int) -> bool:
            known = self._consumer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions
            return index in known and known[index].leader >= 0

        self.until("the line's topics", lambda: all(is_led(*place) for place in places))
        self._read = dict.fromkeys(places, 0)
        self._consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for topic, index in places])

    def _read_to(self, place: tuple[str, int], end: int) -> None:
        self.until(f"the end of {place[0]}", lambda: self._read[place] >= end)

    def _add(self, message: Message) -> None:
        topic, partition, offset = message.topic(), message.partition(), message.offset()
        if message.error() or topic is None or partition is None or offset is None:
            return
        self._read[topic, partition] = offset + 1
        value, is_movable = message.value() or b"", MOVABLE in dict(message.headers() or ())
        if topic == self.runs:
            self.history.add_run((partition, offset), value, is_movable)
        elif topic == self.control:
            self.history.add_control(value, is_movable)
        else:
            report = self.history.add_report(offset, message.key(), value)
            for watch in self._watchers:
                watch(report)
