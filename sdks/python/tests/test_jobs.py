"""Scheduling, on every kind of connection. Each session is eight hours ahead of UTC, and the process behind it."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields, replace
from datetime import datetime, timedelta, timezone
from importlib import import_module
from typing import Any

import django.db
import mysql.connector
import pymysql
import pytest
from sqlalchemy import create_engine
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from rig import SESSION_ZONE, Rig
from tickline.mysql import Job, Jobs

KINDS = ["pymysql", "dict cursor", "connector", "sqlalchemy", "session", "django"]
NOON = datetime(2031, 11, 2, 12, tzinfo=timezone(timedelta(hours=-3)))
NOON_MS = 1_951_398_000_000
jobs = Jobs("orders")


@pytest.fixture(autouse=True)
def _no_jobs(tables: Rig) -> None:
    tables.sql("DELETE FROM tickline_jobs")


@contextmanager
def transaction(tables: Rig, kind: str = "pymysql") -> Iterator[Any]:
    if kind == "django":
        with closing(django.db.connection), django.db.transaction.atomic():
            yield django.db.connection
    elif kind in ("sqlalchemy", "session"):
        engine = create_engine(tables.url())
        try:
            with engine.begin() if kind == "sqlalchemy" else Session(engine) as tx:
                yield tx
                tx.commit()
        finally:
            engine.dispose()
    else:
        opened: Any = (
            mysql.connector.connect(**tables.login, init_command=SESSION_ZONE)
            if kind == "connector"
            else tables.connect()
        )
        with closing(opened):
            yield opened.cursor(pymysql.cursors.DictCursor) if kind == "dict cursor" else opened
            opened.commit()


@pytest.mark.parametrize("kind", KINDS)
def test_jobs_are_scheduled_moved_and_cancelled_with_the_callers_transaction(tables: Rig, kind: str) -> None:
    name = "it's 100%s \\ :x 订单🎉"
    with suppress(InterruptedError), transaction(tables, kind) as tx:
        jobs.schedule(tx, Job("rolled-back", "close", at=NOON))
        raise InterruptedError
    with transaction(tables, kind) as tx:
        jobs.schedule_all(tx, [Job(name, "close", [10**30, name], schedule="@daily"), Job("paid", "close", at=NOON)])
        jobs.schedule(tx, Job("soon", "close", after=timedelta(minutes=30)))
        assert tables.sql("SELECT name FROM tickline_jobs") == []
        assert [jobs.cancel(tx, "paid"), jobs.cancel(tx, "paid")] == [True, False]
        assert [jobs.reschedule(tx, each, at=NOON) for each in (name, name, "paid")] == [True, True, False]
    [moved, soon] = tables.sql("SELECT name, run_at_ms, schedule, payload FROM tickline_jobs ORDER BY name")
    assert moved == (name, NOON_MS, None, f"""[{10**30},"it's 100%s \\\\ :x 订单🎉"]""")
    assert abs(soon[1] / 1000 - 1800 - tables.sql("SELECT UNIX_TIMESTAMP()")[0][0]) < 600


def test_an_async_session_schedules_through_run_sync_and_is_told_so_otherwise(tables: Rig) -> None:
    async def place() -> None:
        engine = create_async_engine(tables.url("aiomysql"))
        async with AsyncSession(engine) as session, session.begin():
            with pytest.raises(TypeError, match="run_sync"):
                jobs.schedule(session, Job("wrong", "close"))
            await session.run_sync(jobs.schedule, Job("right", "close", at=NOON))
        await engine.dispose()

    asyncio.run(place())
    assert tables.sql("SELECT name, run_at_ms FROM tickline_jobs") == [("right", NOON_MS)]


def test_an_async_drivers_connection_and_cursor_are_refused_with_the_remedy(tables: Rig) -> None:
    async def place() -> None:
        login = dict(tables.login)
        connecting = import_module("aiomysql").connect(db=login.pop("database"), **login)
        async with connecting as connection, connection.cursor() as cursor:
            for wrong in (connection, cursor):
                with pytest.raises(TypeError, match="run_sync"):
                    jobs.schedule(wrong, Job("lost", "close"))

    asyncio.run(place())


def test_a_team_writes_through_its_view(tables: Rig) -> None:
    tables.sql("CREATE VIEW `team``s` AS SELECT * FROM tickline_jobs WHERE line = 'team' WITH CHECK OPTION")
    team = Jobs("team", schema=tables.name, table="team`s")
    with transaction(tables) as tx:
        team.schedule_all(tx, [Job("kept", "h"), Job("gone", "h")])
        assert (team.reschedule(tx, "kept", at=NOON), team.cancel(tx, "gone")) == (True, True)
        with pytest.raises(pymysql.Error, match="CHECK OPTION"):
            Jobs("other", table="team`s").schedule(tx, Job("foreign", "h"))
    assert tables.sql("SELECT line, name, run_at_ms FROM tickline_jobs") == [("team", "kept", NOON_MS)]
    with pytest.raises(ValueError, match="nor a table's"):
        Jobs("team", table="100%")


def test_a_job_has_a_field_for_every_column(tables: Rig) -> None:
    columns = {row[0] for row in tables.sql("SHOW COLUMNS FROM tickline_jobs") if "INVISIBLE" not in row[5]}
    written_otherwise = {"line", "run_at", "run_at_ms", "state", "next_fire_at", "error"}
    assert {field.name for field in fields(Job)} - {"at", "after"} == columns - written_otherwise


def test_every_field_reaches_its_column_and_leaves_it_once_it_is_not_set(tables: Rig) -> None:
    same: dict[str, Any] = {
        "schedule": "0 2 * * *",
        "timezone": "Asia/Shanghai",
        "dialect": "unix",
        "calendar": "cn",
        "day_off": "next",
        "working_day": -1,
        "backoff": "1h 30m",
        "max_attempts": 3,
        "misfire": "skip",
        "overlap": "queue",
        "routing_key": "k",
        "priority": -5,
        "tenant": "shop-7",
        "run_if": "any_failed",
        "script": "true",
        "paused": True,
        "description": "d",
        "owner": "o",
        "alert_after": 4,
        "metrics": True,
        "managed_by": "m",
    }
    changed: dict[str, Any] = {
        "jitter": (0.0011, "2ms"),
        "timeout": (timedelta(minutes=1), "60s"),
        "expires_after": (1.1, "1100ms"),
        "deadline": (5, "5s"),
        "depends_on": (["a", "b/c"], '["a","b/c"]'),
        "tags": (("x",), '["x"]'),
    }
    job = Job("all", "h", starts_at=NOON, ends_at=NOON + timedelta(microseconds=1), **same)
    with transaction(tables) as tx:
        jobs.schedule(tx, replace(job, **{column: given for column, (given, _) in changed.items()}))
        jobs.schedule_all(tx, [Job("b", "h", broadcast=True), Job("c", "h", shards=3)])
    columns = ", ".join([*same, *changed, "UNIX_TIMESTAMP(starts_at) * 1000", "UNIX_TIMESTAMP(ends_at) * 1000"])
    expected = (*same.values(), *(stored for _, stored in changed.values()), NOON_MS, NOON_MS + 1)
    assert tables.sql(f"SELECT {columns} FROM tickline_jobs WHERE name = 'all'") == [expected]
    assert tables.sql("SELECT broadcast, shards FROM tickline_jobs ORDER BY name") == [(0, None), (1, None), (0, 3)]

    with transaction(tables) as tx:
        jobs.schedule_all(tx, [Job(name, "h") for name in ("all", "b", "c")])
    tables.sql("INSERT INTO tickline_jobs (line, name, handler) VALUES ('orders', 'bare', 'h')")
    replaced = {field.name for field in fields(Job)} - {"name", "at", "after", "paused", "managed_by"}
    assert len(tables.sql(f"SELECT DISTINCT {', '.join(replaced)} FROM tickline_jobs")) == 1


def test_scheduling_again_replaces_the_definition_and_leaves_the_pause_and_the_manager(tables: Rig) -> None:
    tables.sql(
        "INSERT INTO tickline_jobs (line, name, handler, run_at, timeout, paused, owner, managed_by) "
        "VALUES ('orders', 'a', 'old', NOW(), '5s', TRUE, 'ops', 'git')"
    )
    with closing(tables.connect(database=None, autocommit=True)) as elsewhere:
        far = datetime(9999, 12, 31, tzinfo=timezone.utc)
        Jobs("orders", schema=tables.name).schedule(elsewhere, Job("a", "new", at=far))
    row = tables.sql("SELECT handler, run_at, run_at_ms, timeout, paused, owner, managed_by FROM tickline_jobs")
    assert row == [("new", None, 253_402_214_400_000, None, 1, None, "git")]
    with transaction(tables) as tx:
        jobs.schedule(tx, Job("a", "new", paused=False, managed_by="me"))
    assert tables.sql("SELECT paused, managed_by FROM tickline_jobs") == [(0, "me")]


def test_many_jobs_are_written_and_cancelled_in_their_own_line_only(tables: Rig) -> None:
    many = [Job(f"{index}", "h", "x" * (200_000 if index < 9 else 1), after=60) for index in range(1200)]
    with transaction(tables) as tx:
        jobs.schedule_all(tx, [*many, Job("7", "last", tenant="t")])
        jobs.schedule_all(tx, [])
        Jobs("other").schedule(tx, many[0])
        assert jobs.cancel_all(tx, [job.name for job in many if job.name != "7"] + ["none"]) == 1199
    assert tables.sql("SELECT line, handler FROM tickline_jobs ORDER BY line") == [("orders", "last"), ("other", "h")]


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"at": NOON.replace(tzinfo=None)}, "no time zone"),
        ({"at": NOON.replace(year=1970)}, "between 1973-03-03 and 9999-12-31"),
        ({"at": NOON, "after": 0}, "only one of"),
        ({"after": -1}, "zero or more"),
        ({"after": timedelta.max}, "9999"),
        ({"schedule": "@daily", "ends_at": NOON.replace(year=2039)}, "2038-01-19"),
        ({"timeout": "5M"}, "such as 500ms"),
        ({"tags": "one"}, "list of names"),
        ({"routing_key": "x" * 256}, "255 characters"),
        ({"description": "订" * 30_000}, "64 KiB"),
        ({"priority": 2**31}, "32 bits"),
        ({"payload": object()}, "not JSON"),
        ({"payload": "x" * 262_144}, "256 KiB"),
    ],
)
def test_one_wrong_job_is_named_before_any_is_written(tables: Rig, wrong: dict[str, Any], words: str) -> None:
    with transaction(tables) as tx, pytest.raises(ValueError, match=f"cannot schedule 'bad'.*{words}"):
        jobs.schedule_all(tx, [Job("a", "h"), Job("bad", "h", **wrong)])
    assert tables.sql("SELECT name FROM tickline_jobs") == []
