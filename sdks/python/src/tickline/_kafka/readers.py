"""Reading the runs topic in the line's group, and the control topic in none."""

import logging
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from .._errors import WorkerError
from .._wire import Record
from .settings import Settings
from .topics import SILENCES_TO_BE_STRANDED, Topic, Topics

_log = logging.getLogger("tickline")

POLL_SECONDS = 0.1
"""How long a poll waits for nothing. A record ends it at once."""

_DEFAULTS = {
    "queued.min.messages": 10_000,
    "queued.max.messages.kbytes": 4096,
    "fetch.max.bytes": 2 << 20,
    "max.partition.fetch.bytes": 256 << 10,
    "fetch.wait.max.ms": 250,
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 100,
    "socket.timeout.ms": 10_000,
    "coordinator.query.interval.ms": 10_000,
}
_CLASSIC_DEFAULTS = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 500,
}
"""With `group.protocol=consumer` these are the broker's to set, and librdkafka refuses them."""
_FIXED = {"auto.offset.reset": "earliest", "enable.auto.commit": False, "enable.auto.offset.store": False}

_QUIET_SECONDS = 5
"""A consumer that has had nothing for so long is asked whether it still reaches Kafka."""
_BUFFER_BYTES = 4 << 20
_GATHER_SECONDS = 0.02
"""Each poll gives up the GIL, which busy handlers are slow to return. So taking what is ready has a bound."""
_COMMIT_SECONDS = 30
"""Outlasts a rebalance that waits for a dead member."""
_WORTH_ANOTHER_COMMIT = {
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError._WAIT_COORD,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
}


class _Reader(ABC):
    """A consumer of one topic, which is replaced when the topic is, after a fatal error, and when it is stranded."""

    def __init__(self, settings: Settings, topics: Topics, name: str, fixed: dict[str, object]) -> None:
        self._settings, self._topics, self._name = settings, topics, name
        self._fixed = {**_FIXED, **fixed, "group.id": settings.group}
        self._consumer: Consumer | None = None
        self._topic: Topic | None = None
        self._heard_at, self._silences = time.monotonic(), 0

    @abstractmethod
    def _attach(self, consumer: Consumer, topic: Topic) -> None: ...

    @abstractmethod
    def _grow(self, consumer: Consumer, partitions: range) -> None: ...

    def _reach_end(self, partition: int) -> None:  # noqa: B027 - only a tail asks to hear of ends
        pass

    def close(self) -> None:
        consumer, self._consumer, self._topic = self._consumer, None, None
        if consumer is not None:
            with suppress(KafkaException):
                consumer.close()

    def _is_current(self) -> bool:
        topic = self._topics.known.get(self._name)
        return topic is not None and self._topic is not None and topic.id == self._topic.id

    def _follow_topic(self) -> None:
        topic = self._topics.known.get(self._name)
        if topic == self._topic:
            return
        if topic and self._topic and self._consumer and topic.id == self._topic.id:
            added, self._topic = range(self._topic.partitions, topic.partitions), max(topic, self._topic)
            if added:
                self._grow(self._consumer, added)
            return
        if self._consumer is not None:
            _log.warning("replacing the Kafka consumer, because %s was deleted", self._name)
            self.close()
        if topic is not None:
            is_classic = str(self._settings.properties.get("group.protocol", "classic")).lower() == "classic"
            defaults = _DEFAULTS | (_CLASSIC_DEFAULTS if is_classic else {})
            self._consumer, self._topic = self._settings.client(Consumer, defaults, self._fixed), topic
            self._attach(self._consumer, topic)

    def _poll(self, timeout: float) -> Record | None:
        try:
            self._follow_topic()
            if self._consumer is None:
                time.sleep(timeout)
                return None
            message = self._consumer.poll(timeout)
        except KafkaException as error:
            self._start_afresh(error.args[0])
            return None
        if message is None:
            self._check_contact(self._consumer)
            return None
        trouble = message.error()
        if trouble is None:
            self._heard_at, self._silences = time.monotonic(), 0
            return _record(self._name, message)
        if trouble.code() == KafkaError._PARTITION_EOF:
            self._reach_end(message.partition() or 0)
        elif trouble.code() in (KafkaError.INVALID_SESSION_TIMEOUT, KafkaError.INCONSISTENT_GROUP_PROTOCOL):
            raise WorkerError(
                f"cannot join the group {self._settings.group}: {self._settings.explain(trouble)}; set "
                "session.timeout.ms within the broker's limits, and give all members one partition.assignment.strategy"
            )
        elif trouble.fatal() or trouble.code() == KafkaError._FATAL:
            self._start_afresh(trouble)
        else:
            _log.warning("cannot read %s: %s", self._name, self._settings.explain(trouble))
        return None

    def _check_contact(self, consumer: Consumer) -> None:
        if time.monotonic() < self._heard_at + _QUIET_SECONDS or not self._topics.is_answered:
            return
        try:
            consumer.list_topics(self._name, timeout=2)
        except KafkaException as error:
            self._silences += 1
            if self._silences < SILENCES_TO_BE_STRANDED:
                return
            self._start_afresh(error.args[0])
        self._heard_at, self._silences = time.monotonic(), 0

    def _start_afresh(self, error: KafkaError) -> None:
        _log.warning("replacing the Kafka consumer of %s: %s", self._name, self._settings.explain(error))
        self.close()
        time.sleep(1)  # An error that comes back at once must not make a busy loop.


def _record(topic: str, message: Message) -> Record:
    record = Record(topic, message.partition() or 0, message.offset() or 0, message.value() or b"")
    try:
        headers = dict(message.headers() or ())
    except (UnicodeDecodeError, SystemError):  # A header's name is not text. One odd record must not stop a worker.
        return record
    trace = headers.get("traceparent")
    record.traceparent = trace.decode(errors="replace") if isinstance(trace, bytes) else None
    record.movable = "tickline-movable" in headers
    return record


