"""What a handler knows of its run, and what it can do."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future, wait
from datetime import datetime, timedelta
from typing import Any, TypeVar, overload

from msgspec import Raw

from ._attempt import Attempt
from ._errors import Duration, PermanentError, StopReason, seconds
from ._json import KIB, PAYLOAD_BYTES, UNREADABLE, cut, decoder, encode_within
from ._output import Subtask
from ._wire import check_handler_name

_T = TypeVar("_T")

_ASK_AGAIN_AFTER = 3.0


def _read(raw: Raw | None, kind: Any, what: str) -> Any:
    try:
        return decoder(kind)(raw) if raw else None
    except UNREADABLE as error:
        raise PermanentError(f"cannot read {what}: {error}") from error


class BaseContext:
    """One delivery of a run: all that `Context` and `AsyncContext` have in common. Nothing here waits."""

    __slots__ = ("_attempt", "_run")

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._run = attempt, attempt.run

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.key}, delivery {self.delivery}>"

    @property
    def key(self) -> str:
        """The idempotency key: opaque, and the same across deliveries and retries."""
        return self._run.key

    @property
    def line(self) -> str:
        return self._run.line

    @property
    def name(self) -> str:
        """The job's name."""
        return self._run.name

    @property
    def handler(self) -> str:
        """The name of the handler that the run asks for."""
        return self._run.handler

    @property
    def fire_at(self) -> datetime:
        """The scheduled time. A late or backfilled run keeps it, so use it in place of the clock."""
        return self._run.fire_at

    @property
    def attempt(self) -> int:
        """Counts from 1, and rises only after a failure."""
        return self._run.attempt

    @property
    def delivery(self) -> int:
        """Rises each time that the run is handed to workers, so it serves as a fencing token."""
        return self._run.delivery

    @property
    def shard(self) -> int | None:
        """The index, from 0, of a shard, of a broadcast's run or of a subtask."""
        return self._run.shard

    @property
    def shards(self) -> int | None:
        """How many such runs there are. A reduce step has the number of subtasks."""
        return self._run.shards

    @property
    def routing_key(self) -> str | None:
        return self._run.routing_key

    @property
    def tenant(self) -> str | None:
        return self._run.tenant

    @property
    def priority(self) -> int:
        return self._run.priority

    @property
    def timeout(self) -> timedelta | None:
        return None if self._run.timeout_ms is None else timedelta(milliseconds=self._run.timeout_ms)

    @property
    def script(self) -> str | None:
        """The job's stored script. Only the handler `#!` gets runs that have one."""
        return self._run.script

    @property
    def raw_payload(self) -> bytes:
        """The payload's JSON, unchanged."""
        return bytes(self._run.payload)

    @property
    def traceparent(self) -> str | None:
        """The run's W3C trace context."""
        return self._attempt.traceparent

    @property
    def worker_id(self) -> str:
        return self._attempt.worker_id

    @property
    def parents(self) -> Mapping[str, Any]:
        """The results of the jobs that this one depends on, by `line/name`."""
        return {job: self.parent(job) for job in self._run.parents}

    @property
    def parent_states(self) -> Mapping[str, str]:
        """How each of those jobs ended, by `line/name`: `succeeded`, `failed`, `skipped` or `cancelled`."""
        return self._run.parent_states

    @property
    def stop_reason(self) -> StopReason | None:
        """Why the handler should stop, if it should. Once it has seen one, nothing that it returns is a success."""
        reason = self._attempt.stop_reason
        self._attempt.knows_of_stop |= reason is not None
        return reason

    @overload
    def parent(self, job: str) -> Any: ...
    @overload
    def parent(self, job: str, kind: type[_T]) -> _T | None: ...
    def parent(self, job: str, kind: Any = Any) -> Any:
        """The result of a job that this one depends on, given as `name` or `line/name`. `None` if there is none."""
        raw = self._run.parents.get(job) or self._run.parents.get(f"{self.line}/{job}")
        return None if raw and bytes(raw) == b"null" else _read(raw, kind, f"the result of parent {job}")

    @overload
    def workflow_payload(self) -> Any: ...
    @overload
    def workflow_payload(self, kind: type[_T]) -> _T | None: ...
    def workflow_payload(self, kind: Any = Any) -> Any:
        """The payload that was given to the manual run that this run is, or follows from. `None` if there is none."""
        return _read(self._run.workflow_payload, kind, "the workflow's payload")

    @overload
    def checkpoint(self) -> Any: ...
    @overload
    def checkpoint(self, kind: type[_T]) -> _T | None: ...
    def checkpoint(self, kind: Any = Any) -> Any:
        """What was last saved for this run, by this delivery or an earlier one. `None` if nothing was."""
        return _read(self._attempt.checkpoint, kind, "the checkpoint")

    def log(self, line: object) -> None:
        """Adds a line to the attempt's log, as `print` would write it."""
        self._attempt.log.write(f"{line}\n")

    def progress(self, done: int, total: int = 0, note: str = "") -> None:
        """Says how far the handler has come, for people. The latest reaches the history about once a second."""
        if not (0 <= done < 2**63 and 0 <= total < 2**63):
            raise ValueError(f"progress counts steps from 0, so it cannot be {done} of {total}")
        self._attempt.progress = {"done": int(done), "total": int(total), "note": cut(note, KIB)}

    def reduce_with(self, handler: str) -> None:
        """Has `handler` run, with this run's payload, once all subtasks have succeeded."""
        try:
            check_handler_name(handler)
        except ValueError as error:
            raise PermanentError(f"cannot reduce: {error}") from error
        self._attempt.emitted.reduce = cut(handler, KIB)

    def _save(self, value: object) -> "Future[None]":
        try:
            text = encode_within(value, "the checkpoint", 64 * KIB)
        except ValueError as error:
            raise PermanentError(str(error)) from error
        return self._attempt.save(Raw(text))

    def _emit(self, handler: str, payload: object) -> "Future[None] | None":
        try:
            check_handler_name(handler)
            text = encode_within(payload, "its payload", PAYLOAD_BYTES)
        except ValueError as error:
            raise PermanentError(f"cannot emit a subtask: {error}") from error
        return self._attempt.emit(Subtask(cut(handler, KIB), Raw(text)))

    def _count_results(self) -> int:
        if self.shard is not None:
            raise PermanentError("only a reduce step can read subtasks' results")
        return self.shards or 0

    @staticmethod
    def _read_page(answer: "Future[list[Raw] | None]", first: int, kind: Any) -> list[Any]:
        """Empty if there is no answer yet."""
        page = answer.result() if answer.done() else None
        if page == []:
            raise PermanentError("the subtasks' results are no longer kept; raise the line's retention")
        return [_read(raw, kind, f"the result of subtask {index}") for index, raw in enumerate(page or (), first)]


