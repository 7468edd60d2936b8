"""The shop's worker, which kills itself at the moment that DIE names: before a close commits, or just after."""

import os
import signal

from sqlalchemy import event

import shop
from tickline import Context, Worker

worker = Worker.from_env("orders", concurrency=2)


def die(*_: object) -> None:
    os.kill(os.getpid(), signal.SIGKILL)


@worker.handler("close")
def close(ctx: Context, job: shop.CloseOrder) -> None:
    shop.close(ctx, job)
    die()


@event.listens_for(shop.engine, "after_cursor_execute")
def die_inside(_: object, __: object, statement: str, *___: object) -> None:
    if os.environ["DIE"] == "before" and statement.startswith("INSERT INTO letters"):
        die()