class Tail(_Reader):
    """Reads the control topic from its beginning. It names the line's group, which ACLs allow, but never joins it."""

    def __init__(self, settings: Settings, topics: Topics) -> None:
        super().__init__(settings, topics, settings.control, {"enable.partition.eof": True})
        self._unread = {0}
        self._next: dict[tuple[str, int], int] = {}
        """By the topic's id and the partition, where a new consumer goes on. No message may be obeyed twice."""

    @property
    def has_caught_up(self) -> bool:
        return not self._unread

    def next(self) -> Record | None:
        record = self._poll(POLL_SECONDS)
        if record and self._topic:
            self._next[self._topic.id, record.partition] = record.offset + 1
        return record

    def _attach(self, consumer: Consumer, topic: Topic) -> None:
        self._unread = set(range(topic.partitions))
        self._grow(consumer, range(topic.partitions))

    def _grow(self, consumer: Consumer, partitions: range) -> None:
        life = self._topic.id if self._topic else ""
        offsets = {index: self._next.get((life, index), OFFSET_BEGINNING) for index in partitions}
        consumer.incremental_assign([TopicPartition(self._name, *position) for position in offsets.items()])

    def _reach_end(self, partition: int) -> None:
        self._unread.discard(partition)


class Member(_Reader):
    """A member of the line's group.

    Partitions are revoked only inside `fetch`. So as long as that is not called between `take` and `commit`, a
    rebalance cannot split a claim.
    """

    def __init__(self, settings: Settings, topics: Topics, on_change: Callable[[Iterable[int]], object]) -> None:
        super().__init__(settings, topics, settings.runs, {"enable.partition.eof": False})
        self._on_change = on_change
        self._owned: set[int] = set()
        self._buffer: deque[Record] = deque()
        self._buffer_bytes = 0
        self._paused: dict[int, int] = {}
        """Where each paused partition goes on."""

    def fetch(self, wanted: int) -> bool:
        """Waits briefly for a record, then gathers what is ready. Returns whether there is any to take.

        A full worker calls it too, with 0, to serve rebalances. librdkafka's pause throws away what it has fetched,
        so what comes meanwhile is kept, and a partition is paused only when that is too much.
        """
        self._resume()
        record = self._poll(POLL_SECONDS if wanted and not self._buffer else 0)
        until = time.monotonic() + _GATHER_SECONDS
        while record is not None:
            self._buffer.append(record)
            self._buffer_bytes += _weight(record)
            if self._buffer_bytes >= _BUFFER_BYTES:
                self._pause(record, wanted)
                break
            record = self._poll(0) if len(self._buffer) < wanted and time.monotonic() < until else None
        return bool(self._buffer)

    def take(self, most: int) -> list[Record]:
        records = [self._buffer.popleft() for _ in range(min(most, len(self._buffer)))]
        self._buffer_bytes -= sum(map(_weight, records))
        return records

    def commit(self, records: Iterable[Record]) -> bool:
        """Commits past these records, through a rebalance if need be. After False it may have happened all the same."""
        following = {record.partition: record.offset + 1 for record in records}
        offsets = [TopicPartition(self._name, partition, offset) for partition, offset in following.items()]
        deadline = time.monotonic() + _COMMIT_SECONDS
        why = "the topic was deleted"
        # An old topic's offset would make the group skip the first records of the new one.
        while self._consumer is not None and self._is_current():
            try:
                answers = self._consumer.commit(offsets=offsets, asynchronous=False)
                error = next((answer.error for answer in answers if answer.error), None)
            except KafkaException as refusal:
                error = refusal.args[0]
            if error is None:
                return True
            if error.code() not in _WORTH_ANOTHER_COMMIT or time.monotonic() > deadline:
                why = self._settings.explain(error)
                break
            time.sleep(0.02)
        _log.warning("dropping runs that could not be claimed, which will come again: %s", why)
        return False

    def close(self) -> None:
        super().close()
        self._forget(set(self._owned))

    def _attach(self, consumer: Consumer, topic: Topic) -> None:
        consumer.subscribe([self._name], on_assign=self._assigned, on_revoke=self._revoked)

    def _grow(self, consumer: Consumer, partitions: range) -> None:
        with suppress(KafkaException):  # Only an answer about all topics makes the group count partitions at once.
            consumer.list_topics(timeout=2)

    def _assigned(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._owned.update(each.partition for each in partitions)
        self._on_change(self._owned)

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if paused := [each for each in partitions if each.partition in self._paused]:
            consumer.resume(paused)  # A pause would outlive the revocation.
        self._forget({each.partition for each in partitions})

    def _forget(self, partitions: set[int]) -> None:
        self._owned -= partitions
        self._paused = {index: offset for index, offset in self._paused.items() if index in self._owned}
        self._buffer = deque(record for record in self._buffer if record.partition in self._owned)
        self._buffer_bytes = sum(map(_weight, self._buffer))
        self._on_change(self._owned)

    def _pause(self, last: Record, wanted: int) -> None:
        if self._consumer is not None and wanted < len(self._buffer):
            self._consumer.pause([TopicPartition(self._name, last.partition)])
            self._paused[last.partition] = last.offset + 1

    def _resume(self) -> None:
        while self._paused and self._consumer is not None and self._buffer_bytes < _BUFFER_BYTES // 2:
            position = TopicPartition(self._name, *self._paused.popitem())
            self._consumer.resume([position])
            with suppress(KafkaException):
                self._consumer.seek(position)  # Resuming does not wake the fetcher, and this does.


def _weight(record: Record) -> int:
    return len(record.value) + 512
