"""Running a handler with no server.

ended = TestRun(attempt=2).call(close, {"order": 42})
assert (ended.outcome, ended.log) == ("succeeded", "closing order 42\\n")
"""

import asyncio
import contextvars
import logging
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

import msgspec
from msgspec import Raw

from ._attempt import Attempt, promise
from ._errors import StopReason
from ._execution import Execution, Successes
from ._handler import Handler
from ._json import ABSENT, encode
from ._logging import capture_logs
from ._protocol.runs import Ending, News
from ._wire import Arrival, Outcome, Record, ResultsPage, Run

__all__ = ["Ended", "TestRun"]


@dataclass(frozen=True, kw_only=True)
class Ended:
    """What a worker would have reported. Values have been through JSON, as they would in the history."""

    outcome: Outcome
    result: Any
    nothing_to_do: bool
    error: str | None
    exception: BaseException | None
    retry_after: timedelta | None
    log: str
    progress: tuple[int, int, str] | None
    checkpoint: Any
    subtasks: list[tuple[str, Any]]
    """Each one's handler and payload, if the step succeeded."""
    reduce: str | None


@dataclass(kw_only=True)
class TestRun:
    """A run to call handlers with. Its fields are what the context then gives."""

    __test__ = False  # By its name, pytest would collect it.

    line: str = "test"
    name: str = "test"
    handler: str = "test"
    key: str = field(default_factory=lambda: f"test/test@{secrets.token_hex(8)}")
    """Unique unless given. Call twice with one run to see what a transactional handler does with a duplicate."""
    fire_at: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    attempt: int = 1
    delivery: int = 1
    shard: int | None = None
    shards: int | None = None
    routing_key: str | None = None
    tenant: str | None = None
    priority: int = 0
    script: str | None = None
    parents: Mapping[str, object] = field(default_factory=dict)
    parent_states: Mapping[str, str] = field(default_factory=dict)
    workflow_payload: object = None
    checkpoint: object = None
    results: Sequence[object] = ()
    """For a reduce step, its subtasks' results."""
    _attempt: Attempt | None = field(default=None, init=False, repr=False)
    _stop_reason: StopReason | None = field(default=None, init=False, repr=False)

    def call(self, function: Callable[..., object], payload: object = None) -> Ended:
        """Runs a `def` or an `async def` handler to its end. The payload goes through JSON to the handler's type."""
        handler = Handler(function, cleanup_time=0)
        if handler.is_async:
            return asyncio.run(self.acall(function, payload))
        with self._begin(handler, payload) as (execution, conclude):
            return conclude(contextvars.copy_context().run(execution.run))

    async def acall(self, function: Callable[..., object], payload: object = None) -> Ended:
        """As `call`, for a test that is itself `async def`."""
        handler = Handler(function, cleanup_time=0)
        with self._begin(handler, payload) as (execution, conclude):
            work = execution.run_async() if handler.is_async else asyncio.to_thread(execution.run)
            return conclude(await asyncio.create_task(work))

    def stop(self, reason: StopReason = StopReason.CANCELLED) -> None:
        """Tells the handler to stop: before the call, or during it from a mock, a thread or a task."""
        self._stop_reason = reason
        if self._attempt:
            self._attempt.stop(reason)

    @contextmanager
    def _begin(self, handler: Handler, payload: object) -> Iterator[tuple[Execution, Callable[[Ending], Ended]]]:
        heard: list[News] = []

        def report(news: News) -> "Future[None]":
            heard.append(news)
            if news[0] == "results_wanted":
                first = news[1]["first"]
                attempt.receive(ResultsPage(self.key, first, [_raw(each) for each in self.results[first : first + 2]]))
            sent: Future[None] = promise()
            sent.set_result(None)
            return sent

        attempt = self._attempt = Attempt(Arrival(self._run(payload), Record("", 0, 0, b"")), "test", 0, report)
        if self._stop_reason:
            attempt.stop(self._stop_reason)
        execution, added = Execution(handler, attempt, Successes()), capture_logs()
        try:
            yield execution, lambda ending: _ended(ending, attempt, heard, execution.exception)
        finally:
            if added:
                logging.getLogger().removeHandler(added)

    def _run(self, payload: object) -> Run:
        def in_full(job: str) -> str:
            return job if "/" in job else f"{self.line}/{job}"

        return Run(
            key=self.key,
            line=self.line,
            name=self.name,
            handler=self.handler,
            payload=_raw(payload),
            fire_at=self.fire_at,
            attempt=self.attempt,
            delivery=self.delivery,
            shard=self.shard,
            shards=len(self.results) or self.shards,
            routing_key=self.routing_key,
            tenant=self.tenant,
            priority=self.priority,
            script=self.script,
            parents={in_full(job): _raw(result) for job, result in self.parents.items()},
            parent_states={in_full(job): state for job, state in self.parent_states.items()},
            workflow_payload=ABSENT if self.workflow_payload is None else _raw(self.workflow_payload),
            checkpoint=ABSENT if self.checkpoint is None else _raw(self.checkpoint),
        )


def _raw(value: object) -> Raw:
    return Raw(encode(value, "a value of the fake run"))


def _plain(raw: Raw) -> Any:
    return msgspec.json.decode(raw) if raw else None


def _ended(ending: Ending, attempt: Attempt, heard: list[News], exception: BaseException | None) -> Ended:
    chunks = [item["items"] for name, item in (*heard, *ending.unreported) if name == "subtasks" and ending.subtasks]
    progress = attempt.progress
    return Ended(
        outcome=ending.outcome,
        result=_plain(ending.result),
        nothing_to_do=ending.nothing_to_do,
        error=ending.error,
        exception=exception,
        retry_after=None if ending.retry_after is None else timedelta(seconds=ending.retry_after),
        log="".join(item["text"] for _, item in attempt.log.take(final=True)),
        progress=(progress["done"], progress["total"], progress["note"]) if progress else None,
        checkpoint=_plain(attempt.checkpoint),
        subtasks=[(subtask.handler, _plain(subtask.payload)) for chunk in chunks for subtask in chunk],
        reduce=ending.reduce,
    )
