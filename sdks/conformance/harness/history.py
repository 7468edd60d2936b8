"""All that has happened on one line: its records in Kafka, and its handlers' journal."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
MOVABLE = "tickline-movable"
LISTS = ("queued", "started", "logs", "progress", "checkpoints", "subtasks", "finished")
"""The fields of a report whose items name a delivery, in the order in which they apply."""


class Delivery(NamedTuple):
    key: str
    delivery: int

    @classmethod
    def of(cls, item: Json) -> "Delivery":
        return cls(item["key"], item["delivery"])

    def __str__(self) -> str:
        return f"delivery {self.delivery} of {self.key}"


@dataclass(frozen=True)
class Offer:
    """A record that gave a run to workers."""

    run: Json
    is_movable: bool
    place: tuple[int, int] | None
    """Its partition and offset in the runs topic. Nothing if it came by the control topic."""


@dataclass(frozen=True)
class Report:
    offset: int
    record_key: bytes | None
    raw: bytes
    body: Json

    @property
    def worker(self) -> str:
        return str(self.body.get("worker"))

    def names(self, name: str, delivery: Delivery) -> bool:
        return any(Delivery.of(item) == delivery for item in self.body.get(name) or ())


class Entry(NamedTuple):
    """A line of the journal."""

    event: str
    delivery: Delivery
    position: int


@dataclass
class History:
    journal_path: Path
    offers: defaultdict[Delivery, list[Offer]] = field(default_factory=lambda: defaultdict(list))
    records: dict[tuple[int, int], Delivery | None] = field(default_factory=dict)
    """The runs topic by partition and offset, with nothing for a record that is no run."""
    reports: list[Report] = field(default_factory=list)
    journal: list[Entry] = field(default_factory=list)
    _items: dict[tuple[str, Delivery], list[Json]] = field(default_factory=dict)
    _seen: set[bytes] = field(default_factory=set)
    _journal_read: int = 0

    def add_run(self, place: tuple[int, int], value: bytes, is_movable: bool) -> None:
        self.records[place] = self._offer(_object(value), is_movable, place)

    def add_control(self, value: bytes, is_movable: bool) -> None:
        self._offer(_object(value).get("run") or {}, is_movable, None)

    def add_report(self, offset: int, key: bytes | None, value: bytes) -> Report:
        """Items gain the members `worker` and `report`, which is the report's offset."""
        report = Report(offset, key, value, _object(value))
        if "marker" not in report.body:
            self.reports.append(report)
        if value not in self._seen:
            self._seen.add(value)
            for name in LISTS:
                for item in report.body.get(name) or ():
                    marked = item | {"worker": report.worker, "report": offset}
                    self._items.setdefault((name, Delivery.of(item)), []).append(marked)
        return report

    def forget(self) -> None:
        for part in (self.offers, self.records, self.reports, self.journal, self._items, self._seen):
            part.clear()

    def read_journal(self) -> None:
        with self.journal_path.open("rb") as file:
            file.seek(self._journal_read)
            while (text := file.readline()).endswith(b"\n"):
                entry = json.loads(text)
                self.journal.append(Entry(entry["event"], Delivery.of(entry), self._journal_read))
                self._journal_read += len(text)

    def items(self, name: str, delivery: Delivery) -> list[Json]:
        """What one field of the reports has said of a delivery. A repeated report counts once."""
        return self._items.get((name, delivery), [])

    def every(self, name: str) -> list[Json]:
        return [item for report in self.reports for item in report.body.get(name) or ()]

    def heartbeats(self, worker: str | None) -> list[Json]:
        own = (report for report in self.reports if report.worker == worker and report.body.get("heartbeat"))
        return [report.body["heartbeat"] | {"report": report.offset} for report in own]

    def noted(self, delivery: Delivery) -> list[str]:
        """The journal's events for one delivery."""
        return [entry.event for entry in self.journal if entry.delivery == delivery]

    def _offer(self, event: Json, is_movable: bool, place: tuple[int, int] | None) -> Delivery | None:
        run = event.get("data")
        if not isinstance(run, dict) or not isinstance(run.get("key"), str) or type(run.get("delivery")) is not int:
            return None
        self.offers[Delivery.of(run)].append(Offer(run, is_movable, place))
        return Delivery.of(run)


def _object(value: bytes) -> Json:
    try:
        read = json.loads(value.decode())
    except ValueError:
        return {}
    return read if isinstance(read, dict) else {}


def seconds(text: str) -> float:
    """An RFC 3339 time, as seconds since 1970."""
    time = datetime.fromisoformat(text)
    assert time.tzinfo is not None, f"the time {text} has no offset"
    return time.timestamp()


def rfc3339(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def size(value: Any) -> int:
    """The bytes of the shortest JSON for a value."""
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())
