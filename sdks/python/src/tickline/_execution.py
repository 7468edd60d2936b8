"""One call of a handler, and the ending that it comes to."""

import asyncio
import logging
import traceback
from collections import OrderedDict
from collections.abc import Awaitable
from contextlib import suppress
from threading import Lock
from typing import cast

import msgspec

from ._attempt import Attempt
from ._context import AsyncContext, Context
from ._errors import BadPayload, NoHandler, NothingToDo, PermanentError, RetryAfter, Snooze
from ._handler import Handler
from ._json import encode_result
from ._logging import current_attempt
from ._output import Completion, Emitted
from ._protocol.runs import Ending, News

_log = logging.getLogger("tickline")


class Successes:
    """This process's latest successes, which answer their duplicates."""

    def __init__(self, max_bytes: int = 16 << 20) -> None:
        self._room = max_bytes
        self._known: OrderedDict[str, bytes] = OrderedDict()
        self._lock = Lock()

    def get(self, key: str) -> Completion | None:
        text = self._known.get(key)
        return None if text is None else msgspec.json.decode(text, type=Completion)

    def put(self, key: str, completion: Completion) -> None:
        text = msgspec.json.encode(completion)
        with self._lock:
            self._known[key] = text
            self._room -= _weight(key, text)
            while self._room < 0:
                self._room += _weight(*self._known.popitem(last=False))


def _weight(key: str, text: bytes) -> int:
    return len(key) + len(text) + 200


class Execution:
    """Call `run` or `run_async` in a `contextvars` context of its own. Neither raises."""

    def __init__(self, handler: Handler, attempt: Attempt, successes: Successes) -> None:
        self._handler, self._attempt, self._successes = handler, attempt, successes
        self.exception: BaseException | None = None

    def run(self) -> Ending:
        handler, attempt = self._handler, self._attempt
        current_attempt.set(attempt)
        try:
            known = self._successes.get(attempt.run.key)
            return self._returned(known or handler.function(Context(attempt), *handler.arguments(attempt.run.payload)))
        except BaseException as error:
            return self._raised(error)

    async def run_async(self) -> Ending:
        handler, attempt = self._handler, self._attempt
        current_attempt.set(attempt)
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def cancel() -> None:
            if task and attempt.interrupt and not attempt.is_committing:
                attempt.knows_of_stop = True
                task.cancel()

        def interrupt() -> None:
            with suppress(RuntimeError):  # The loop is closed, and the task has gone with it.
                loop.call_soon_threadsafe(cancel)

        attempt.interrupt = interrupt
        try:
            attempt.raise_if_stopped()  # It may have waited long for a loop that another handler blocked.
            if known := self._successes.get(attempt.run.key):
                return self._returned(known)
            work = handler.function(AsyncContext(attempt), *handler.arguments(attempt.run.payload))
            return self._returned(await cast("Awaitable[object]", work))
        except BaseException as error:
            return self._raised(error)
        finally:
            attempt.interrupt = None

    def _returned(self, value: object) -> Ending:
        attempt = self._attempt
        if isinstance(value, Completion):
            return _replay(value)
        if attempt.stop_reason and attempt.knows_of_stop and not attempt.is_committing:
            return Ending.stopped(attempt.stop_reason, attempt.run)
        try:
            result = encode_result(value)
        except ValueError as error:  # Another attempt would repeat the work, and fail in the same way.
            raise PermanentError(str(error)) from error
        if completion := attempt.completion(result):
            self._successes.put(attempt.run.key, completion)
        return _success(result, attempt.emitted, [])

    def _raised(self, error: BaseException) -> Ending:
        attempt, self.exception = self._attempt, error
        if attempt.stop_reason:
            return Ending.stopped(attempt.stop_reason, attempt.run)
        ending = _ending_of(error)
        if ending.outcome in ("failed", "failed_permanently", "bad_payload", "panicked"):
            is_surprise = not isinstance(error, PermanentError | RetryAfter)
            if is_surprise:
                attempt.log.write("".join(traceback.format_exception(error)))
            trace = error if is_surprise else None
            _log.warning("%s: attempt %d: %s", attempt.run.key, attempt.run.attempt, ending.error, exc_info=trace)
        return ending


def _success(result: msgspec.Raw, emitted: Emitted, chunks: list[News | None]) -> Ending:
    if not (emitted.count or emitted.reduce):
        return Ending("succeeded", result=result)
    unreported = [chunk for chunk in (*chunks, emitted.take_chunk()) if chunk]
    return Ending("succeeded", result=result, subtasks=emitted.count, reduce=emitted.reduce, unreported=unreported)


def _replay(completion: Completion) -> Ending:
    """Tickline runs only the subtasks of the delivery that succeeds, so a duplicate sends them all again."""
    emitted = Emitted(keep_bytes=0)
    emitted.reduce = completion.reduce
    return _success(completion.result, emitted, [emitted.add(subtask) for subtask in completion.subtasks])


def _ending_of(error: BaseException) -> Ending:
    # This gives text even for an exception whose __str__ is broken.
    named = "".join(traceback.format_exception_only(error)).strip()
    plain = named.partition(": ")[2] or named
    match error:
        case NothingToDo():
            return Ending("succeeded", nothing_to_do=True)
        case Snooze():
            return Ending("snoozed", plain, retry_after=error.delay)
        case RetryAfter():
            return Ending("failed", plain, retry_after=error.delay)
        case BadPayload():
            return Ending("bad_payload", plain)
        case PermanentError():
            return Ending("failed_permanently", plain)
        case NoHandler():
            return Ending("no_handler", plain)
        case Exception():
            return Ending("failed", named)
        case _:
            return Ending("panicked", named)
