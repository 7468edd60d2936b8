"""An executor on pyxxl. The folder's README says what each handler does."""

import asyncio
import os
from pathlib import Path

from pyxxl import ExecutorConfig, PyxxlRunner
from pyxxl.ctx import g

STAGE = Path(os.environ["STAGE"])


def count_call(tag: str) -> int:
    call = 1
    while True:
        try:
            (STAGE / f"{tag}.call.{call}").touch(exist_ok=False)
        except FileExistsError:
            call += 1
        else:
            return call


class Work:
    """One call of a handler."""

    def __init__(self) -> None:
        self.parameter: str = g.xxl_run_data.executorParams or ""
        self.tag = self.parameter.split(" ")[0]
        self.call = count_call(self.tag)
        self.note("start")

    def note(self, event: str) -> None:
        run = g.xxl_run_data
        with (STAGE / f"{self.tag}.journal").open("a") as journal:
            journal.write(f"{event} {self.call} {os.environ['NAME']} {run.broadcastIndex}/{run.broadcastTotal}\n")

    def end(self) -> str:
        self.note("end")
        return f"call {self.call} got {self.parameter}"


async def echo() -> str:
    return Work().end()


async def flaky() -> str:
    work = Work()
    message = work.end()
    if work.call < 3:
        raise RuntimeError(f"call {work.call} failed")
    return message


async def raise_error() -> str:
    work = Work()
    work.end()
    raise RuntimeError(f"raised by {work.tag}")


async def hold() -> str:
    work = Work()
    g.logger.info("holding %s", work.parameter)
    try:
        while not any((STAGE / f"{work.tag}.{gate}").exists() for gate in ("go", f"go.{work.call}")):
            await asyncio.sleep(0.05)
    except asyncio.CancelledError:
        work.note("stopped")
        raise
    g.logger.info("released %s", work.tag)
    return work.end()


def main() -> None:
    config = ExecutorConfig(
        # It takes one admin, where the Java library takes a list.
        xxl_admin_baseurl=os.environ["ADMINS"].split(",")[0] + "/api/",
        access_token=os.environ["TOKEN"],
        executor_app_name=os.environ["APP"],
        executor_listen_host=os.environ["IP"],
        executor_listen_port=int(os.environ["PORT"]),
        executor_log_path=os.environ["LOGS"] + ".log",
        log_local_dir=os.environ["LOGS"],
        # By default it gives a result up within seconds.
        http_retry_times=30,
        dotenv_try=False,
    )
    runner = PyxxlRunner(config)
    for name, handler in {"echo": echo, "flaky": flaky, "raise": raise_error, "hold": hold}.items():
        runner.register(name=name)(handler)
    runner.run_executor()


if __name__ == "__main__":
    main()
