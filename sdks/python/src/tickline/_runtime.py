"""The threads around the engine.

Whichever thread has news takes the lock, tells the engine, and carries out what follows. So a run passes through no
dispatcher's queue, and waits for no timer, between its record and its handler.

| Thread | Does |
|---|---|
| main | Connects, starts the others, and keeps the engine's time |
| topics | Notices topics that come, go or grow |
| control | Reads the control topic |
| intake | Takes runs from the group, one claim at a time |
| reports | Writes one batch at a time |
"""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from math import inf
from queue import Empty, SimpleQueue
from threading import Condition, Event, Lock, Thread

from ._attempt import Attempt, promise
from ._errors import PermanentError, StopReason, WorkerError
from ._execution import Execution, Successes
from ._executors import Tasks, Threads, close_old_django_connections, close_old_django_connections_async
from ._handler import Handler
from ._kafka.readers import POLL_SECONDS, Member, Tail
from ._kafka.reporter import Reporter
from ._kafka.settings import Settings
from ._kafka.topics import Topics
from ._protocol.engine import Engine, Profile
from ._protocol.runs import Ending, Held, News
from ._telemetry import Telemetry
from ._wire import read_run

_log = logging.getLogger("tickline")

_CLOSE_SECONDS = 5


class Runtime:
    def __init__(
        self,
        profile: Profile,
        settings: Settings,
        handlers: Mapping[str, Handler],
        telemetry: Telemetry,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._id, self._settings, self._handlers, self._telemetry = profile.id, settings, handlers, telemetry
        self._batches: SimpleQueue[list[bytes] | None] = SimpleQueue()
        self._engine = Engine(profile, self._batches.put, self._start)
        self._began = time.monotonic()
        self._lock = Lock()
        self._timer, self._wake_at = Condition(self._lock), inf
        self._has_room, self._wants_room = Condition(self._lock), False
        self._closed = Event()
        self._failure: BaseException | None = None
        self._own_threads: list[Thread] = []
        self._variables = contextvars.copy_context()
        self._successes = Successes()
        self._threads = Threads()
        self._tasks = Tasks(loop) if any(handler.is_async for handler in handlers.values()) else None
        self.ended: Future[None] = promise()

    def start(self) -> None:
        Thread(target=self._main, name="tickline-main", daemon=True).start()

    def leave(self, *, at_once: bool = False) -> None:
        with self._turn() as engine:
            engine.leave(at_once=at_once)

    @contextmanager
    def _turn(self) -> Iterator[Engine]:
        engine = self._engine
        with self._lock:
            self._tick()
            yield engine
            self._advance()
            if engine.wake_at() < self._wake_at or engine.state == "offline":
                self._wake_at = -inf
                self._timer.notify()

    def _tick(self) -> float:
        now = time.monotonic() - self._began
        self._engine.tick(now, time.time())
        return now

    def _advance(self) -> None:
        self._engine.advance()
        if self._wants_room and (self._engine.room() or self._engine.state != "online"):
            self._wants_room = False
            self._has_room.notify()

    def _main(self) -> None:
        try:
            topics = Topics(self._settings)
            reporter = Reporter(self._settings, self._id, self._closed)
            topics.check_connection()
            self._spawn("reports", partial(self._send_reports, reporter), is_vital=True)
            self._spawn("topics", partial(self._watch_topics, topics))
            self._spawn("control", partial(self._read_control, topics))
            self._keep_time()
        except BaseException as error:
            self._failure = self._failure or error
        self._close()

    def _spawn(self, name: str, work: Callable[[], None], *, is_vital: bool = False) -> None:
        """If it fails the worker drains, or without a vital thread ends at once."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                _log.error("the worker cannot go on: %s", error, exc_info=not isinstance(error, WorkerError))
                self._failure = self._failure or error
                if is_vital:
                    self._closed.set()
                self.leave(at_once=is_vital)

        thread = Thread(target=guarded, name=f"tickline-{name}", daemon=True)
        thread.start()
        self._own_threads.append(thread)

    def _keep_time(self) -> None:
        with self._lock:
            while True:
                now = self._tick()
                self._advance()
                if self._engine.has_left or self._closed.is_set():
                    return
                self._wake_at = self._engine.wake_at()
                self._timer.wait(min(self._wake_at - now, 1))

    def _close(self) -> None:
        self._closed.set()
        self._batches.put(None)
        with self._lock:
            runs, unreported = self._engine.runs, self._engine.outbox.unreported_endings
            runs.stop(runs.held.values(), StopReason.DRAINING)
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in self._own_threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._threads.close()
        if self._tasks:
            self._tasks.close()
        if unreported and not self._failure:
            self._failure = WorkerError(
                f"the worker left while Kafka was away, with the end of {unreported} runs unreported; "
                "they will run again"
            )
        if self._failure:
            self.ended.set_exception(self._failure)
        else:
            _log.info("the worker has left")
            self.ended.set_result(None)

    def _watch_topics(self, topics: Topics) -> None:
        topics.look()
        while not self._closed.wait(1 if topics.are_complete else 0.25):
            topics.look()

    def _send_reports(self, reporter: Reporter) -> None:
        while (records := self._batches.get()) is not None and all(map(reporter.send, records)):
            with self._turn() as engine:
                engine.acknowledge()

    def _read_control(self, topics: Topics) -> None:
        tail = Tail(self._settings, topics)
        try:
            while not self._closed.is_set():
                if record := tail.next():
                    with self._turn() as engine:
                        engine.obey(record, old=not tail.has_caught_up)
                elif self._engine.state == "starting" and tail.has_caught_up and topics.are_complete:
                    with self._turn() as engine:
                        engine.go_online()
                    _log.info("worker %s is online, and reads %s", self._id, self._settings.runs)
                    self._spawn("intake", partial(self._take_runs, topics))
        finally:
            tail.close()

    def _take_runs(self, topics: Topics) -> None:
        member = Member(self._settings, topics, self._assign)
        try:
            while self._engine.state == "online" and not self._closed.is_set():
                # The room is asked for again, because runs may have come by the control topic during the poll.
                if member.fetch(self._room(POLL_SECONDS)) and (room := self._room(0)):
                    self._claim(member, room)
        finally:
            member.close()

    def _room(self, patience: float) -> int:
        with self._lock:
            self._tick()
            if not (room := self._engine.room()) and patience:
                self._wants_room = True
                self._has_room.wait(patience)
                room = self._engine.room()
            return room

    def _claim(self, member: Member, room: int) -> None:
        records = member.take(room)
        items = [read_run(record) for record in records]
        reported: SimpleQueue[bool] = SimpleQueue()
        with self._turn() as engine:
            engine.offer(items, reported.put)
        while not self._closed.is_set():
            try:
                is_reported = reported.get(timeout=1)
            except Empty:
                continue
            if is_reported:
                committed = member.commit(records)
                with self._turn() as engine:
                    engine.settle(committed=committed)
            return

    def _assign(self, partitions: Iterable[int]) -> None:
        with self._turn() as engine:
            engine.assign(partitions)

    def _start(self, held: Held) -> Attempt:
        handler = self._handlers[held.lane.name]
        attempt = Attempt(held.arrival, self._id, handler.cleanup_time, partial(self._report, held))
        execution, variables = Execution(handler, attempt, self._successes), self._variables.copy()
        if handler.is_async and self._tasks:
            self._tasks.submit(partial(self._run_async, held, attempt, execution), variables)
        else:
            self._threads.submit(partial(variables.run, self._run, held, attempt, execution))
        return attempt

    def _run(self, held: Held, attempt: Attempt, execution: Execution) -> None:
        close_old_django_connections()
        with self._ending(held, attempt) as end:
            end(execution.run())
        close_old_django_connections()

    async def _run_async(self, held: Held, attempt: Attempt, execution: Execution) -> None:
        with self._ending(held, attempt) as end:
            await close_old_django_connections_async()
            end(await execution.run_async())
        await close_old_django_connections_async()

    @contextmanager
    def _ending(self, held: Held, attempt: Attempt) -> Iterator[Callable[[Ending], None]]:
        """Traces a run. The engine hears of its end even if the program's own telemetry or logging raises."""
        endings = [Ending("panicked", "the worker's telemetry or logging failed; its output has the cause")]
        try:
            end_span = self._telemetry.begin(attempt)
            yield endings.append
            end_span(endings[-1])
        except Exception:
            _log.exception("%s: cannot trace or log the run", attempt.run.key)
        finally:
            with self._turn() as engine:
                engine.runs.end(held, endings[-1])

    def _report(self, held: Held, news: News) -> "Future[None]":
        sent: Future[None] = promise()
        with self._turn() as engine:
            if held.over:
                raise PermanentError("the run has ended, so nothing more can be reported of it")
            engine.runs.report(held.arrival.run, *news).waiters.append(partial(sent.set_result, None))
        return sent
