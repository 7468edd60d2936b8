"""An installation of Tickline on the test servers: its own schema, its own topics, and the processes started for it."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import pymysql
from confluent_kafka.admin import AdminClient
from sqlalchemy import URL

from tickline import Worker

_T = TypeVar("_T")

SDK = Path(__file__).resolve().parents[1]
CHECKOUT = SDK.parents[1]
PATIENCE = 90
SESSION_ZONE = "SET time_zone = '+08:00'"
"""Every connection of these tests is in this zone, which is not the process's."""


def required(name: str) -> str:
    assert os.environ.get(name), f"{name} is not set; run the tests under sdks/with-servers"
    return os.environ[name]


def until(probe: Callable[[], _T], expected: _T) -> None:
    deadline = time.monotonic() + PATIENCE
    while (found := probe()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected, f"waited for {expected!r}, and last found {found!r}"


def command(name: str) -> str:
    return str(Path(sys.executable).with_name(name))


@contextmanager
def running(worker: Worker) -> Iterator[Thread]:
    thread = Thread(target=worker.run, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        worker.stop()
        thread.join(PATIENCE)
    assert not thread.is_alive()


class Rig:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder, self._cleanup = folder, cleanup
        self.name = f"py_{secrets.token_hex(5)}"
        self.brokers = required("TICKLINE_TEST_KAFKA_BROKERS")
        url = urlsplit(required("TICKLINE_TEST_MYSQL_URL"))
        self.login: dict[str, Any] = {
            "host": url.hostname,
            "port": url.port or 3306,
            "user": unquote(url.username or ""),
            "password": unquote(url.password or ""),
        }
        with closing(pymysql.connect(**self.login)) as connection:
            connection.cursor().execute(f"CREATE DATABASE {self.name}")
        self.login["database"] = self.name
        self._own = cleanup.enter_context(closing(self.connect(autocommit=True)))
        cleanup.callback(self.sql, f"DROP DATABASE {self.name}")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("TICKLINE_")} | {
            "TICKLINE_DATABASE_URL": url._replace(path=f"/{self.name}").geturl(),
            "TICKLINE_KAFKA_BROKERS": self.brokers,
            "TICKLINE_TOPIC_PREFIX": self.name,
        }
        subprocess.run([required("TICKLINE_BIN"), "migrate"], env=self.environment, check=True, capture_output=True)

    def connect(self, **options: Any) -> "pymysql.Connection[Any]":
        connection: pymysql.Connection[Any] = pymysql.connect(**self.login | options, init_command=SESSION_ZONE)
        return connection

    def url(self, driver: str = "pymysql") -> URL:
        user, password, host, port = (self.login[name] for name in ("user", "password", "host", "port"))
        return URL.create(f"mysql+{driver}", user, password, host, port, self.name, {"init_command": SESSION_ZONE})

    def sql(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self._own.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor.fetchall())

    def until(self, query: str, *rows: tuple[object, ...]) -> None:
        until(lambda: self.sql(query), list(rows))

    def serve(self) -> None:
        self._cleanup.callback(self.delete_topics)
        self._cleanup.enter_context(self.process([required("TICKLINE_BIN"), "serve", "--listen", "127.0.0.1:0"]))

    def delete_topics(self, line: str = "") -> None:
        admin = AdminClient({"bootstrap.servers": self.brokers})
        start = f"{self.name}.line.{line}." if line else f"{self.name}."
        if names := [name for name in admin.list_topics(timeout=PATIENCE).topics if name.startswith(start)]:
            for deleted in admin.delete_topics(names).values():
                deleted.result()

    def worker(self, line: str, **options: Any) -> Worker:
        return Worker(line, self.brokers, topic_prefix=self.name, **options)

    @contextmanager
    def process(self, arguments: Sequence[str | Path], **environment: str) -> Iterator["subprocess.Popen[bytes]"]:
        """Its output is pytest's to show."""
        with subprocess.Popen(arguments, cwd=self.folder, env=self.environment | environment) as process:
            try:
                yield process
            finally:
                process.kill()
