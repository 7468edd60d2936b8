"""Settings, and what a mistake in them leads to."""

import socket
import subprocess
from pathlib import Path
from typing import Any

import pytest

from rig import Rig, command
from tickline import Context, Worker, WorkerError


def with_handler(worker: Worker) -> Worker:
    worker.handler("close")(lambda ctx: None)
    return worker


def test_variables_become_settings_unless_they_are_kubernetes_own(monkeypatch: pytest.MonkeyPatch) -> None:
    variables = {"BROKERS": "kafka:1", "SASL_USERNAME": "me", "CLIENT_ID": "a", "PORT_9092_TCP": "x", "DEBUG": ""}
    for name, value in variables.items():
        monkeypatch.setenv(f"TICKLINE_KAFKA_{name}", value)
    monkeypatch.setenv("TICKLINE_TOPIC_PREFIX", " blue ")
    worker = Worker.from_env("orders", kafka={"client.id": "b"})
    assert (worker.brokers, worker.topic_prefix) == ("kafka:1", "blue")
    assert worker.kafka == {"sasl.username": "me", "client.id": "b"}


def test_variables_set_the_concurrency_the_drain_and_the_grace_unless_the_code_does(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    def settings(worker: Worker) -> tuple[object, ...]:
        return worker.concurrency, worker.drain_timeout, worker.grace

    monkeypatch.setenv("TICKLINE_CONCURRENCY", "")
    assert settings(Worker.from_env("orders")) == (64, 25, 10)
    (tmp_path / "grace").write_text("1d 1h30m500 ms\n")
    for name, value in {"CONCURRENCY": "8", "DRAIN_TIMEOUT": "0s", "GRACE_FILE": str(tmp_path / "grace")}.items():
        monkeypatch.setenv(f"TICKLINE_{name}", value)
    assert settings(Worker.from_env("orders")) == (8, 0, 91_800.5)
    assert settings(Worker.from_env("orders", concurrency=1, drain_timeout=2, grace=3)) == (1, 2, 3)
    assert settings(Worker("orders", "kafka:1")) == (64, 25, 10)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CONCURRENCY", "0"),
        ("CONCURRENCY", "many"),
        ("GRACE", "499ms"),
        *(("DRAIN_TIMEOUT", value) for value in ("30", "1.5s", "-1s", "5M", "36525d1ms")),
    ],
)
def test_a_wrong_setting_is_named_by_its_variable(monkeypatch: pytest.MonkeyPatch, name: str, value: str) -> None:
    monkeypatch.setenv(f"TICKLINE_{name}", value)
    with pytest.raises(WorkerError, match=f"TICKLINE_{name} must be .* not '{value}'"):
        Worker.from_env("orders")


