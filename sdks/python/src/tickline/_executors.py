"""Where handlers run. Their threads are daemons, so that one which never returns cannot keep the process alive."""

import asyncio
import contextvars
import logging
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Lock, Thread
from types import ModuleType

_log = logging.getLogger("tickline")


class Threads:
    """A pool that grows as far as it is asked to. The engine's slots are its bound."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._idle: list[SimpleQueue[Callable[[], object] | None]] = []
        """The warmest is last."""
        self._is_closed = False

    def submit(self, work: Callable[[], object]) -> None:
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            Thread(target=self._serve, args=[inbox], name="tickline-handler", daemon=True).start()
        inbox.put(work)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for inbox in self._idle:
                inbox.put(None)

    def _serve(self, inbox: "SimpleQueue[Callable[[], object] | None]") -> None:
        while work := inbox.get():
            work()
            del work
            with self._lock:
                if self._is_closed:
                    return
                self._idle.append(inbox)


class Tasks:
    """The caller's event loop, or else one on a thread of its own."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop or asyncio.new_event_loop()
        self._is_own = loop is None
        self._tasks: set[asyncio.Task[None]] = set()
        """A loop holds its tasks only weakly."""
        if self._is_own:
            Thread(target=self._serve, name="tickline-loop", daemon=True).start()

    def submit(self, work: Callable[[], Coroutine[None, None, None]], context: contextvars.Context) -> None:
        self._loop.call_soon_threadsafe(self._spawn, work, context=context)

    def close(self) -> None:
        if self._is_own:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._loop.stop)

    def _spawn(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        task = self._loop.create_task(work())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.run_forever()
        self._loop.close()


def close_old_django_connections() -> None:
    """What Django does around each request. Without it, a thread would keep a dead connection for ever."""
    try:
        if db := _django_db():
            db.close_old_connections()
    except Exception:
        _log.exception("cannot close Django's old connections")


async def close_old_django_connections_async() -> None:
    """The same on asgiref's shared thread, where Django makes the queries of async code."""
    try:
        if db := _django_db():
            await import_module("asgiref.sync").sync_to_async(db.close_old_connections)()
    except Exception:
        _log.exception("cannot close Django's old connections")


def _django_db() -> ModuleType | None:
    conf = sys.modules.get("django.conf")
    return sys.modules.get("django.db") if conf and conf.settings.configured else None
