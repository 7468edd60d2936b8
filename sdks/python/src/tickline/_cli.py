"""The command `tickline-worker`."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError
from importlib import import_module
from importlib.metadata import version

from ._environment import parse_duration
from ._errors import WorkerError, seconds
from ._logging import configure_if_bare
from ._worker import Worker


def _duration(text: str) -> float:
    if (with_units := parse_duration(text)) is not None:
        return with_units
    try:
        return seconds(float(text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no number of seconds, and no duration such as 1h30m") from None


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tickline-worker", description="Run a Tickline worker until SIGTERM or SIGINT.")
    add = parser.add_argument
    add(
        "target", metavar="MODULE:WORKER", help="where the Worker is, such as shop.tasks:worker; WORKER may be left out"
    )
    add("--concurrency", type=int, metavar="N", help="how many handlers run at once")
    add("--grace", type=_duration, metavar="DURATION", help="how long it may be silent before its runs go to others")
    add("--drain-timeout", type=_duration, metavar="DURATION", help="how long it waits for handlers when it leaves")
    add(
        "--log-level",
        type=str.upper,
        choices=["DEBUG", "INFO", "WARNING", "ERROR"],
        default="INFO",
        help="used unless the program sets up logging itself (default: INFO)",
    )
    add("--version", action="version", version=f"%(prog)s {version('tickline')}")
    return parser


def _load(target: str) -> Worker:
    module_name, _, attribute = target.partition(":")
    if not all(part.isidentifier() for part in module_name.split(".")) or module_name.endswith(".py"):
        raise WorkerError(f"{module_name!r} is no module's name; write shop.tasks:worker for shop/tasks.py")
    sys.path.insert(0, os.getcwd())
    if "DJANGO_SETTINGS_MODULE" in os.environ:
        import_module("django").setup()
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # The module is there, and lacks something itself: its traceback says what.
        raise WorkerError(f"there is no module {module_name!r}; install it, or run this in its folder") from None
    worker = getattr(module, attribute or "worker", None)
    if not isinstance(worker, Worker):
        raise WorkerError(f"{module_name} has no Worker named {attribute or 'worker'!r}; give its name after the colon")
    return worker


def main() -> None:
    arguments = _parser().parse_args()
    try:
        worker = _load(arguments.target)
        for setting in ("concurrency", "grace", "drain_timeout"):
            if (value := getattr(arguments, setting)) is not None:
                setattr(worker, setting, value)
        configure_if_bare(arguments.log_level)
        worker.run()
    except WorkerError as error:
        sys.exit(f"tickline-worker: {error}")
