"""Setting a worker up, and running it."""

import asyncio
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import TypedDict, TypeVar

from typing_extensions import Unpack

from ._environment import count_in, duration_in
from ._errors import Duration, WorkerError, seconds
from ._handler import Handler
from ._kafka.settings import Settings, properties_from
from ._kafka.variables import with_files
from ._logging import add_key_to_records, capture_logs, configure_if_bare
from ._protocol.engine import Profile
from ._protocol.slots import Limits
from ._runtime import Runtime
from ._telemetry import Telemetry
from ._wire import check_handler_name, check_line

_Function = TypeVar("_Function", bound=Callable[..., object])
_LEAST_GRACE = 0.5


class _Options(TypedDict, total=False):
    concurrency: int
    grace: Duration
    drain_timeout: Duration
    topic_prefix: str
    kafka: Mapping[str, object]


@dataclass(frozen=True)
class _Registration:
    function: Callable[..., object]
    limits: Limits
    cleanup_time: float


class Worker:
    """Runs the jobs of one line. Start any number, in any number of processes: they share the line's runs.

    It connects to nothing until it is run, and its settings are attributes that may be changed until then.

    Args:
        line: The line's name.
        brokers: Kafka's `host:port`, or several separated by commas.
        concurrency: How many handlers run at once.
        grace: How long the worker may be silent before its runs go to others.
        drain_timeout: How long a worker that is leaving waits for its handlers.
        topic_prefix: The installation's prefix of topics and groups.
        kafka: librdkafka's properties and confluent-kafka's callbacks, such as `security.protocol` or `oauth_cb`.
    """

    def __init__(
        self,
        line: str,
        brokers: str,
        *,
        concurrency: int = 64,
        grace: Duration = 10,
        drain_timeout: Duration = 25,
        topic_prefix: str = "tickline",
        kafka: Mapping[str, object] | None = None,
    ) -> None:
        check_line(line)
        self.line = line
        self.brokers = brokers
        self.concurrency = concurrency
        self.grace = grace
        self.drain_timeout = drain_timeout
        self.topic_prefix = topic_prefix
        self.kafka = dict(kafka or {})
        self._registered: dict[str, _Registration] = {}
        self._runtime: Runtime | None = None
        self._is_stopped = False
        add_key_to_records()

    @classmethod
    def from_env(cls, line: str, **options: Unpack[_Options]) -> "Worker":
        """Reads `TICKLINE_KAFKA_BROKERS`, `TICKLINE_TOPIC_PREFIX`, and any `TICKLINE_KAFKA_FOO_BAR` as `foo.bar`.

        `TICKLINE_CONCURRENCY`, `TICKLINE_DRAIN_TIMEOUT` and `TICKLINE_GRACE` set the options of those names, with
        durations such as `30s`. Each variable may be in a file instead, which its name with `_FILE` points to.

        `options` are the constructor's, and win. A missing address is an error only when the worker is run, so tests
        can import a worker's module without one.
        """
        variables = with_files(os.environ)
        options.setdefault("topic_prefix", variables.get("TICKLINE_TOPIC_PREFIX", "").strip() or "tickline")
        if (concurrency := count_in(variables, "TICKLINE_CONCURRENCY")) is not None:
            options.setdefault("concurrency", concurrency)
        if (drain_timeout := duration_in(variables, "TICKLINE_DRAIN_TIMEOUT")) is not None:
            options.setdefault("drain_timeout", drain_timeout)
        if (grace := duration_in(variables, "TICKLINE_GRACE", _LEAST_GRACE)) is not None:
            options.setdefault("grace", grace)
        options["kafka"] = {**properties_from(variables), **options.get("kafka", {})}
        return cls(line, variables.get("TICKLINE_KAFKA_BROKERS", ""), **options)

    def __repr__(self) -> str:
        return f"<Worker of line {self.line}, with {', '.join(self._registered) or 'no handler'}>"

    def handler(
        self,
        name: str,
        *,
        concurrency: int | None = None,
        rate: float | None = None,
        burst: int = 1,
        queue_limit: int = 128,
        cleanup_time: Duration = 5,
    ) -> Callable[[_Function], _Function]:
        """Registers a `def` or an `async def` that takes `(ctx)` or `(ctx, payload)`, and leaves it as it is.

        The payload is decoded to the type of its annotation. What the function returns is the run's result.

        Args:
            name: What jobs name in their `handler`. `*` gets every name that has no handler of its own, and `#!`
                gets every job that has a script.
            concurrency: How many of its runs this worker runs at once.
            rate: How many of its runs this worker starts in a second.
            burst: How many may start together after a quiet time, with a `rate`.
            queue_limit: How many may wait in this worker for those limits. More are handed back.
            cleanup_time: How long it may take to stop, before its run is reported without it.
        """
        if not isinstance(name, str):
            raise TypeError('a handler needs a name: write @worker.handler("name")')
        check_handler_name(name)
        given = {"concurrency": concurrency, "rate": rate, "burst": burst, "queue_limit": queue_limit}
        for option, value in given.items():
            if value is not None and not value > 0:
                raise ValueError(f"the {option} of handler {name!r} must be more than zero, not {value}")
        limits, cleanup_seconds = Limits(concurrency, rate, burst, queue_limit), seconds(cleanup_time)

        def register(function: _Function) -> _Function:
            if name in self._registered:
                raise ValueError(f"two handlers are named {name!r}; give each its own name")
            self._registered[name] = _Registration(function, limits, cleanup_seconds)
            return function

        return register

    def run(self) -> None:
        """Works until SIGTERM, SIGINT, `stop` or an operator's drain, and then drains.

        A second signal ends the wait for handlers. Outside the main thread, signals are left alone.

        Raises:
            WorkerError: A setting, the address or the password is wrong. A later outage is ridden out.
        """
        # A signal's handler may interrupt anything, even itself, so it takes no lock.
        wakes: SimpleQueue[None] = SimpleQueue()
        numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, lambda *_: wakes.put(None)) for number in numbers}
        try:
            runtime, is_repeated = self._start(None), False
            runtime.ended.add_done_callback(lambda _: wakes.put(None))
            while not runtime.ended.done():
                with suppress(Empty):
                    wakes.get(timeout=0.5)  # A signal that another thread has received does not end this wait.
                    runtime.leave(at_once=is_repeated)
                    is_repeated = True
            runtime.ended.result()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    async def serve(self) -> None:
        """As `run`, but `async def` handlers run on the caller's event loop, and signals are left alone.

        Cancelling it starts the drain, and it ends when that has. A second cancel ends the wait for handlers.
        """
        runtime, cancel = self._start(asyncio.get_running_loop()), None
        ended = asyncio.wrap_future(runtime.ended)
        while not ended.done():
            try:
                await asyncio.wait([ended])
            except asyncio.CancelledError as error:
                runtime.leave(at_once=cancel is not None)
                cancel = error
        ended.result()
        if cancel:
            raise cancel

    def stop(self) -> None:
        """Starts the drain, and returns at once. Any thread may call it, and so may a handler."""
        self._is_stopped = True
        if self._runtime:
            self._runtime.leave()

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> Runtime:
        if self._runtime:
            raise WorkerError("a worker runs only once; make another")
        profile, settings = self._profile(), Settings(self.line, self.brokers, self.topic_prefix, self.kafka)
        try:
            handlers = {name: Handler(each.function, each.cleanup_time) for name, each in self._registered.items()}
        except TypeError as error:
            raise WorkerError(str(error)) from error
        configure_if_bare()
        capture_logs()
        telemetry = Telemetry(self.line, settings.runs, settings.group, version("tickline"))
        self._runtime = Runtime(profile, settings, handlers, telemetry, loop)
        if self._is_stopped:
            self._runtime.leave()
        self._runtime.start()
        return self._runtime

    def _profile(self) -> Profile:
        if not self._registered:
            raise WorkerError("the worker has no handler; add one with @worker.handler before running it")
        if self.concurrency < 1:
            raise WorkerError(f"the worker's concurrency must be 1 or more, not {self.concurrency}")
        if seconds(self.grace) < _LEAST_GRACE:
            raise WorkerError(f"the worker's grace must be {_LEAST_GRACE} s or more, not {self.grace}")
        host = socket.gethostname()
        return Profile(
            id=f"{host:.100}-{os.getpid()}-{secrets.token_hex(4)}",
            host=host,
            client=f"tickline-python/{version('tickline')}",
            handlers={name: each.limits for name, each in self._registered.items()},
            concurrency=self.concurrency,
            grace=seconds(self.grace),
            drain_timeout=seconds(self.drain_timeout),
        )
