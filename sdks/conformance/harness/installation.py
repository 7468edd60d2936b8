"""One schema, one topic prefix and one `tickline serve`, for all tests of a session."""

import os
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pymysql
from confluent_kafka.admin import AdminClient

PATIENCE = float(os.environ.get("CONFORMANCE_PATIENCE", "90"))
"""Seconds to wait for what takes a moment on an idle machine."""


@dataclass
class Installation:
    name: str
    """The schema, and the start of the name of every topic and group."""
    log: Path
    """The services' output."""

    @classmethod
    @contextmanager
    def create(cls) -> Iterator[None]:
        """Runs the services, tells child processes where they are, and removes all their traces afterwards."""
        with tempfile.TemporaryDirectory(prefix="tickline-conformance-") as folder:
            self = cls(f"conformance{secrets.token_hex(4)}", Path(folder) / "serve.log")
            os.environ.update(CONFORMANCE_INSTALLATION=self.name, CONFORMANCE_SERVE_LOG=str(self.log))
            self.sql(f"CREATE DATABASE {self.name}")
            try:
                self.tickline("migrate")
                with self.log.open("w") as log:
                    command = [os.environ["TICKLINE_BIN"], "serve", "--listen", "127.0.0.1:0"]
                    services = subprocess.Popen(command, env=self._environment(), stdout=log, stderr=log)
                try:
                    yield
                finally:
                    services.kill()
                    services.wait()
            finally:
                self.sql(f"DROP DATABASE {self.name}")
                self._delete_topics()

    @classmethod
    def current(cls) -> "Installation":
        return cls(os.environ["CONFORMANCE_INSTALLATION"], Path(os.environ["CONFORMANCE_SERVE_LOG"]))

    @property
    def brokers(self) -> str:
        return os.environ["TICKLINE_TEST_KAFKA_BROKERS"]

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})

    def sql(self, statement: str, *values: Any) -> list[dict[str, Any]]:
        """Runs one statement in a UTC session, in which no schema is chosen."""
        with self._connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor.fetchall())

    def tickline(self, *arguments: str) -> None:
        command = [os.environ["TICKLINE_BIN"], *arguments]
        ended = subprocess.run(command, env=self._environment(), capture_output=True, text=True, check=False)
        if ended.returncode != 0:
            raise RuntimeError(f"tickline {' '.join(arguments)} failed: {ended.stderr}")

    @cached_property
    def _connection(self) -> "pymysql.Connection[pymysql.cursors.DictCursor]":
        url = urlsplit(os.environ["TICKLINE_TEST_MYSQL_URL"])
        return pymysql.connect(
            host=url.hostname,
            port=url.port or 3306,
            user=unquote(url.username or "root"),
            password=unquote(url.password or ""),
            autocommit=True,
            init_command="SET time_zone = '+00:00'",
            cursorclass=pymysql.cursors.DictCursor,
        )

    def _environment(self) -> dict[str, str]:
        url = urlsplit(os.environ["TICKLINE_TEST_MYSQL_URL"])._replace(path=f"/{self.name}").geturl()
        own = {"TICKLINE_DATABASE_URL": url, "TICKLINE_KAFKA_BROKERS": self.brokers, "TICKLINE_TOPIC_PREFIX": self.name}
        return inherited_environment() | own

    def _delete_topics(self) -> None:
        own = [topic for topic in self.admin.list_topics(timeout=PATIENCE).topics if topic.startswith(self.name)]
        if own:
            for deleted in self.admin.delete_topics(own, request_timeout=PATIENCE).values():
                deleted.exception()


def inherited_environment() -> dict[str, str]:
    """Without the settings of whatever installation the user's shell points at."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("TICKLINE_") or name == "TICKLINE_CACHE_DIR"
    }
