"""Running a statement on whatever the caller holds. Every MySQL driver takes `%s` for a value."""

import inspect
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple


class Answer(NamedTuple):
    count_of_rows: int
    rows: Sequence[Sequence[Any]]


def is_session(connection: object) -> bool:
    """Whether it is a SQLAlchemy `Session`, scoped or not."""
    return hasattr(connection, "get_bind")


def execute(connection: Any, statement: str, values: Sequence[object] = ()) -> Answer:
    """`connection` is a DB-API connection or cursor, SQLAlchemy's `Connection` or `Session`, or Django's connection."""
    methods = (getattr(connection, name, None) for name in ("commit", "execute"))
    if hasattr(connection, "run_sync") or any(map(inspect.iscoroutinefunction, methods)):
        raise TypeError(
            "this connection or cursor is asynchronous; give a synchronous one, "
            "or use the driver through SQLAlchemy and write `await session.run_sync(method, …)`"
        )
    if is_session(connection):
        connection = connection.connection()
    if hasattr(connection, "exec_driver_sql"):
        result = connection.exec_driver_sql(statement, tuple(values))
        return Answer(result.rowcount, result.all() if result.returns_rows else ())
    if hasattr(connection, "fetchall"):
        return _on_cursor(connection, statement, values)
    if hasattr(connection, "cursor"):
        with closing(connection.cursor()) as cursor:
            return _on_cursor(cursor, statement, values)
    raise TypeError(
        f"a {type(connection).__name__} is no connection; give a DB-API connection or cursor, "
        "a SQLAlchemy Connection or Session, or django.db.connection"
    )


def _on_cursor(cursor: Any, statement: str, values: Sequence[object]) -> Answer:
    cursor.execute(statement, tuple(values))
    rows = cursor.fetchall() if cursor.description else ()
    # A connection may have been told to give rows as dicts.
    return Answer(cursor.rowcount, [tuple(row.values()) if isinstance(row, dict) else row for row in rows])
