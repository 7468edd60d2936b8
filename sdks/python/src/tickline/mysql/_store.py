"""A handler inside the transaction that holds its key."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import update_wrapper
from math import inf
from threading import Thread
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Raw

from .._attempt import Attempt
from .._context import BaseContext
from .._errors import Duration, PermanentError, Snooze, seconds
from .._json import encode_result
from .._output import Completion
from ._keys import CREATE_TABLE, Transaction, release

_log = logging.getLogger("tickline")

_Connection = TypeVar("_Connection")

_SUBTASK_BYTES = 64 << 20
_SWEEP_EVERY = 60


class MySqlStore(Generic[_Connection]):
    """Makes a handler's writes happen exactly once, by committing the run's key with them.

        store = MySqlStore(engine.connect)

        @worker.handler("credit")
        @store.transactional
        def credit(ctx: Context, tx: Connection, account: int) -> None: ...

    The keys are in the table `tickline_idempotency` of your own schema, which is created on first use.

    Args:
        connect: Gives a connection for one run, which is closed after it: a DB-API connection, a SQLAlchemy
            `Connection` or `django.db.connection`. For `async def` handlers, it gives an `AsyncConnection`.
        retention: How long a key is kept. A run that comes again after that runs again.
        idle_timeout: How long a transaction may go without a statement before MySQL ends it.
    """

    CREATE_TABLE: ClassVar[str] = CREATE_TABLE
    """For a DBA who makes the table by hand. The store then needs only SELECT, INSERT, UPDATE and DELETE on it."""

    def __init__(
        self,
        connect: Callable[[], _Connection],
        *,
        retention: Duration = timedelta(days=30),
        idle_timeout: Duration = 30,
    ) -> None:
        if seconds(idle_timeout) < 1:
            raise ValueError(f"a store's idle_timeout must be 1 s or more, not {idle_timeout}")
        self._connect: Callable[[], Any] = connect
        self._retention = int(min(seconds(retention), 100 * 365 * 86400))
        self._idle_seconds = int(min(seconds(idle_timeout), 2_000_000))
        self._has_table = False
        self._swept_at = -inf
        self._sweeper: asyncio.Task[None] | None = None

    def transactional(
        self, function: Callable[[Any, _Connection], object] | Callable[[Any, _Connection, Any], object]
    ) -> Callable[..., Any]:
        """Turns `function(ctx, tx)` or `function(ctx, tx, payload)` into a handler.

        The transaction commits when the function returns, and rolls back on an exception or a stop. A duplicate gets
        the stored result and subtasks, and the function is not called.
        """
        work: Callable[..., Any] = function
        signature = inspect.signature(work)
        if len(signature.parameters) < 2:
            raise TypeError(f"a transactional handler takes (ctx, tx) or (ctx, tx, payload), not {signature}")

        def handler(ctx: BaseContext, *payload: object) -> object:
            if self._is_sweep_due():
                Thread(target=self._sweep, name="tickline-sweep", daemon=True).start()
            with ExitStack() as stack:
                with _snoozing():
                    tx = self._connect()
                    stack.callback(release, tx)
                once = stack.enter_context(closing(_Once(self, ctx._attempt)))
                return once.begin(tx) or once.commit(work(ctx, tx, *payload))

        async def async_handler(ctx: BaseContext, *payload: object) -> object:
            if self._is_sweep_due():
                self._sweeper = asyncio.create_task(self._sweep_async())
            with _snoozing():
                tx = await self._start_async()
            once = _Once(self, ctx._attempt)
            try:
                if completion := await tx.run_sync(once.begin):
                    return completion
                value = await work(ctx, tx, *payload)
                return await tx.run_sync(lambda _: once.commit(value))
            finally:
                await asyncio.shield(_close_async(tx, once))

        wrapper: Any = async_handler if inspect.iscoroutinefunction(work) else handler
        update_wrapper(wrapper, work)
        first, _, *rest = signature.parameters.values()
        wrapper.__signature__ = signature.replace(parameters=[first, *rest])
        return wrapper  # type: ignore[no-any-return]

    def _begin(self, connection: object, stack: ExitStack) -> Transaction:
        transaction = Transaction(connection, self._idle_seconds)
        if not self._has_table:
            transaction.ensure_table()
        stack.callback(transaction.end)
        transaction.begin()
        return transaction

    async def _start_async(self) -> Any:
        connection = self._connect()
        if not hasattr(connection, "run_sync"):
            release(connection)
            raise TypeError("an async def handler needs a store that was given the connect of a SQLAlchemy AsyncEngine")
        return await connection

    def _is_sweep_due(self) -> bool:
        now = time.monotonic()
        is_due = self._has_table and now > self._swept_at + _SWEEP_EVERY
        self._swept_at = now if is_due else self._swept_at
        return is_due

    def _remove_expired(self, connection: object) -> None:
        removed = True
        while removed:
            with ExitStack() as stack:
                transaction = self._begin(connection, stack)
                removed = transaction.remove_some(self._retention) > 0
                transaction.commit()

    def _sweep(self) -> None:
        with _logging_sweep_errors(), ExitStack() as stack:
            connection = self._connect()
            stack.callback(release, connection)
            self._remove_expired(connection)

    async def _sweep_async(self) -> None:
        with _logging_sweep_errors():
            async with self._connect() as connection:
                await connection.run_sync(self._remove_expired)


class _Once:
    """One run's way through its transaction."""

    def __init__(self, store: MySqlStore[Any], attempt: Attempt) -> None:
        self._store, self._attempt, self._stack = store, attempt, ExitStack()

    def begin(self, connection: object) -> Completion | None:
        """Takes the run's key, unless it has a completion already."""
        store, attempt = self._store, self._attempt
        with _snoozing():
            self._transaction = store._begin(connection, self._stack)
            completion = self._transaction.lock(attempt.run.key)
        store._has_table = True
        attempt.in_transaction, attempt.emitted.keep_bytes = True, _SUBTASK_BYTES
        self._since = time.monotonic()
        return completion

    def commit(self, value: object) -> Raw | None:
        attempt, idle_seconds = self._attempt, self._store._idle_seconds
        attempt.raise_if_stopped()
        try:
            result = encode_result(value)
        except ValueError as error:
            raise PermanentError(str(error)) from error
        completion = attempt.completion(result)
        if completion is None:
            raise PermanentError("a transactional step emits at most 64 MiB of subtasks; pass references")
        attempt.is_committing = True
        try:
            if is_whole := self._transaction.complete(attempt.run.key, completion):
                self._transaction.commit()
        except Exception as error:
            if time.monotonic() - self._since < idle_seconds:
                raise _snooze(error) from error
            # This would happen on every delivery, so it uses an attempt.
            advice = f"if the handler made no statement for {idle_seconds} s, raise the store's idle_timeout"
            raise RuntimeError(f"cannot commit: {error}; {advice}") from error
        if not is_whole:
            raise RuntimeError(
                "the handler's transaction was rolled back, as after a deadlock; let such errors through"
            )
        return result or None

    def close(self) -> None:
        self._stack.close()


async def _close_async(tx: Any, once: _Once) -> None:
    try:
        await tx.run_sync(lambda _: once.close())
    finally:
        await tx.close()


def _snooze(error: Exception) -> Snooze:
    """Trouble with the store is not the run's fault, so it uses no attempt."""
    _log.warning("cannot use the table tickline_idempotency, so a run is put off: %s", error)
    return Snooze(2, f"the idempotency store failed: {error}")


@contextmanager
def _snoozing() -> Iterator[None]:
    try:
        yield
    except TypeError:  # The store was given the wrong thing, and waiting will not mend that.
        raise
    except Exception as error:
        raise _snooze(error) from error


@contextmanager
def _logging_sweep_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("cannot remove old keys from tickline_idempotency: %s", error)
