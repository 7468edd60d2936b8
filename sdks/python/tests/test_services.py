"""Workers in this process, on the real services. The conformance suite has the protocol's finer rules."""

import asyncio
import json
import logging
from contextlib import closing
from threading import Event, get_ident
from typing import Any

import django.db
import pytest
from asgiref.sync import sync_to_async
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from rig import PATIENCE, Rig, running, until
from tickline import AsyncContext, Context, PermanentError
from tickline.mysql import Job, Jobs


def add(rig: Rig, line: str, *jobs: Job) -> None:
    with closing(rig.connect(autocommit=True)) as connection:
        Jobs(line).schedule_all(connection, jobs)


def history(line: str, columns: str = "name, state") -> str:
    return f"SELECT {columns} FROM tickline_run_history WHERE line = '{line}' AND parent_key IS NULL ORDER BY name"


def test_handlers_of_both_kinds_run_fail_time_out_and_fan_out(rig: Rig, caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.INFO, "shop")
    worker = rig.worker("kinds")

    @worker.handler("resume")
    async def resume(ctx: AsyncContext, start: int) -> int:
        logging.getLogger("shop").info("attempt %d", ctx.attempt)
        if (saved := ctx.checkpoint(int)) is None:
            await ctx.save_checkpoint(start + 1)
            raise ConnectionError
        return saved

    @worker.handler("hang")
    async def hang(ctx: AsyncContext) -> None:
        await asyncio.Event().wait()

    @worker.handler("split")
    def split(ctx: Context, count: int) -> None:
        for number in range(count):
            ctx.emit("square", number)
        ctx.reduce_with("total")

    worker.handler("square", concurrency=2)(lambda ctx, number: number**2)
    worker.handler("total")(lambda ctx: sum(ctx.results(int)))
    worker.handler("*")(lambda ctx: ctx.sleep(3600))
    with running(worker):
        add(
            rig,
            "kinds",
            Job("async-slow", "hang", after=0, timeout=0.2),
            Job("bad", "split", "many", after=0, max_attempts=3),
            Job("resumed", "resume", 10**30, after=0, max_attempts=2, backoff="100ms"),
            Job("slow", "anything", after=0, timeout=0.2),
            Job("sum", "split", 20, after=0),
        )
        rig.until(
            history("kinds", "name, state, attempts, error LIKE '%timeout of 0.2 s'"),
            ("async-slow", "failed", 1, 1),
            ("bad", "failed", 1, 0),
            ("resumed", "succeeded", 2, None),
            ("slow", "failed", 1, 1),
            ("sum", "succeeded", 1, None),
        )
    assert rig.sql("SELECT result FROM tickline_run_history WHERE handler = 'total'") == [("2470",)]
    first, second = rig.sql("SELECT result, log FROM tickline_attempt_history WHERE name = 'resumed' ORDER BY attempt")
    assert (first[1].startswith("INFO shop: attempt 1\nTraceback"), first[1][-16:]) == (True, "ConnectionError\n")
    assert second == (f"{10**30 + 1}", "INFO shop: attempt 2\n")
    rig.until("SELECT state, lost FROM tickline_workers WHERE line = 'kinds'", ("offline", 0))


def test_serve_runs_handlers_on_the_callers_loop_and_drains_when_it_is_cancelled(rig: Rig) -> None:
    worker = rig.worker("served", drain_timeout=0.1)

    async def main() -> None:
        loops: asyncio.Queue[asyncio.AbstractEventLoop] = asyncio.Queue()

        @worker.handler("hang")
        async def hang(ctx: AsyncContext) -> None:
            loops.put_nowait(asyncio.get_running_loop())
            await asyncio.Event().wait()

        serving = asyncio.create_task(worker.serve())
        assert await asyncio.wait_for(loops.get(), PATIENCE) is asyncio.get_running_loop()
        serving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await serving

    add(rig, "served", Job("long", "hang", after=0))
    asyncio.run(main())
    rig.until("SELECT state, lost FROM tickline_workers WHERE line = 'served'", ("offline", 0))
    rig.until(history("served", "state <> 'running', attempts"), (1, 0))


