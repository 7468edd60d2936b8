"""What all these tests share: paths, waiting, HTTP and programs."""

import contextlib
import itertools
import json
import os
import random
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy/helm/tickline"
PATIENCE = 180

Json = Any
T = TypeVar("T")

_network = f"127.{random.randrange(2, 255)}.{random.randrange(256)}"
_hosts = itertools.count(1)
# Below the ports of outgoing connections, one of which could take a port before its server has started.
_ports = iter(random.sample(range(15_000, 32_000), 1_000))


def new_address() -> str:
    """A loopback address of its own, for one container or server."""
    return f"{_network}.{next(_hosts)}"


def free_port() -> int:
    """A loopback port that is free now, and that no caller has had."""
    for port in _ports:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def eventually(what: str, probe: Callable[[], T | None]) -> T:
    """The probe's first true value. A server that does not answer yet is asked again."""
    deadline = time.monotonic() + PATIENCE
    last: object = None
    while time.monotonic() < deadline:
        try:
            if last := (found := probe()):
                assert found is not None
                return found
        except OSError as error:
            last = error
        time.sleep(0.2)
    raise AssertionError(f"never saw {what}; the last answer was {last!r}")


def http(
    url: str,
    body: Json = None,
    *,
    method: str | None = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
    timeout: float = 60,
) -> tuple[int, str]:
    """The answer's status and text."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **(headers or {})}, method=method)
    handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)]
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=timeout) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def run(*command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """A command's output. If it fails, so does this, with a `Refused` that holds what it said."""
    done = subprocess.run(command, input=stdin, env={**os.environ, **(env or {})}, capture_output=True, text=True)
    if done.returncode != 0:
        raise Refused(done.stderr + done.stdout)
    return done.stdout


class Refused(Exception):
    pass
