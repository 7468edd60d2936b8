"""What a handler raises to say how its run ends, and what the library raises."""

from datetime import timedelta
from enum import Enum

Duration = timedelta | float
"""A `timedelta`, or a number of seconds."""


def seconds(duration: Duration) -> float:
    value = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not value >= 0:  # Refuses NaN too.
        raise ValueError(f"a duration must be zero or more, not {duration!r}")
    return value


class WorkerError(Exception):
    """The worker cannot start or go on. The message says what to change."""


class PermanentError(Exception):
    """Fails the run for good, whatever attempts it has left."""


class BadPayload(PermanentError):
    """Fails the run for good, because its payload does not fit the handler."""


class RetryAfter(Exception):
    """Fails this attempt. If the run has another, that starts after `delay` in place of the job's backoff."""

    def __init__(self, delay: Duration, message: str = "the handler asked for a retry") -> None:
        super().__init__(message)
        self.delay = seconds(delay)


class Snooze(Exception):
    """Has the run delivered again after `delay`. It uses no attempt."""

    def __init__(self, delay: Duration, message: str = "") -> None:
        self.delay = seconds(delay)
        super().__init__(message or f"snoozed for {self.delay:g} s")


class NothingToDo(Exception):
    """Ends the run as skipped, with the steps that need its success. No one is alerted."""


class NoHandler(Exception):
    """Lets the handler `*` decline a run, which then waits for another worker and uses no attempt."""


class StopReason(Enum):
    """Why a handler should stop."""

    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    DRAINING = "draining"


class Stopped(BaseException):
    """Raised in a `def` handler that should stop. Like `asyncio.CancelledError`, it passes `except Exception`."""

    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason.value)
        self.reason = reason
