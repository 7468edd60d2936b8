"""A shop that closes the orders which are not paid in time.

Set SHOP_DATABASE_URL to a SQLAlchemy URL of the schema that has Tickline's tables, and call `create_tables()` once.
The application calls `place` and `pay`. Any number of `tickline-worker shop:worker` close the rest.
"""

import os
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, create_engine, text

from tickline import Context, Worker
from tickline.mysql import Job, Jobs, MySqlStore

engine = create_engine(os.environ["SHOP_DATABASE_URL"], pool_size=8, pool_pre_ping=True)
jobs = Jobs("orders")
store = MySqlStore(engine.connect)
worker = Worker.from_env("orders", concurrency=8)


@dataclass
class CloseOrder:
    order: int


def create_tables() -> None:
    with engine.begin() as tx:
        tx.execute(text("CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, state VARCHAR(10) NOT NULL)"))
        tx.execute(text("CREATE TABLE IF NOT EXISTS letters (id SERIAL, order_id BIGINT NOT NULL, body TEXT NOT NULL)"))


def place(tx: Connection, order: int, pay_within: timedelta = timedelta(minutes=30)) -> None:
    """The order and its timeout commit together, or neither does."""
    tx.execute(text("INSERT INTO orders VALUES (:id, 'open')"), {"id": order})
    jobs.schedule(tx, Job(f"close-{order}", "close", CloseOrder(order), after=pay_within, max_attempts=5))


def pay(tx: Connection, order: int) -> bool:
    """False if it is too late."""
    jobs.cancel(tx, f"close-{order}")
    return _move(tx, order, "paid")


@worker.handler("close")
@store.transactional
def close(ctx: Context, tx: Connection, job: CloseOrder) -> bool:
    # A payment may come after the run has left for its worker, so the order's own state decides.
    is_closed = _move(tx, job.order, "closed")
    # Nothing here guards against a second letter. The store does.
    letter = {"id": job.order, "body": "Your order has expired." if is_closed else "Your payment came just in time."}
    tx.execute(text("INSERT INTO letters (order_id, body) VALUES (:id, :body)"), letter)
    ctx.log(letter["body"])
    return is_closed


def _move(tx: Connection, order: int, state: str) -> bool:
    change = text("UPDATE orders SET state = :state WHERE id = :id AND state = 'open'")
    return tx.execute(change, {"id": order, "state": state}).rowcount == 1
