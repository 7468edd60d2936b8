"""Workers for the Tickline job scheduler.

    from tickline import Worker

    worker = Worker.from_env("orders")

    @worker.handler("close")
    def close(ctx, payload):
        ctx.log(f"closing order {payload['order']}")

    worker.run()

`tickline.mysql` schedules jobs in your own transaction, and makes a handler's writes happen exactly once.
`tickline.testing` runs a handler with no server.
"""

from ._context import AsyncContext, BaseContext, Context
from ._errors import (
    BadPayload,
    NoHandler,
    NothingToDo,
    PermanentError,
    RetryAfter,
    Snooze,
    Stopped,
    StopReason,
    WorkerError,
)
from ._logging import RunLogHandler
from ._worker import Worker

__all__ = [
    "AsyncContext",
    "BadPayload",
    "BaseContext",
    "Context",
    "NoHandler",
    "NothingToDo",
    "PermanentError",
    "RetryAfter",
    "RunLogHandler",
    "Snooze",
    "StopReason",
    "Stopped",
    "Worker",
    "WorkerError",
]
