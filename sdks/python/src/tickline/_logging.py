"""The standard library's logging, joined to runs: each record gets the run's key, and reaches the run's log."""

import logging
from contextvars import ContextVar
from functools import cache
from typing import Any

from ._attempt import Attempt

current_attempt: ContextVar[Attempt | None] = ContextVar("tickline_attempt", default=None)


class RunLogHandler(logging.Handler):
    """Copies what is logged inside a handler to its run's log.

    A worker puts one on the root logger unless it finds one there. Add your own to choose its level or its format.
    """

    def __init__(self, level: int | str = logging.NOTSET) -> None:
        super().__init__(level)
        self.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        attempt = current_attempt.get()
        # The worker's own records are about other runs too.
        if attempt is not None and record.name.partition(".")[0] != "tickline":
            try:
                attempt.log.write(f"{self.format(record)}\n")
            except Exception:
                self.handleError(record)


@cache
def add_key_to_records() -> None:
    make = logging.getLogRecordFactory()

    def make_with_key(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record, attempt = make(*args, **kwargs), current_attempt.get()
        record.tickline_key = attempt.run.key if attempt else ""
        return record

    logging.setLogRecordFactory(make_with_key)


def capture_logs() -> RunLogHandler | None:
    """Returns the handler, if it had to add one."""
    root = logging.getLogger()
    if any(isinstance(handler, RunLogHandler) for handler in root.handlers):
        return None
    root.addHandler(added := RunLogHandler())
    return added


def configure_if_bare(level: int | str = logging.INFO) -> None:
    """Does nothing in a program that has set logging up."""
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
