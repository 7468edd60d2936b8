"""A worker on the SDK, with a few handlers to try: python worker.py LINE"""

import asyncio
import sys
from typing import Any

from tickline import AsyncContext, Context, PermanentError, Worker

if len(sys.argv) != 2:
    sys.exit(__doc__)
worker = Worker.from_env(sys.argv[1], drain_timeout=5)


@worker.handler("echo")
def echo(ctx: Context, payload: Any) -> Any:
    ctx.log(f"attempt {ctx.attempt}")
    return payload


@worker.handler("flaky")
def flaky(ctx: Context) -> str:
    if ctx.attempt == 1:
        raise ConnectionError("the first attempt always fails")
    return "recovered"


@worker.handler("refuse")
def refuse(ctx: Context, payload: Any) -> None:
    raise PermanentError(f"cannot do {payload}")


@worker.handler("sleep")
async def sleep(ctx: AsyncContext, seconds: float) -> None:
    await asyncio.sleep(seconds)


@worker.handler("split")
def split(ctx: Context, count: int) -> None:
    for number in range(count):
        ctx.emit("square", number)
    ctx.reduce_with("total")


@worker.handler("square")
def square(ctx: Context, number: int) -> int:
    return number**2


@worker.handler("total")
def total(ctx: Context) -> int:
    return sum(ctx.results(int))


worker.run()
