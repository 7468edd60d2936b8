"""What the containers talk to: the real MySQL and Prometheus, and a web server that notes its calls."""

import json
import os
import secrets
import shutil
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import pymysql

from container import Image
from support import Json, eventually, http, new_address


class Database:
    """A new, empty schema. Its name also serves as a prefix for topics."""

    def __init__(self) -> None:
        self.name = f"deploy{secrets.token_hex(4)}"
        self._root = root = urlsplit(os.environ["TICKLINE_TEST_MYSQL_URL"])
        self._connection = pymysql.connect(
            host=root.hostname,
            port=root.port or 3306,
            user=root.username,
            password=unquote(root.password or ""),
            autocommit=True,
        )
        self.sql(f"CREATE DATABASE {self.name}")
        self.sql(f"USE {self.name}")

    def sql(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor.fetchall())

    def account(self, purpose: str, rights: str, password: str) -> str:
        """The URL of a new account, without its password."""
        user = f"{self.name}_{purpose}"
        self.sql(f"CREATE USER {user} IDENTIFIED BY %s", password)
        self.sql(f"GRANT {rights} ON {self.name}.* TO {user}")
        return f"mysql://{user}@{self._root.hostname}:{self._root.port}/{self.name}"

    def add_job(self, line: str, name: str, handler: str) -> None:
        """A one-shot that is due at once."""
        insert = "INSERT INTO tickline_jobs (line, name, handler, run_at) VALUES (%s, %s, %s, NOW())"
        self.sql(insert, line, name, handler)

    def result_of(self, name: str) -> Json:
        """Waits for the job's run to succeed."""
        query = """SELECT state, error, result FROM tickline_run_history
                   WHERE name = %s AND state IN ('succeeded', 'failed')"""
        [(state, error, result)] = eventually(f"the end of {name}", lambda: self.sql(query, name))
        assert state == "succeeded", error
        return json.loads(result or "null")


def prometheus_image() -> Image:
    program = shutil.which("prometheus")
    assert program, "there is no prometheus: run scripts/setup test"
    flags = ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
    return Image(
        user=65534,
        entrypoint=["prometheus"],
        command=[*flags, "--web.listen-address=0.0.0.0:9090"],
        files={"/usr/local/bin/prometheus": Path(program)},
    )


def query(prometheus: str, expression: str, by: str = "") -> dict[str, float]:
    """Each series' value, by one of its labels. It is empty while Prometheus starts."""
    status, text = http(f"http://{prometheus}:9090/api/v1/query?{urlencode({'query': expression})}")
    assert status in (200, 503), text
    series = json.loads(text)["data"]["result"] if status == 200 else []
    return {each["metric"].get(by, ""): float(each["value"][1]) for each in series}


@dataclass(frozen=True)
class Listener:
    address: str
    # The path and the headers' names of each POST.
    calls: list[tuple[str, set[str]]]


@contextmanager
def listener(port: int, tls: ssl.SSLContext | None = None, address: str | None = None) -> Iterator[Listener]:
    noted = Listener(address or new_address(), [])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            noted.calls.append((self.path, {name.lower() for name in self.headers}))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer((noted.address, port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield noted
        finally:
            server.shutdown()
