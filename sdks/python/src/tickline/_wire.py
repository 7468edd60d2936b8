"""The messages that a worker reads. Users' JSON stays as it came, until a handler asks for it as some type."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from ._json import ABSENT, KIB, UNREADABLE, cut

ERROR_BYTES = 4 * KIB
NAME_CHARS = 191

Time = Annotated[datetime, Meta(tz=True)]
Count = Annotated[int, Meta(ge=0, lt=2**32)]
Outcome = Literal[
    "succeeded",
    "failed",
    "failed_permanently",
    "bad_payload",
    "panicked",
    "timed_out",
    "snoozed",
    "cancelled",
    "returned",
    "busy",
    "no_handler",
    "expired",
]


class Run(Struct, frozen=True):
    key: Annotated[str, Meta(min_length=1, max_length=400)]
    line: str
    name: str
    handler: str
    payload: Raw
    fire_at: Time
    attempt: Count
    delivery: Count
    timeout_ms: Annotated[int, Meta(ge=0)] | None = None
    start_by: Time | None = None
    routing_key: str | None = None
    priority: int = 0
    tenant: str | None = None
    shard: Count | None = None
    shards: Count | None = None
    parents: dict[str, Raw] = {}
    parent_states: dict[str, str] = {}
    workflow_payload: Raw = ABSENT
    checkpoint: Raw = ABSENT
    script: str | None = None
    log_bytes: Count | None = None


class RunEvent(Struct, frozen=True):
    data: Run


class Delivery(Struct, frozen=True):
    key: str
    delivery: int


class ClockAnswer(Struct, frozen=True):
    asked_at: Time
    now: Time


class ResultsPage(Struct, frozen=True):
    key: str
    first: int
    results: list[Raw]


class Control(Struct, frozen=True):
    worker: str | None = None
    cancel: list[Delivery] = []
    run: RunEvent | None = None
    drain: bool = False
    clock: ClockAnswer | None = None
    results: ResultsPage | None = None


class Undecodable(Struct, frozen=True):
    topic: str
    partition: int
    offset: int
    error: str
    value: str


@dataclass(slots=True)
class Record:
    """A Kafka record, with the two headers that mean something."""

    topic: str
    partition: int
    offset: int
    value: bytes
    traceparent: str | None = None
    movable: bool = False


@dataclass(slots=True)
class Arrival:
    run: Run
    record: Record
    direct: bool = False
    """It came by the control topic, so it has no offset to commit."""


read_control = msgspec.json.Decoder(Control).decode
_read_event = msgspec.json.Decoder(RunEvent).decode


def read_run(record: Record) -> Arrival | Undecodable:
    try:
        return Arrival(_read_event(record.value).data, record)
    except UNREADABLE as error:
        value = cut(record.value.decode(errors="replace"), 64 * KIB)
        return Undecodable(record.topic, record.partition, record.offset, cut(str(error), ERROR_BYTES), value)


def check_line(line: str) -> None:
    if not re.fullmatch(r"[a-z0-9-]{1,63}", line):
        raise ValueError(f"{line!r} is no line name: use 1 to 63 of a-z, 0-9 and -")


def check_handler_name(name: str) -> None:
    if not 1 <= len(name) <= NAME_CHARS:
        raise ValueError(f"a handler's name has 1 to {NAME_CHARS} characters, not {len(name)}")


def millis(seconds: float) -> int:
    """At most 30 years, so that a user's "never" can still be added to a time."""
    return round(min(seconds, 30 * 365 * 86400) * 1000)