def test_a_variable_may_be_a_file_unless_its_property_ends_so(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    (tmp_path / "secret").write_bytes("\ufeff a \r\n".encode())
    monkeypatch.delenv("TICKLINE_KAFKA_BROKERS", raising=False)
    for name in ("BROKERS", "SASL_PASSWORD"):
        monkeypatch.setenv(f"TICKLINE_KAFKA_{name}_FILE", str(tmp_path / "secret"))
    monkeypatch.setenv("TICKLINE_KAFKA_SASL_OAUTHBEARER_ASSERTION_FILE", "jwt")
    monkeypatch.setenv("TICKLINE_DATABASE_URL_FILE", "absent")
    worker = Worker.from_env("orders")
    assert (worker.brokers, worker.kafka) == (" a ", {"sasl.password": " a ", "sasl.oauthbearer.assertion.file": "jwt"})


@pytest.mark.parametrize(
    ("names", "content", "words"),
    [
        (["SASL_PASSWORD", "SASL_PASSWORD_FILE"], b"hunter2", "are both set"),
        (["SSL_KEY_LOCATION_FILE"], b"hunter2", "names a file itself"),
        (["SASL_PASSWORD_FILE"], None, "PASSWORD_FILE names: No such file"),
        (["SASL_PASSWORD_FILE"], b"\n", "it is empty"),
        (["SASL_PASSWORD_FILE"], "hunter2".encode("utf-16"), "UTF-8"),
        pytest.param(["SASL_PASSWORD_FILE"], b"x" * (2 << 20), "larger than 1 MiB", id="large"),
    ],
)
def test_a_wrong_file_is_named_by_its_variable(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path, names: list[str], content: bytes | None, words: str
) -> None:
    if content is not None:
        (tmp_path / "hunter2").write_bytes(content)
    for name in names:
        monkeypatch.setenv(f"TICKLINE_KAFKA_{name}", str(tmp_path / "hunter2"))
    with pytest.raises(WorkerError, match=words) as raised:
        Worker.from_env("orders")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"brokers": ""}, "set TICKLINE_KAFKA_BROKERS"),
        ({"brokers": "me:hunter2@kafka:9092"}, "TICKLINE_KAFKA_SASL_PASSWORD"),
        ({"topic_prefix": "a b"}, "topic prefix"),
        ({"concurrency": 0}, "1 or more"),
        ({"grace": 0.1}, "0.5 s or more"),
        ({"kafka": {"sasl.pasword": "hunter2"}}, "sasl.pasword"),
        ({"kafka": {"sasl.password": "hunter2", "security.protocol": "hunter2"}}, "security.protocol"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is(rig: Rig, settings: dict[str, Any], words: str) -> None:
    with pytest.raises(WorkerError, match=words) as raised:
        with_handler(Worker("orders", **{"brokers": rig.brokers, **settings})).run()
    assert "hunter2" not in str(raised.value)


def test_an_address_where_nothing_listens_is_an_error() -> None:
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(WorkerError, match=r"cannot get an answer from Kafka at 127.*refused"):
            with_handler(Worker("orders", f"127.0.0.1:{reserved.getsockname()[1]}")).run()


def test_a_wrong_handler_is_refused_before_anything_connects(rig: Rig) -> None:
    with pytest.raises(ValueError, match="no line name"):
        Worker("Orders", rig.brokers)
    with pytest.raises(WorkerError, match="has no handler"):
        rig.worker("orders").run()
    with pytest.raises(ValueError, match="two handlers"):
        with_handler(with_handler(rig.worker("orders")))
    with pytest.raises(ValueError, match="rate of handler"):
        rig.worker("orders").handler("sms", rate=0)

    def unknown(ctx: Context, payload: "Missing") -> None: ...  # type: ignore[name-defined]  # noqa: F821

    wrong: dict[str, Any] = {r"must take \(ctx\)": lambda: None, "'Missing' is not defined": unknown}
    for words, function in wrong.items():
        worker = rig.worker("orders")
        worker.handler("close")(function)
        with pytest.raises(WorkerError, match=words):
            worker.run()


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("absent:worker", "there is no module 'absent'"),
        ("tasks.py", "no module's name"),
        ("tasks:other", "has no Worker named 'other'"),
        ("needy", "No module named 'absent'"),
        ("tasks", "set TICKLINE_KAFKA_BROKERS"),
    ],
)
def test_the_command_says_what_is_wrong(tmp_path: Path, target: str, words: str) -> None:
    source = "import tickline\nworker = tickline.Worker.from_env('a')\nworker.handler('h')(lambda ctx: 1)"
    (tmp_path / "tasks.py").write_text(source)
    (tmp_path / "needy.py").write_text("import absent")
    done = subprocess.run([command("tickline-worker"), target], cwd=tmp_path, env={}, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr


def test_the_commands_flags_win_over_variables_and_take_either_form_of_a_duration(tmp_path: Path) -> None:
    source = "import tickline\nworker = w = tickline.Worker.from_env('a')\n"
    (tmp_path / "tasks.py").write_text(source + "w.run = lambda: print(w.concurrency, w.drain_timeout, w.grace)")
    environment = {"TICKLINE_CONCURRENCY": "8", "TICKLINE_DRAIN_TIMEOUT": "1s", "TICKLINE_GRACE": "1s"}
    words = [command("tickline-worker"), "tasks", "--drain-timeout=5m", "--grace=2.5"]
    done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True)
    assert done.stdout == b"8 300.0 2.5\n", done.stderr


def test_the_command_sets_django_up_before_it_imports_the_module(tmp_path: Path) -> None:
    (tmp_path / "site_settings.py").write_text("INSTALLED_APPS = []")
    (tmp_path / "tasks.py").write_text("from django.apps import apps\nprint(apps.ready)")
    environment = {"DJANGO_SETTINGS_MODULE": "site_settings"}
    done = subprocess.run([command("tickline-worker"), "tasks"], cwd=tmp_path, env=environment, capture_output=True)
    assert done.stdout == b"True\n", done.stderr
