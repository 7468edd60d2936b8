"""The fault harness's worker in Python. It does what worker.rs, steps.rs and journal.rs in tests/chaos do."""

import itertools
import json
import logging
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from sqlalchemy import Connection, create_engine, make_url, text
from sqlalchemy.exc import DBAPIError

from tickline import Context, PermanentError, Snooze, Worker
from tickline.mysql import MySqlStore

STEP_SECONDS = 0.25
CALLED = "chaos.called"
"""Marks the span of a delivery that reached the handler."""


@dataclass
class Task:
    revision: int = 0
    work: int = 0
    failures: int = 0
    subtasks: int = 0
    steps: int = 0
    aborts: bool = False


@dataclass
class Checkpoint:
    run: str
    delivery: int
    step: int


class Journal(SpanProcessor):
    """Each line is one unbuffered write, so it survives a SIGKILL."""

    def __init__(self) -> None:
        self._calls = itertools.count()
        self._file: int | None = None

    def start(self, ctx: Context, revision: int) -> int:
        # Two threads may both open it, which does no harm to a file that is only appended to.
        if self._file is None:
            self._file = os.open(Path("journals/python", ctx.worker_id), os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o644)
        trace.get_current_span().set_attribute(CALLED, True)
        call, shard = next(self._calls), "-" if ctx.shard is None else ctx.shard
        run = (ctx.key, f"{ctx.line}/{ctx.name}", fire_at(ctx), ctx.handler, shard)
        self.write("start", call, *run, ctx.attempt, ctx.delivery, revision, ctx.priority, ctx.tenant or "-")
        return call

    def note(self, what: str, call: int, checkpoint: Checkpoint) -> None:
        self.write(what, call, json.dumps(asdict(checkpoint)))

    def on_end(self, span: ReadableSpan) -> None:
        """Only its span shows a duplicate that the worker answers from its memory."""
        fields = span.attributes or {}
        if CALLED not in fields and span.status.is_ok:
            self.write("recalled", next(self._calls), fields["tickline.run.key"], fields["tickline.run.delivery"])

    def write(self, what: str, call: int, *fields: object) -> None:
        assert self._file is not None
        line = "\t".join(map(str, (what, call, time.time_ns() // 1_000_000, *fields)))
        os.write(self._file, f"{line}\n".encode())


url = make_url(os.environ["TICKLINE_DATABASE_URL"]).set(drivername="mysql+pymysql")
engine = create_engine(url, pool_size=24, max_overflow=0, pool_timeout=10, connect_args={"ssl_disabled": True})
store = MySqlStore(engine.connect)
journal = Journal()


def handle(ctx: Context, task: Task) -> object:
    """The journal is written outside the store, so that it shows the duplicates that the store answers."""
    call = journal.start(ctx, task.revision)
    try:
        take_steps(ctx, task, call)
        result = perform(ctx, task)
    except BaseException:
        journal.write("end", call, "Stopped" if ctx.stop_reason else "Failed")
        raise
    journal.write("end", call, "Succeeded")
    return result


def take_steps(ctx: Context, task: Task, call: int) -> None:
    """Goes on from the run's checkpoint. An attempt that is to fail gets halfway."""
    if resumed := ctx.checkpoint(Checkpoint):
        journal.note("resumed", call, resumed)
    last = task.steps if ctx.attempt > task.failures else task.steps // 2
    for step in range(resumed.step + 1 if resumed else 1, last + 1):
        ctx.sleep(STEP_SECONDS)
        checkpoint = Checkpoint(ctx.key, ctx.delivery, step)
        journal.note("saving", call, checkpoint)
        ctx.save_checkpoint(checkpoint)
        journal.note("saved", call, checkpoint)
        ctx.progress(step, task.steps, f"step {step}")


@store.transactional
def perform(ctx: Context, tx: Connection, task: Task) -> int | None:
    """The effect comes first, so that whatever goes wrong afterwards has something to roll back."""
    try:
        tx.execute(text("INSERT INTO effects (run_key) VALUES (:key)"), {"key": ctx.key})
    except DBAPIError as error:
        raise Snooze(1) from error
    if task.aborts:
        with suppress(FileExistsError):
            Path("aborts", ctx.name).touch(exist_ok=False)
            Path("aborts", f"process-{os.getpid()}").touch()
            os.abort()
    ctx.sleep(task.work / 1000)
    if ctx.attempt <= task.failures:
        raise RuntimeError("failing as asked")

    for parent, result in ctx.parents.items():
        if result != fire_at(ctx):
            raise PermanentError(f"{parent} gave {result}, of another occurrence")
    if ctx.handler == "part":
        return ctx.shard
    if ctx.handler == "total":
        if (results := list(ctx.results(int))) != list(range(task.subtasks)):
            raise PermanentError(f"the subtasks' results are {results}")
    elif task.subtasks:
        for _ in range(task.subtasks):
            ctx.emit("part", Task())
        ctx.reduce_with("total")
    return fire_at(ctx)


def fire_at(ctx: Context) -> int:
    return round(ctx.fire_at.timestamp() * 1000)


logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
provider = TracerProvider(ALWAYS_ON)
provider.add_span_processor(journal)
trace.set_tracer_provider(provider)
worker = Worker.from_env(os.environ["CHAOS_WORKER_LINE"])
for name in ("work", "limited", "part", "total", "abort-python"):
    worker.handler(name)(handle)
worker.run()