class Context(BaseContext):
    """The first argument of a `def` handler.

    Python cannot interrupt a thread, so a stop reaches the handler through these methods, which raise `Stopped`.
    """

    __slots__ = ()

    def raise_if_stopped(self) -> None:
        """Raises `Stopped` after a timeout, a cancel or the end of a drain."""
        self._attempt.raise_if_stopped()

    def sleep(self, duration: Duration) -> None:
        """As `time.sleep`, but a stop ends it with `Stopped`."""
        self._attempt.stopping.wait(min(seconds(duration), 1e9))
        self.raise_if_stopped()

    def save_checkpoint(self, value: object) -> None:
        """Saves up to 64 KiB of JSON for the run's next delivery, and returns once Kafka has it.

        It then raises `Stopped` if there is a stop of which the handler does not yet know.
        """
        self._save(value).result()
        if not self._attempt.knows_of_stop:
            self.raise_if_stopped()

    def emit(self, handler: str, payload: object = None) -> None:
        """Adds a subtask for any worker of the line. It runs only if this attempt succeeds."""
        self.raise_if_stopped()
        if sent := self._emit(handler, payload):
            sent.result()

    @overload
    def results(self) -> Iterator[Any]: ...
    @overload
    def results(self, kind: type[_T]) -> Iterator[_T]: ...
    def results(self, kind: Any = Any) -> Iterator[Any]:
        """In a reduce step, the subtasks' results in the order of emission. They are fetched a page at a time."""
        first, count = 0, self._count_results()
        while first < count:
            self.raise_if_stopped()
            answer = self._attempt.ask_for_results(first)
            wait([answer], _ASK_AGAIN_AFTER)
            page = self._read_page(answer, first, kind)
            first += len(page)
            yield from page


class AsyncContext(BaseContext):
    """The first argument of an `async def` handler. A stop cancels the handler's task."""

    __slots__ = ()

    async def save_checkpoint(self, value: object) -> None:
        """Saves up to 64 KiB of JSON for the run's next delivery, and returns once Kafka has it."""
        await asyncio.wrap_future(self._save(value))

    async def emit(self, handler: str, payload: object = None) -> None:
        """Adds a subtask for any worker of the line. It runs only if this attempt succeeds."""
        if sent := self._emit(handler, payload):
            await asyncio.wrap_future(sent)

    @overload
    def results(self) -> AsyncIterator[Any]: ...
    @overload
    def results(self, kind: type[_T]) -> AsyncIterator[_T]: ...
    async def results(self, kind: Any = Any) -> AsyncIterator[Any]:
        """In a reduce step, the subtasks' results in the order of emission. They are fetched a page at a time."""
        first, count = 0, self._count_results()
        while first < count:
            answer = self._attempt.ask_for_results(first)
            await asyncio.wait([asyncio.wrap_future(answer)], timeout=_ASK_AGAIN_AFTER)
            page = self._read_page(answer, first, kind)
            first += len(page)
            for result in page:
                yield result
