"""The table `tickline_idempotency`, which every SDK reads and writes alike.

A completion is JSON, cut into parts so that no statement nears `max_allowed_packet`. Part 0 is also the key's lock.
"""

from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

import msgspec

from .._output import Completion
from ._sql import execute, is_session

CREATE_TABLE = """CREATE TABLE IF NOT EXISTS tickline_idempotency (
  run_key VARCHAR(400) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  part INT UNSIGNED NOT NULL,
  parts INT UNSIGNED NOT NULL DEFAULT 1,
  completion MEDIUMBLOB NULL,
  created_at DATETIME NOT NULL,
  PRIMARY KEY (run_key, part),
  KEY by_age (created_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC"""

_PART_BYTES = 512 << 10
_SWEEP_ROWS = 200
_TIMEOUTS = ("wait_timeout", "net_read_timeout", "net_write_timeout")


class Transaction:
    """One transaction, which MySQL ends if this process falls silent. That frees the keys of a frozen worker."""

    def __init__(self, connection: Any, idle_seconds: int) -> None:
        if is_session(connection):
            raise TypeError("a store takes connections, not sessions; give it engine.connect, and use Session(tx)")
        self._connection, self._idle_seconds = connection, idle_seconds
        self._is_django = hasattr(connection, "in_atomic_block")
        self._atomic = ExitStack()
        self._is_manual = not self._is_django
        """Whether it takes a call of the connection's own `commit` or `rollback` to end it."""
        self._is_committed = False

    def ensure_table(self) -> None:
        """Creates it only if it is missing, which takes no right to create where a DBA has done so."""
        tables = "information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'tickline_idempotency'"
        if not execute(self._connection, f"SELECT 1 FROM {tables}").rows:
            execute(self._connection, CREATE_TABLE)

    def begin(self) -> None:
        saved = ", ".join(f"@tickline_{name} = @@SESSION.{name}" for name in _TIMEOUTS)
        short = ", ".join(f"SESSION {name} = {self._idle_seconds}" for name in _TIMEOUTS)
        execute(self._connection, f"SET {saved}, {short}")
        if self._is_django:  # Django must know, or its own atomic blocks would commit.
            # With AUTOCOMMIT off, even the outermost block is only a savepoint.
            self._is_manual = not (self._connection.in_atomic_block or self._connection.get_autocommit())
            self._atomic.enter_context(import_module("django.db.transaction").atomic(self._connection.alias))
        else:  # The connection may be one that commits each statement.
            execute(self._connection, "START TRANSACTION")

    def commit(self) -> None:
        self._atomic.close()
        if self._is_manual:
            self._connection.commit()
        self._is_committed = True

    def end(self) -> None:
        """Rolls back unless it has committed, and gives the session its own timeouts back."""
        with suppress(Exception):  # The connection is broken, and its session has gone with it.
            self._atomic.__exit__(RuntimeError, RuntimeError("rolled back"), None)
            if self._is_manual and not self._is_committed:
                self._connection.rollback()
            execute(self._connection, "SET " + ", ".join(f"SESSION {name} = @tickline_{name}" for name in _TIMEOUTS))

    def lock(self, key: str) -> Completion | None:
        """Waits for any other transaction that has the key, and returns what one has committed."""
        # An upsert takes the exclusive lock at once, whereas failed inserts would share theirs and deadlock. It
        # changes a row that it finds, because only then does the count tell that from an insert.
        upsert = (
            "INSERT INTO tickline_idempotency (run_key, part, created_at) VALUES (%s, 0, UTC_TIMESTAMP()) "
            "ON DUPLICATE KEY UPDATE created_at = created_at + INTERVAL 1 SECOND"
        )
        if execute(self._connection, upsert, [key]).count_of_rows == 1:
            return None
        read = "SELECT parts, completion FROM tickline_idempotency WHERE run_key = %s AND part = %s FOR UPDATE"
        [(count, head)] = execute(self._connection, read, [key, 0]).rows
        if head is None:
            return None
        rest = (execute(self._connection, read, [key, part]).rows[0][1] for part in range(1, count))
        return msgspec.json.decode(b"".join([head, *rest]), type=Completion)

    def complete(self, key: str, completion: Completion) -> bool:
        """Writes the completion of a locked key. False if the transaction was rolled back, and the lock with it."""
        if self._is_django and self._connection.needs_rollback:
            return False
        text = msgspec.json.encode(completion)
        # In hex, because drivers differ in how they send bytes, and some cannot.
        parts = [text[start : start + _PART_BYTES].hex() for start in range(0, len(text), _PART_BYTES)]
        head = (
            "UPDATE tickline_idempotency SET parts = %s, completion = UNHEX(%s) "
            "WHERE run_key = %s AND part = 0 AND completion IS NULL"
        )
        if not execute(self._connection, head, [len(parts), parts[0], key]).count_of_rows:
            return False
        rest = (
            "REPLACE INTO tickline_idempotency (run_key, part, completion, created_at) "
            "VALUES (%s, %s, UNHEX(%s), UTC_TIMESTAMP())"
        )
        for index, part in enumerate(parts[1:], 1):
            execute(self._connection, rest, [key, index, part])
        return True

    def remove_some(self, retention_seconds: int) -> int:
        # Found without locks and deleted by primary key, so that it never waits for a handler's transaction.
        find = (
            "SELECT CAST(run_key AS BINARY), part FROM tickline_idempotency "
            "WHERE created_at < UTC_TIMESTAMP() - INTERVAL %s SECOND ORDER BY created_at, run_key, part LIMIT %s"
        )
        delete = "DELETE FROM tickline_idempotency WHERE run_key = %s AND part = %s"
        old = execute(self._connection, find, [retention_seconds, _SWEEP_ROWS]).rows
        return sum(execute(self._connection, delete, [bytes(key).decode(), part]).count_of_rows for key, part in old)


def release(connection: Any) -> None:
    """Closes the connection, which gives a pooled one back. Django's follows its CONN_MAX_AGE."""
    with suppress(Exception):
        if not hasattr(connection, "in_atomic_block"):
            connection.close()
        elif not connection.in_atomic_block:  # Inside one, the connection is a test's.
            connection.close_if_unusable_or_obsolete()
