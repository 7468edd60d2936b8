"""Reports on their way to Kafka.

News gathers in an open batch while the last one is in flight. So nothing waits for a timer, a busy worker sends large
batches, and a resend overtakes nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Raw
from msgspec.json import encode

from .._json import KIB

Field = Literal[
    "queued",
    "started",
    "logs",
    "progress",
    "checkpoints",
    "subtasks",
    "finished",
    "results_wanted",
    "undecodable",
    "heartbeat",
]

RECORD_BYTES = 768 * KIB
_ENVELOPE_BYTES = 2 * KIB
_BACKLOG_BYTES = 4096 * KIB


@dataclass(slots=True, eq=False)
class Batch:
    reports: list[dict[Field, list[Raw]]] = field(default_factory=list)
    size: int = 0
    room: int = 0
    """What the last report can still take."""
    endings: int = 0
    acknowledged: bool = False
    waiters: list[Callable[[], object]] = field(default_factory=list)


class Outbox:
    def __init__(self, worker: str) -> None:
        self._worker = worker
        self.open = Batch()
        self.in_flight: Batch | None = None

    def add(self, name: Field, item: object) -> Batch:
        text, batch = encode(item), self.open
        if len(text) >= batch.room:
            batch.reports.append({})
            batch.room = RECORD_BYTES - _ENVELOPE_BYTES
        batch.reports[-1].setdefault(name, []).append(Raw(text))
        batch.room -= len(text) + 1
        batch.size += len(text)
        batch.endings += name == "finished"
        return batch

    def seal(self) -> list[bytes]:
        """Puts the open batch in flight, and returns its records."""
        self.in_flight, self.open = self.open, Batch()
        return [self._record(report) for report in self.in_flight.reports]

    def _record(self, report: dict[Field, list[Raw]]) -> bytes:
        fields = {name: items[0] if name == "heartbeat" else items for name, items in report.items()}
        return encode({"worker": self._worker, **fields})

    def acknowledge(self) -> None:
        batch, self.in_flight = self.in_flight, None
        assert batch is not None
        batch.acknowledged = True
        batch.reports.clear()
        for waiter in batch.waiters:
            waiter()

    @property
    def has_news(self) -> bool:
        return bool(self.open.reports or self.open.waiters)

    @property
    def is_backed_up(self) -> bool:
        return self.open.size >= _BACKLOG_BYTES

    @property
    def unreported_endings(self) -> int:
        return self.open.endings + (self.in_flight.endings if self.in_flight else 0)
