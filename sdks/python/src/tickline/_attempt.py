"""What a handler's thread or task shares with the worker while it runs."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Event, Lock
from typing import Any, TypeVar

from msgspec import Raw

from ._errors import PermanentError, Stopped, StopReason
from ._json import KIB
from ._output import MOST_SUBTASKS, Completion, Emitted, RunLog, Subtask
from ._protocol.runs import News
from ._wire import Arrival, ResultsPage

_T = TypeVar("_T")

_REMEMBERED_SUBTASK_BYTES = 1024 * KIB
"""A map step that emits more is not remembered: its duplicate runs, and emits, again."""

Report = Callable[[News], "Future[None]"]
"""Sends news of the run. The future resolves when Kafka has it."""


def promise() -> "Future[_T]":
    """A future that its waiter cannot cancel, so that it can always be resolved."""
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()
    return future


class Attempt:
    """The engine calls `stop`, `news` and `receive` under its lock, so they never take `_order`."""

    def __init__(self, arrival: Arrival, worker_id: str, cleanup_time: float, report: Report) -> None:
        self.run = arrival.run
        self.traceparent = arrival.record.traceparent
        self.worker_id = worker_id
        self.cleanup_time = cleanup_time
        self.log = RunLog(self.run.log_bytes)
        self.emitted = Emitted(_REMEMBERED_SUBTASK_BYTES)
        self.checkpoint = self.run.checkpoint
        self.progress: dict[str, Any] | None = None
        self.stop_reason: StopReason | None = None
        self.stopping = Event()
        self.knows_of_stop = False
        """The handler has learnt that it should stop, so its return may mean that it gave up."""
        self.is_committing = False
        """The handler's work is being committed, so its return is true whatever it was told."""
        self.in_transaction = False
        self.interrupt: Callable[[], object] | None = None
        self._report = report
        self._reported_progress: dict[str, Any] | None = None
        self._order = Lock()
        self._readers: list[tuple[int, Future[list[Raw] | None]]] = []

    def stop(self, reason: StopReason) -> None:
        self.stop_reason = reason
        self.stopping.set()
        self._wake_readers(None)
        if interrupt := self.interrupt:
            interrupt()

    def news(self, *, final: bool) -> list[News]:
        news, progress = self.log.take(final=final), self.progress
        if progress is not None and progress is not self._reported_progress:
            self._reported_progress = progress
            news.append(("progress", progress))
        return news

    def receive(self, page: ResultsPage) -> None:
        self._wake_readers(page)

    def _wake_readers(self, page: ResultsPage | None) -> None:
        for first, reader in self._readers:
            if not reader.done() and (page is None or page.first == first):
                reader.set_result(None if page is None else page.results)

    def raise_if_stopped(self) -> None:
        if self.stop_reason is not None:
            self.knows_of_stop = True
            raise Stopped(self.stop_reason)

    def save(self, value: Raw) -> "Future[None]":
        with self._order:
            self.checkpoint = value
            return self._report(("checkpoints", {"value": value}))

    def emit(self, subtask: Subtask) -> "Future[None] | None":
        with self._order:
            if self.emitted.count >= MOST_SUBTASKS:
                raise PermanentError(f"a step emits at most {MOST_SUBTASKS:,} subtasks; make each larger")
            chunk = self.emitted.add(subtask)
            if self.in_transaction and self.emitted.kept is None:
                raise PermanentError("a transactional step emits at most 64 MiB of subtasks; pass references")
            return self._report(chunk) if chunk else None

    def ask_for_results(self, first: int) -> "Future[list[Raw] | None]":
        """Resolves with the page, or with `None` on a stop. It may never resolve: ask again."""
        reader: Future[list[Raw] | None] = promise()
        with self._order:
            self._readers = [*(each for each in self._readers if not each[1].done()), (first, reader)]
            self._report(("results_wanted", {"first": first}))
        return reader

    def completion(self, result: Raw) -> Completion | None:
        """What answers a duplicate, unless more was emitted than could be kept."""
        kept = self.emitted.kept
        return None if kept is None else Completion(result, kept, self.emitted.reduce)
