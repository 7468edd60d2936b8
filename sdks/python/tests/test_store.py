"""Exactly-once writes, on every kind of connection."""

import asyncio
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from typing import Any

import django.db
import mysql.connector
import pymysql
import pytest
from pymysql.constants.SERVER_STATUS import SERVER_STATUS_IN_TRANS
from sqlalchemy import Connection, create_engine, text
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.orm import Session, sessionmaker

from rig import CHECKOUT, PATIENCE, Rig
from tickline import AsyncContext, Context, NothingToDo
from tickline.mysql import MySqlStore
from tickline.mysql._sql import execute
from tickline.testing import TestRun

CREDIT = "INSERT INTO credits VALUES (1)"


@pytest.fixture(autouse=True)
def _empty_tables(tables: Rig) -> None:
    tables.sql("CREATE TABLE IF NOT EXISTS credits (points INT)")
    tables.sql("DELETE FROM credits")


@pytest.fixture(params=["pymysql", "autocommit", "connector", "sqlalchemy", "django"])
def connect(request: pytest.FixtureRequest, tables: Rig) -> Iterator[Callable[[], Any]]:
    engine = create_engine(tables.url())
    ways: dict[str, Callable[[], Any]] = {
        "pymysql": tables.connect,
        "autocommit": lambda: tables.connect(autocommit=True, cursorclass=pymysql.cursors.DictCursor),
        "connector": lambda: mysql.connector.connect(**tables.login),
        "sqlalchemy": engine.connect,
        "django": lambda: django.db.connection,
    }
    yield ways[request.param]
    engine.dispose()


def credits_in(tables: Rig) -> int:
    return len(tables.sql("SELECT * FROM credits"))


def test_the_table_is_the_one_that_the_rust_sdk_makes_and_is_made_on_first_use(tables: Rig) -> None:
    assert MySqlStore.CREATE_TABLE in (CHECKOUT / "worker-sdk/src/mysql/store.rs").read_text()
    tables.sql("DROP TABLE IF EXISTS tickline_idempotency")
    handler = MySqlStore(tables.connect).transactional(lambda ctx, tx: ctx.reduce_with("r") or ctx.emit("h", 1) or 2)
    TestRun(key="ours").call(handler)
    [(stored,)] = tables.sql("SELECT completion FROM tickline_idempotency WHERE run_key = 'ours'")
    assert json.loads(stored) == {"result": 2, "subtasks": [{"handler": "h", "payload": 1}], "reduce": "r"}
    tables.sql("INSERT INTO tickline_idempotency VALUES ('theirs', 0, 1, '{}', UTC_TIMESTAMP())")
    ended = TestRun(key="theirs").call(handler)
    assert (ended.outcome, ended.result, ended.subtasks) == ("succeeded", None, [])


def test_a_duplicate_gets_the_stored_result_and_subtasks(tables: Rig, connect: Callable[[], Any]) -> None:
    @MySqlStore(connect).transactional
    def credit(ctx: Context, tx: object, amount: int) -> int:
        execute(tx, CREDIT)
        for index in range(6):
            ctx.emit("part", f"{index}" + "订" * 80_000)
        ctx.reduce_with("total")
        return amount * ctx.delivery

    run = TestRun()
    first, run.delivery = run.call(credit, 10**30), 2
    assert (first.error, first.result, len(first.subtasks)) == (None, 10**30, 6)
    assert (run.call(credit, 10**30), credits_in(tables)) == (first, 1)


def test_an_error_or_a_stop_rolls_back_and_frees_the_key(tables: Rig, connect: Callable[[], Any]) -> None:
    run = TestRun()

    @MySqlStore(connect).transactional
    def credit(ctx: Context, tx: object, how: str) -> None:
        execute(tx, CREDIT)
        if how == "stop":
            run.stop()
        elif how != "well":
            raise NothingToDo if how == "nothing" else OSError

    assert [run.call(credit, how).outcome for how in ("error", "nothing", "stop")] == [
        "failed",
        "succeeded",
        "cancelled",
    ]
    assert credits_in(tables) == 0
    assert (TestRun(key=run.key).call(credit, "well").outcome, credits_in(tables)) == ("succeeded", 1)


@pytest.mark.parametrize("max_age", [0, None])
def test_django_with_autocommit_off_commits_and_rolls_back(
    tables: Rig, monkeypatch: pytest.MonkeyPatch, max_age: int | None
) -> None:
    @MySqlStore(lambda: django.db.connection).transactional
    def credit(ctx: Context, tx: object, fails: bool) -> None:
        execute(tx, CREDIT)
        assert not fails

    django.db.connection.close()
    monkeypatch.setitem(django.db.connection.settings_dict, "AUTOCOMMIT", False)
    monkeypatch.setitem(django.db.connection.settings_dict, "CONN_MAX_AGE", max_age)
    run = TestRun()
    with closing(django.db.connection):
        assert (run.call(credit, True).outcome, credits_in(tables)) == ("failed", 0)
        if django.db.connection.connection:
            assert not django.db.connection.connection.server_status & SERVER_STATUS_IN_TRANS
        assert [(run.call(credit, False).outcome, credits_in(tables)) for _ in range(2)] == [("succeeded", 1)] * 2