def test_a_run_has_a_span_in_its_releases_trace_and_metrics_and_kafkas_settings_pass_through(rig: Rig) -> None:
    spans, reader, provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider(ALWAYS_ON)
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    metrics.set_meter_provider(MeterProvider([reader]))
    clients: set[str] = set()
    kafka = {
        "client.id": "shop-7",
        "statistics.interval.ms": 100,
        "stats_cb": lambda text: clients.add(json.loads(text)["client_id"]),
    }
    worker, seen = rig.worker("traced", kafka=kafka), dict[str, Any]()

    @worker.handler("work")
    def work(ctx: Context) -> None:
        seen.update(key=ctx.key, traceparent=ctx.traceparent, current=trace.get_current_span().get_span_context())
        raise PermanentError("no")

    with running(worker):
        add(rig, "traced", Job("a", "work", after=0))
        rig.until(history("traced"), ("a", "failed"))
        until(lambda: clients, {"shop-7"})
    [span] = spans.get_finished_spans()
    assert span.parent
    assert seen["traceparent"].startswith(f"00-{span.context.trace_id:032x}-{span.parent.span_id:016x}-")
    assert span.context == seen["current"]
    assert dict(span.attributes or {}).items() >= {
        ("tickline.run.key", seen["key"]),
        ("error.type", "failed_permanently"),
    }
    data: Any = reader.get_metrics_data()
    points = {each.name: each.data.data_points[0] for each in data.resource_metrics[0].scope_metrics[0].metrics}
    assert (points["messaging.process.duration"].count, points["tickline.worker.running"].value) == (1, 0)


def test_a_worker_goes_on_when_its_topics_are_deleted_and_made_again(rig: Rig) -> None:
    worker, may_end = rig.worker("reborn"), Event()
    worker.handler("wait")(lambda ctx: may_end.wait(PATIENCE))
    with running(worker):
        add(rig, "reborn", Job("before", "wait", after=0))
        rig.until(history("reborn"), ("before", "running"))
        rig.delete_topics("reborn")
        may_end.set()
        add(rig, "reborn", Job("later", "wait", after=0))
        rig.until(history("reborn"), ("before", "succeeded"), ("later", "succeeded"))
        add(rig, "reborn", Job("to-all", "wait", after=0, broadcast=True))
        rig.until(history("reborn", "state"), *[("succeeded",)] * 3)


def test_a_thread_does_not_keep_djangos_connection_from_one_run_to_the_next(rig: Rig, tables: Rig) -> None:
    worker, sessions = rig.worker("django"), list[tuple[int, int]]()

    @worker.handler("query")
    def query(ctx: Context) -> None:
        with django.db.connection.cursor() as cursor:
            cursor.execute("SELECT CONNECTION_ID()")
            sessions.append((get_ident(), cursor.fetchone()[0]))

    with running(worker):
        for count in (1, 2):
            add(rig, "django", Job(f"{count}", "query", after=0))
            rig.until(history("django", "state"), *[("succeeded",)] * count)
    threads, connections = map(set, zip(*sessions, strict=True))
    assert len(connections) == 2, f"on the threads {threads}"


def test_an_async_run_does_not_get_a_dead_connection_from_django(rig: Rig, tables: Rig) -> None:
    worker = rig.worker("django-async")

    @sync_to_async
    def session() -> int:
        with django.db.connection.cursor() as cursor:
            cursor.execute("SELECT CONNECTION_ID()")
            return int(cursor.fetchone()[0])

    @worker.handler("query")
    async def query(ctx: AsyncContext) -> int:
        return await session()

    tables.sql(f"KILL {asyncio.run(session())}")
    with running(worker):
        add(rig, "django-async", Job("after-a-restart", "query", after=0))
        rig.until(history("django-async", "state"), ("succeeded",))
