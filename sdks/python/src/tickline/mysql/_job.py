"""A job's definition, and its columns in `tickline_jobs`."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, NamedTuple

from .._errors import Duration, seconds
from .._json import KIB, PAYLOAD_BYTES, encode, encode_within

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)
_RUN_AT_MS = range(100_000_000_000, 253_402_300_800_000)
_TIMESTAMP_MS = range(1000, 2**31 * 1000)

# Unless a job sets these, they stay: a deploy must not undo an operator's pause, or take a job from its manager.
_KEPT = {"paused", "managed_by"}
_DURATIONS = {"jitter", "timeout", "backoff", "expires_after", "deadline"}
# Outside strict mode the server would cut or clamp these in silence. Its constraints refuse all else.
_CHARACTERS = {
    "name": 191,
    "handler": 191,
    "timezone": 100,
    "calendar": 191,
    "routing_key": 255,
    "tenant": 191,
    "owner": 255,
    "managed_by": 255,
}
_BYTES = {"description": 64 * KIB - 1, "tags": 64 * KIB - 1, "depends_on": 64 * KIB - 1, "script": 64 * KIB}


class Cell(NamedTuple):
    value: object
    sql: str = "%s"


DEFAULT = Cell(None, "DEFAULT")
"""The one cell that binds no value."""


@dataclass(frozen=True)
class Job:
    """A row of `tickline_jobs`. Each field is the column of its name, but for `at` and `after`.

    Give one of `at`, `after` and `schedule`, or none for a job that follows others or runs on request. A duration is a
    `timedelta`, a number of seconds, or text such as `"1h30m"`. A `datetime` must have a zone.
    """

    name: str
    handler: str
    payload: object = None
    _: KW_ONLY
    at: datetime | None = None
    """Once, at this time, rounded up to a millisecond. A past time fires now."""
    after: Duration | None = None
    """Once, this long from now by the database's clock."""
    schedule: str | None = None
    timezone: str = "UTC"
    dialect: Literal["unix", "quartz", "spring"] | None = None
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    calendar: str | None = None
    day_off: Literal["skip", "next", "previous"] | None = None
    working_day: int | None = None
    jitter: Duration | str | None = None
    timeout: Duration | str | None = None
    max_attempts: int = 1
    backoff: Duration | str | None = None
    expires_after: Duration | str | None = None
    misfire: Literal["fire_once", "skip", "catch_up"] | None = None
    overlap: Literal["allow", "skip", "queue", "replace"] | None = None
    routing_key: str | None = None
    priority: int | None = None
    tenant: str | None = None
    shards: int | None = None
    broadcast: bool | None = None
    depends_on: Sequence[str] | None = None
    run_if: Literal["all_succeeded", "all_ended", "any_failed", "any_succeeded"] | None = None
    script: str | None = None
    paused: bool | None = None
    description: str | None = None
    owner: str | None = None
    tags: Sequence[str] | None = None
    deadline: Duration | str | None = None
    alert_after: int | None = None
    metrics: bool | None = None
    managed_by: str | None = None


_PLAIN_FIELDS = [field.name for field in fields(Job) if field.name not in ("at", "after", "schedule")]


def cells_of(job: Job) -> dict[str, Cell]:
    """What to write, by column. Raises `ValueError`."""
    try:
        cells = timing(job.at, job.after, job.schedule)
        for column in _PLAIN_FIELDS:
            if (value := getattr(job, column)) is not None:
                cells[column] = Cell(_stored(column, value))
            elif column not in _KEPT:
                cells[column] = DEFAULT
    except ValueError as error:
        raise ValueError(f"cannot schedule {job.name!r:.200}: {error}") from None
    return cells


def timing(at: datetime | None, after: Duration | None, schedule: str | None) -> dict[str, Cell]:
    """The three columns that say when a job fires. They must be written in UTC."""
    if [at, after, schedule].count(None) < 2:
        raise ValueError("give only one of at, after and schedule")
    once = Cell(None)
    if at is not None:
        once = Cell(_unix_millis("at", at, _RUN_AT_MS))
    elif after is not None:
        delay = _millis(after)
        if (datetime.now(timezone.utc) - _EPOCH) // _MILLISECOND + delay not in _RUN_AT_MS:
            raise ValueError("after reaches beyond the year 9999")
        once = Cell(delay, "UNIX_TIMESTAMP(NOW(3)) * 1000 + %s")
    return {"run_at": Cell(None), "run_at_ms": once, "schedule": Cell(schedule)}


def _stored(column: str, value: Any) -> object:
    if column == "payload":
        return encode_within(value, "the payload", PAYLOAD_BYTES).decode()
    if column in _DURATIONS:
        return _duration_text(column, value)
    if column in ("starts_at", "ends_at"):
        time = _EPOCH + _unix_millis(column, value, _TIMESTAMP_MS) * _MILLISECOND
        return time.replace(tzinfo=None).isoformat(" ", "milliseconds")
    if column in ("depends_on", "tags"):
        if isinstance(value, str):
            raise ValueError(f"{column} is a list of names; write [{value!r}]")
        value = encode(list(value), column).decode()
    if column in _CHARACTERS and len(str(value)) > _CHARACTERS[column]:
        raise ValueError(f"{column} has at most {_CHARACTERS[column]} characters; shorten it")
    if column in _BYTES and len(value.encode()) > _BYTES[column]:
        raise ValueError(f"{column} has at most 64 KiB; shorten it")
    if column in ("priority", "max_attempts") and not -(2**31) <= value < 2**31:
        raise ValueError(f"{column} must fit 32 bits, and {value} does not")
    return value


def _unix_millis(name: str, time: datetime, allowed: range) -> int:
    if time.utcoffset() is None:
        raise ValueError(f"{name} has no time zone, so it names no instant; give it a tzinfo")
    millis = -((_EPOCH - time) // _MILLISECOND)
    if millis not in allowed:
        first, last = (_EPOCH + allowed[end] * _MILLISECOND for end in (0, -1))
        raise ValueError(f"{name} must lie between {first:%Y-%m-%d} and {last:%Y-%m-%d}")
    return millis


def _millis(duration: Duration) -> int:
    """Rounded up, from whole microseconds."""
    return -(-round(min(seconds(duration), 1e12) * 1e6) // 1000)


def _duration_text(column: str, duration: Duration | str) -> str:
    if not isinstance(duration, str):
        millis = _millis(duration)
        return f"{millis}ms" if millis % 1000 else f"{millis // 1000}s"
    if len(duration) > 40 or not re.fullmatch(r" *([0-9]+ *(ms|s|m|h|d) *)+", duration):
        raise ValueError(f"{column} is a duration such as 500ms, 30s or 1h30m, not {duration!r}")
    return duration