def test_of_two_workers_with_one_run_the_second_waits_and_does_nothing(tables: Rig) -> None:
    inside, go_on = Event(), Event()

    @MySqlStore(tables.connect).transactional
    def credit(ctx: Context, tx: object) -> int:
        execute(tx, CREDIT)
        inside.set()
        go_on.wait(PATIENCE)
        return ctx.delivery

    with ThreadPoolExecutor() as pool:
        first = pool.submit(TestRun(key="race", delivery=1).call, credit)
        assert inside.wait(PATIENCE)
        second = pool.submit(TestRun(key="race", delivery=2).call, credit)
        waiting = "information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO tickline_idem%'"
        tables.until(f"SELECT COUNT(*) FROM {waiting}", (1,))
        go_on.set()
    assert (first.result().result, second.result().result, credits_in(tables)) == (1, 1, 1)


def test_a_frozen_handler_loses_its_key_to_the_next_delivery(tables: Rig) -> None:
    @MySqlStore(tables.connect, idle_timeout=3).transactional
    def credit(ctx: Context, tx: object) -> None:
        execute(tx, CREDIT)
        if ctx.delivery == 1:
            assert TestRun(key=ctx.key, delivery=2).call(patient).outcome == "succeeded"

    patient = MySqlStore(tables.connect).transactional(lambda ctx, tx: execute(tx, CREDIT).count_of_rows)
    ended = TestRun().call(credit)
    assert (ended.outcome, "raise the store's idle_timeout" in str(ended.error)) == ("failed", True)
    assert credits_in(tables) == 1


def test_a_transaction_that_was_rolled_back_under_the_handler_is_no_success(tables: Rig) -> None:
    def swallow(ctx: Context, tx: Any) -> None:
        tx.rollback()
        execute(tx, CREDIT)

    def doom(ctx: Context, tx: Any) -> None:
        execute(tx, CREDIT)
        django.db.transaction.set_rollback(True)

    for store, function in [
        (MySqlStore[Any](tables.connect), swallow),
        (MySqlStore(lambda: django.db.connection), doom),
    ]:
        ended = TestRun().call(store.transactional(function))
        assert (ended.outcome, "rolled back" in str(ended.error), credits_in(tables)) == ("failed", True, 0)


def test_a_database_that_cannot_be_used_costs_no_attempt(tables: Rig) -> None:
    store = MySqlStore(lambda: tables.connect(database=f"{tables.name}_absent"))
    ended = TestRun().call(store.transactional(lambda ctx, tx: None))
    assert (ended.outcome, "Unknown database" in str(ended.error)) == ("snoozed", True)


def test_an_orm_session_joins_the_transaction_and_the_pool_gets_its_connection_back_as_it_was(tables: Rig) -> None:
    engine = create_engine(tables.url(), pool_size=1, max_overflow=0)

    @MySqlStore(engine.connect).transactional
    def credit(ctx: Context, tx: Connection, fails: bool) -> None:
        with Session(tx) as session, session.begin():
            session.execute(text(CREDIT))
        assert not fails

    assert [TestRun().call(credit, fails).outcome for fails in (True, False)] == ["failed", "succeeded"]
    with closing(engine.connect()) as connection:
        assert connection.scalar(text("SELECT @@SESSION.wait_timeout = @@GLOBAL.wait_timeout")) == 1
    assert credits_in(tables) == 1
    refused = TestRun().call(MySqlStore(sessionmaker(engine)).transactional(lambda ctx, tx: None))
    assert (refused.outcome, "engine.connect" in str(refused.error)) == ("failed", True)
    engine.dispose()


def test_an_async_handler_commits_once_and_rolls_back_on_a_stop(tables: Rig) -> None:
    engine, stopped = create_async_engine(tables.url("aiomysql")), TestRun(key="async", delivery=1)

    @MySqlStore(engine.connect).transactional
    async def credit(ctx: AsyncContext, tx: AsyncConnection) -> int:
        await tx.execute(text(CREDIT))
        if ctx.delivery == 1:
            stopped.stop()
            await asyncio.sleep(3600)
        return ctx.delivery

    async def deliver() -> list[tuple[str, object]]:
        runs = [stopped, TestRun(key="async", delivery=2), TestRun(key="async", delivery=3)]
        endings = [await run.acall(credit) for run in runs]
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        await engine.dispose()
        return [(ended.outcome, ended.result) for ended in endings]

    assert asyncio.run(deliver()) == [("cancelled", None), ("succeeded", 2), ("succeeded", 2)]
    assert credits_in(tables) == 1


def test_a_store_in_use_removes_only_the_keys_that_are_past_its_retention(tables: Rig) -> None:
    tables.sql(MySqlStore.CREATE_TABLE)
    ages = [(f"aged-{index}", 29 if index == 0 else 31) for index in range(450)]
    rows = ", ".join(f"('{key}', 0, 1, '{{}}', UTC_TIMESTAMP() - INTERVAL {days} DAY)" for key, days in ages)
    tables.sql(f"INSERT INTO tickline_idempotency VALUES {rows}")
    handler = MySqlStore(tables.connect).transactional(lambda ctx, tx: None)
    assert [TestRun().call(handler).outcome for _ in range(2)] == ["succeeded"] * 2
    tables.until("SELECT run_key FROM tickline_idempotency WHERE run_key LIKE 'aged-%'", ("aged-0",))
