"""One delivery of a run, as its handler sees it."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

from . import wire
from .reports import Reports
from .wire import Json


class PermanentError(Exception):
    """Fails the run for good. Any other exception fails the attempt."""


class Run:
    def __init__(self, data: Json, reports: Reports) -> None:
        self.data = data
        self.key: str = data["key"]
        self.delivery: int = data["delivery"]
        self.payload: Any = data.get("payload")
        #: A thread cannot be killed, so a long handler must watch this.
        self.stop = threading.Event()
        #: A map step sets this to the handler of its reduce step.
        self.reduce: str | None = None

        self.started_at: str | None = None
        self.stopped: tuple[str, float] | None = None
        self.emitted = 0
        self.pages: queue.Queue[Json] = queue.Queue()
        self._reports = reports
        self._logged = 0

    def item(self, **fields: Any) -> Json:
        """An item of a report."""
        present = {name: value for name, value in fields.items() if value is not None}
        return {"key": self.key, "delivery": self.delivery, **present}

    def request_stop(self, outcome: str) -> None:
        """The first reason stays."""
        self.stopped = self.stopped or (outcome, time.monotonic())
        self.stop.set()

    def log(self, text: str) -> None:
        """The tracker keeps the log's start and its end, so one call need send no more than those."""
        raw, half = text.encode(errors="replace"), wire.TEXT_BYTES // 2
        pieces = [(0, raw.decode())]
        if len(raw) > wire.TEXT_BYTES:
            end = raw[-half:].decode(errors="ignore")
            pieces = [(0, raw[:half].decode(errors="ignore")), (len(raw) - len(end.encode()), end)]
        for skipped, piece in pieces:
            start = self._logged + skipped
            offset = min(start, 2**32 - 1)
            self._reports.send({"logs": [self.item(offset=offset, offset_excess=start - offset or None, text=piece)]})
        self._logged += len(raw)

    def emit(self, handler: str, payload: Any) -> None:
        """Adds a subtask, which runs only if this attempt succeeds."""
        if len(wire.encode(payload)) > 256 << 10 or self.emitted >= 1_000_000:
            raise PermanentError("a step emits at most a million subtasks, each of at most 256 KiB")
        chunk = self.item(first=self.emitted, items=[{"handler": handler, "payload": payload}])
        self._reports.send({"subtasks": [chunk]}).wait()
        self.emitted += 1

    def results(self) -> Iterator[Any]:
        """In a reduce step, the subtasks' results."""
        first = 0
        while first < self.data.get("shards", 0) and not self.stop.is_set():
            self._reports.send({"results_wanted": [{"key": self.key, "first": first}]})
            try:
                while (page := self.pages.get(timeout=3)).get("first", 0) != first:
                    pass
            except queue.Empty:
                continue
            if not page.get("results"):
                raise PermanentError("the subtasks' results are no longer kept")
            yield from page["results"]
            first += len(page["results"])
