"""Scheduling, moving and cancelling jobs inside the caller's transaction."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from .._errors import Duration
from .._wire import check_line
from ._job import DEFAULT, Cell, Job, cells_of, timing
from ._sql import execute

_ROWS = 500
_CHARACTERS = 512 << 10
"""With `_ROWS`, this keeps a statement far below `max_allowed_packet`."""


def _in_utc(verb: str) -> str:
    """Makes one statement run in UTC, whatever the session's zone: the first comment on MariaDB, the second on MySQL.

    Converting to the session's zone instead would be ambiguous in the hour that repeats.
    """
    return f"/*M! SET STATEMENT time_zone = '+00:00' FOR */ {verb} /*+ SET_VAR(time_zone = '+00:00') */"


def _quoted(name: str) -> str:
    if "%" in name:
        raise ValueError("drivers disagree on how to quote a %, so a schema's name cannot have one, nor a table's")
    return f"`{name.replace('`', '``')}`"


class Jobs:
    """The jobs of one line, as rows of `tickline_jobs`.

    Each method runs on the `connection` that it is given, and never commits, so the change commits or rolls back with
    your other writes. That is a DB-API connection or cursor, a SQLAlchemy `Connection` or `Session`, or
    `django.db.connection`. With SQLAlchemy's asyncio, write `await session.run_sync(jobs.schedule, job)`.

    Args:
        line: The line's name.
        schema: Where Tickline's tables are, if that is not the connection's own schema.
        table: What takes the place of `tickline_jobs`, for a team that writes through its own view.
    """

    def __init__(self, line: str, *, schema: str | None = None, table: str = "tickline_jobs") -> None:
        check_line(line)
        self._line = line
        self._table = _quoted(table) if schema is None else f"{_quoted(schema)}.{_quoted(table)}"

    def schedule(self, connection: object, job: Job) -> None:
        """Adds the job, or replaces the definition of the one with its name.

        Columns that `job` does not set go back to their defaults, except `paused` and `managed_by`.

        Raises:
            ValueError: The job is refused, and nothing was sent. The table's constraints raise the driver's errors.
        """
        self.schedule_all(connection, [job])

    def schedule_all(self, connection: object, jobs: Iterable[Job]) -> None:
        """As `schedule`, with hundreds to a statement. All are checked first. Of two with one name, the last counts."""
        by_name = {job.name: {"line": Cell(self._line), **cells_of(job)} for job in jobs}
        # Callers that lock rows in one order do not deadlock.
        for columns, alike in groupby((by_name[name] for name in sorted(by_name)), key=list):
            changes = ", ".join(f"{name} = VALUES({name})" for name in columns if name not in ("line", "name"))
            for rows in _batches(alike):
                marks = ", ".join(f"({', '.join(cell.sql for cell in row.values())})" for row in rows)
                statement = f"{_in_utc('INSERT')} INTO {self._table} ({', '.join(columns)}) VALUES {marks}"
                values = [cell.value for row in rows for cell in row.values() if cell is not DEFAULT]
                execute(connection, f"{statement} ON DUPLICATE KEY UPDATE {changes}", values)

    def reschedule(
        self,
        connection: object,
        name: str,
        *,
        at: datetime | None = None,
        after: Duration | None = None,
        schedule: str | None = None,
    ) -> bool:
        """Moves the job, and tells whether there is one of that name. A one-shot that has fired fires again."""
        if at is None and after is None and schedule is None:
            raise ValueError("give one of at, after and schedule")
        cells, where = timing(at, after, schedule), "WHERE line = %s AND name = %s"
        changes = ", ".join(f"{column} = {cell.sql}" for column, cell in cells.items())
        values = [*(cell.value for cell in cells.values()), self._line, str(name)]
        if execute(connection, f"{_in_utc('UPDATE')} {self._table} SET {changes} {where}", values).count_of_rows:
            return True
        # Most drivers do not count a row that had this time already.
        return bool(execute(connection, f"SELECT 1 FROM {self._table} {where} FOR UPDATE", values[-2:]).rows)

    def cancel(self, connection: object, name: str) -> bool:
        """Deletes the job, and tells whether there was one of that name, which may have fired already.

        Its unreleased runs and pending retries are withdrawn. A running attempt goes on to its end.
        """
        return self.cancel_all(connection, [name]) > 0

    def cancel_all(self, connection: object, names: Iterable[str]) -> int:
        """As `cancel`, with hundreds to a statement. Returns how many jobs there were."""
        if isinstance(names, str):
            raise TypeError("cancel_all takes a list of names; for one, call cancel")
        # As text: compared with a number, MySQL would read every name as a number, and match far too many.
        ordered, count = sorted({str(name) for name in names}), 0
        for start in range(0, len(ordered), _ROWS):
            some = ordered[start : start + _ROWS]
            statement = f"DELETE FROM {self._table} WHERE line = %s AND name IN ({', '.join(['%s'] * len(some))})"
            count += execute(connection, statement, [self._line, *some]).count_of_rows
        return count


def _batches(rows: Iterable[dict[str, Cell]]) -> Iterator[list[dict[str, Cell]]]:
    batch: list[dict[str, Cell]] = []
    size = 0
    for row in rows:
        if len(batch) >= _ROWS or size >= _CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += sum(len(cell.value) for cell in row.values() if isinstance(cell.value, str))
    yield batch
