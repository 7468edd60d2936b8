"""The few parts of Kafka's protocol that the relay reads. A frame is a request or a response without its length."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

PRODUCE, METADATA, OFFSET_COMMIT, FIND_COORDINATOR, JOIN_GROUP, HEARTBEAT, LEAVE_GROUP = 0, 3, 8, 10, 11, 12, 13
FETCH, CREATE_TOPICS, DESCRIBE_CLUSTER = 1, 19, 60
UNKNOWN_MEMBER_ID, REBALANCE_IN_PROGRESS = 25, 27

# From these versions on, a message has compact lengths and tagged fields; and names a topic by its id.
_FLEXIBLE_FROM = {PRODUCE: 9, METADATA: 9, OFFSET_COMMIT: 8, JOIN_GROUP: 6}
_TOPIC_IDS_FROM = {PRODUCE: 13, OFFSET_COMMIT: 10}


class Reader:
    """Reads a frame's body."""

    def __init__(self, frame: bytes, api: int, version: int, *, is_request: bool) -> None:
        self.frame, self.api, self.version, self.at, self.is_flexible = frame, api, version, 4, False
        if is_request:
            self.at = 8
            self.text()  # The client's id is never compact.
        self.is_flexible = version >= _FLEXIBLE_FROM[api]
        self.tags()

    def take(self, size: int) -> bytes:
        self.at += size
        return self.frame[self.at - size : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "big", signed=True)

    def text(self) -> str:
        return self.take(self._length(2)).decode()

    def blob(self) -> bytes:
        return self.take(self._length(4))

    def topic(self) -> str:
        """Its name, or nothing where the version has only ids."""
        if self.version < _TOPIC_IDS_FROM[self.api]:
            return self.text()
        self.take(16)
        return ""

    def items(self) -> Iterator[None]:
        """Yields once for each structure of an array. The caller reads all its fields."""
        for _ in range(self._length(4)):
            yield
            self.tags()

    def tags(self) -> None:
        for _ in range(self._varint() if self.is_flexible else 0):
            self._varint()
            self.take(self._varint())

    def _length(self, size: int) -> int:
        return max(0, self._varint() - 1 if self.is_flexible else self.number(size))

    def _varint(self) -> int:
        value, shift = 0, 0
        while (byte := self.take(1)[0]) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift


@dataclass(frozen=True)
class Request:
    frame: bytes
    api: int
    version: int
    number: int

    @classmethod
    def of(cls, frame: bytes) -> "Request":
        api, version, number = struct.unpack_from(">hhi", frame)
        return cls(frame, api, version, number)

    def body(self) -> Reader:
        return Reader(self.frame, self.api, self.version, is_request=True)

    def answer(self, frame: bytes) -> Reader:
        return Reader(frame, self.api, self.version, is_request=False)


@dataclass(frozen=True)
class Produce:
    """A worker writes to one partition, so a request has one batch."""

    acks: int
    records: int
    is_idempotent: bool

    @classmethod
    def of(cls, request: Request) -> "Produce":
        body = request.body()
        body.text()
        acks, _timeout = body.number(2), body.number(4)
        _enter_first_partition(body)
        last_delta, _, _, producer = struct.unpack_from(">iqqq", body.blob(), 23)
        return cls(acks, last_delta + 1, producer >= 0)


def stored_at(answer: Reader) -> int | None:
    """The offset of a produced batch's first record, unless it was refused."""
    _enter_first_partition(answer)
    error, offset = answer.number(2), answer.number(8)
    return None if error else offset


def _enter_first_partition(reader: Reader) -> None:
    next(reader.items())
    reader.topic()
    next(reader.items())
    reader.number(4)


@dataclass(frozen=True)
class Commit:
    group: str
    topics: set[str]
    offsets: dict[int, int]
    """The next offset, by partition."""
    member_end: int
    """Where the member's id ends in the frame."""

    @classmethod
    def of(cls, request: Request) -> "Commit":
        body, topics, offsets = request.body(), set(), {}
        group, _generation, _member, member_end = body.text(), body.number(4), body.text(), body.at
        if body.version >= 7:
            body.text()
        body.take(8 if body.version <= 4 else 0)
        for _ in body.items():
            topics.add(body.topic())
            for _ in body.items():
                partition = body.number(4)
                offsets[partition] = body.number(8)
                body.take(4 if body.version >= 6 else 0)
                body.text()
        return cls(group, topics - {""}, offsets, member_end)


def commit_errors(answer: Reader) -> dict[int, int]:
    """Each partition's error code, by its place in the frame."""
    errors = {}
    answer.take(4 if answer.version >= 3 else 0)
    for _ in answer.items():
        answer.topic()
        for _ in answer.items():
            answer.number(4)
            place = answer.at
            errors[place] = answer.number(2)
    return errors


def topics_to_create(request: Request) -> set[str]:
    """The topics that a request for metadata would let the broker create."""
    body, topics = request.body(), set()
    for _ in body.items():
        body.take(16 if body.version >= 10 else 0)
        topics.add(body.text())
    return topics if body.version < 4 or body.number(1) else set()


def readdress(frame: bytes, old: tuple[str, int], new: tuple[str, int]) -> bytes:
    """Replaces a broker's address, which in every answer is a host and then a port."""

    def forms(host: str, port: int) -> tuple[bytes, bytes]:
        address = host.encode() + struct.pack(">i", port)
        return struct.pack(">h", len(host)) + address, bytes([len(host) + 1]) + address

    for before, after in zip(forms(*old), forms(*new), strict=True):
        frame = frame.replace(before, after)
    return frame
