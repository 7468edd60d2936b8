"""The worker program of the conformance suite. With --async, its handlers are `async def`."""

import asyncio
import json
import os
import sys
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from tickline import (
    AsyncContext,
    BaseContext,
    Context,
    NothingToDo,
    PermanentError,
    RetryAfter,
    Snooze,
    Stopped,
    Worker,
)

Step = dict[str, Any]


@dataclass
class Typed:
    n: int


def note(event: str, ctx: BaseContext) -> None:
    with open(os.environ["CONFORMANCE_JOURNAL"], "ab", buffering=0) as journal:
        journal.write(json.dumps({"event": event, "key": ctx.key, "delivery": ctx.delivery}).encode() + b"\n")


def is_open(step: Step) -> bool:
    return os.path.exists(step["file"])


def echo(ctx: BaseContext, payload: Any) -> Any:
    note("start", ctx)
    return payload


def typed(ctx: BaseContext, payload: Typed) -> int:
    note("start", ctx)
    return payload.n + 1


def context(ctx: BaseContext) -> dict[str, object]:
    note("start", ctx)
    names = ["key", "line", "name", "handler", "tenant", "routing_key", "traceparent", "attempt", "delivery"]
    names += ["shard", "shards", "priority", "parents", "parent_states"]
    return {name: getattr(ctx, name) for name in names} | {
        "fire_at_ms": (ctx.fire_at - datetime(1970, 1, 1, tzinfo=timezone.utc)) // timedelta(milliseconds=1),
        "checkpoint": ctx.checkpoint(),
        "workflow_payload": ctx.workflow_payload(),
    }


def total(ctx: Context) -> dict[str, int]:
    note("start", ctx)
    results = [result or 0 for result in ctx.results()]
    return {"count": len(results), "sum": sum(results)}


async def total_async(ctx: AsyncContext) -> dict[str, int]:
    note("start", ctx)
    results = [result or 0 async for result in ctx.results()]
    return {"count": len(results), "sum": sum(results)}


def steps_for(ctx: BaseContext, steps: list[Step]) -> list[Step]:
    note("start", ctx)
    return [step for step in steps if step.get("delivery", ctx.delivery) == ctx.delivery]


def act(ctx: Context, steps: list[Step]) -> object:
    result = None
    for step in steps_for(ctx, steps):
        match step["do"]:
            case "wait":
                try:
                    while not is_open(step):
                        ctx.sleep(0.02)
                except Stopped:
                    note("stopped", ctx)
                    raise
            case "checkpoint":
                ctx.save_checkpoint(step["value"])
                note("saved", ctx)
            case "emit":
                for _ in range(step["times"]):
                    ctx.emit(step["handler"], step["payload"])
            case "return":
                result = step["value"]
            case _:
                take_plain_step(ctx, step)
    note("end", ctx)
    return result


async def act_async(ctx: AsyncContext, steps: list[Step]) -> object:
    result = None
    for step in steps_for(ctx, steps):
        match step["do"]:
            case "wait":
                try:
                    while not is_open(step):  # noqa: ASYNC110 - the suite's gate is a file
                        await asyncio.sleep(0.02)
                except asyncio.CancelledError:
                    note("stopped", ctx)
                    raise
            case "checkpoint":
                await ctx.save_checkpoint(step["value"])
                note("saved", ctx)
            case "emit":
                for _ in range(step["times"]):
                    await ctx.emit(step["handler"], step["payload"])
            case "return":
                result = step["value"]
            case _:
                take_plain_step(ctx, step)
    note("end", ctx)
    return result


def take_plain_step(ctx: BaseContext, step: Step) -> None:
    """The steps that are the same with and without asyncio."""
    match step["do"]:
        case "block":
            while not is_open(step):
                time.sleep(0.02)
        case "log":
            for _ in range(step["times"]):
                ctx.log(step["text"])
        case "progress":
            ctx.progress(step["done"], step["total"], step["note"])
        case "reduce":
            ctx.reduce_with(step["handler"])
        case "fail" if "retry_after_ms" in step:
            raise RetryAfter(step["retry_after_ms"] / 1000, step["error"])
        case "fail":
            raise RuntimeError(step["error"])
        case "fail_permanently":
            raise PermanentError(step["error"])
        case "snooze":
            raise Snooze(step["ms"] / 1000)
        case "nothing_to_do":
            raise NothingToDo
        case "crash":
            sys.exit(step["error"])
        case unknown:
            raise PermanentError(f"there is no step {unknown!r}")


def build(*, is_async: bool = False) -> Worker:
    def setting(name: str) -> int:
        return int(os.environ[f"CONFORMANCE_{name}"])

    worker = Worker.from_env(
        os.environ["CONFORMANCE_LINE"],
        concurrency=setting("CONCURRENCY"),
        grace=setting("GRACE_MS") / 1000,
        drain_timeout=setting("DRAIN_MS") / 1000,
    )
    actor = act_async if is_async else act
    cleanup_time = setting("CLEANUP_MS") / 1000
    worker.handler("echo")(echo)
    worker.handler("typed")(typed)
    worker.handler("context")(context)
    worker.handler("sum", cleanup_time=cleanup_time)(total_async if is_async else total)
    worker.handler("act", cleanup_time=cleanup_time)(actor)
    worker.handler("limited", concurrency=2, cleanup_time=cleanup_time)(actor)
    return worker


if __name__ == "__main__":
    build(is_async="--async" in sys.argv).run()
