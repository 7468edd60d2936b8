"""Starts Tickline's and Prometheus's containers as docker-compose.yml has them. The tests go on from one another."""

import dataclasses
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from dnslib import QTYPE, RCODE, RR, A, DNSRecord
from dnslib.server import DNSLogger, DNSServer

from container import Container, Image, Mount, Spec, tickline_image
from servers import Database, Listener, listener, prometheus_image, query
from support import ROOT, Json, eventually, http, new_address, run

PASSWORD = "onlyforthistest"
ROLES = ["scanner", "dispatcher", "tracker", "admin", "worker"]
DOWN = 'ALERTS{alertname="TicklineProcessDown", alertstate="firing"}'
# Prometheus's intervals and the rules' `for` are divided by this, which keeps their proportions.
HASTE = 15


class Project:
    """As with Docker, a service's name is in DNS only while its container runs."""

    def __init__(self, folder: Path, collector: Listener) -> None:
        command = ["docker-compose", "--env-file", os.devnull, "--file", str(ROOT / "docker-compose.yml")]
        rendered = run(*command, "config", "--format", "json", env={"TICKLINE_MYSQL_PASSWORD": PASSWORD})
        self.services: Json = json.loads(rendered.replace("$$", "$"))["services"]
        self.database, self.collector = Database(), collector
        self.containers: dict[str, Container] = {}
        self.name_server = new_address()
        self._folder, password = folder, secrets.token_hex()
        self._url = self.database.account("all", "ALL", password).replace("@", f":{password}@")
        (folder / "resolv.conf").write_text(f"nameserver {self.name_server}\n")

    def resolve(self, request: DNSRecord, handler: object) -> DNSRecord:
        running = {name: each.spec.address for name, each in self.containers.copy().items() if each.exit_code() is None}
        address = {"otel-collector": self.collector.address, **running}.get(str(request.q.qname).rstrip("."))
        reply = request.reply()
        if not address:
            reply.header.rcode = RCODE.NXDOMAIN
        elif request.q.qtype == QTYPE.A:
            reply.add_answer(RR(request.q.qname, rdata=A(address)))
        return reply

    def start(self, name: str, image: Image) -> Container:
        service = self.services[name]
        env = {**service.get("environment", {}), "TICKLINE_TOPIC_PREFIX": self.database.name}
        shared = {
            "TICKLINE_DATABASE_URL": self._url,
            "TICKLINE_KAFKA_BROKERS": os.environ["TICKLINE_TEST_KAFKA_BROKERS"],
        }
        env.update({variable: address for variable, address in shared.items() if variable in env})
        command = [*image.entrypoint, *(service.get("command") or image.command)]
        mounts = [
            Mount(self._folder / "resolv.conf", "/etc/resolv.conf"),
            *map(self._mount, service.get("volumes", [])),
        ]
        spec = Spec(name, image, command, env, image.user, image.user, mounts, service.get("read_only", False))
        self.containers[name] = Container(spec)
        return self.containers[name]

    def stop(self, name: str) -> int:
        return self.containers[name].stop(int(self.services[name]["stop_grace_period"].removesuffix("s")))

    def query(self, expression: str, by: str = "") -> dict[str, float]:
        return query(self.containers["prometheus"].spec.address, expression, by)

    def close(self) -> None:
        for name, container in self.containers.items():
            container.stop(0)
            print(f"--- {name}\n{container.log()[-3000:]}")

    def _mount(self, volume: Json) -> Mount:
        source = Path(tempfile.mkdtemp(dir=self._folder))
        source.chmod(0o777)
        if volume["type"] == "bind":
            source /= "file"
            times = re.compile(r"\b(\w+_interval|for): (\d+)([sm])\b")
            text = Path(volume["source"]).read_text()
            source.write_text(times.sub(_hastened, text))
        return Mount(source, volume["target"], volume.get("read_only", False))


def _hastened(setting: re.Match[str]) -> str:
    return f"{setting[1]}: {int(setting[2]) * (60 if setting[3] == 'm' else 1) // HASTE}s"


@pytest.fixture(scope="module")
def project(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Project]:
    with ExitStack() as stack:
        project = Project(tmp_path_factory.mktemp("compose"), stack.enter_context(listener(4318)))
        names = DNSServer(project, project.name_server, 53, logger=DNSLogger(logf=lambda _: None))
        names.start_thread()
        stack.callback(names.stop)
        stack.callback(project.close)
        project.start("migrate", tickline_image()).output()
        for role in ROLES:
            project.start(role, tickline_image())
        project.start("prometheus", prometheus_image())
        for role in ROLES:
            url = f"http://{project.containers[role].spec.address}:8080/readyz"
            eventually(f"{role} ready", lambda url=url: http(url)[0] == 200)  # type: ignore[misc]
        yield project


def test_the_addresses_that_these_tests_replace_are_those_of_the_files_own_servers(project: Project) -> None:
    assert {name for name, service in project.services.items() if "build" in service} == {"migrate", *ROLES}
    mysql, kafka = (project.services[name]["environment"] for name in ["mysql", "kafka"])
    for name in ["migrate", *ROLES]:
        env = project.services[name]["environment"]
        assert f"INTERNAL://{env['TICKLINE_KAFKA_BROKERS']}" in kafka["KAFKA_ADVERTISED_LISTENERS"].split(",")
        assert urlsplit(f"//{env['TICKLINE_KAFKA_BROKERS']}").hostname == "kafka"
        own = f"mysql://{mysql['MYSQL_USER']}:{mysql['MYSQL_PASSWORD']}@mysql:3306/{mysql['MYSQL_DATABASE']}"
        assert env.get("TICKLINE_DATABASE_URL") == (None if name == "worker" else own)


def test_the_job_in_the_files_first_lines_runs_and_is_traced_and_counted(project: Project) -> None:
    [insert] = re.findall(r"mysql> (.*)", (ROOT / "docker-compose.yml").read_text())
    project.database.sql(insert)
    succeeded = "SELECT 1 FROM tickline_run_history WHERE state = 'succeeded'"
    eventually("a success", lambda: project.database.sql(succeeded))
    eventually("its count", lambda: project.query('tickline_runs_ended_total{state="succeeded", role="tracker"}'))
    assert {path for path, _ in eventually("its spans", lambda: project.collector.calls)} == {"/v1/traces"}
    assert "demo/hello" in project.containers["worker"].log()


def test_the_token_of_the_files_comment_opens_the_api(project: Project) -> None:
    admin = project.containers["admin"].spec
    said = Container(dataclasses.replace(admin, command=["tickline", "token", "create", "me"])).output()
    [token] = re.findall(r"tkl_\S+", said)
    [port] = project.services["admin"]["ports"]
    url = f"http://{admin.address}:{port['target']}/api/v1/jobs"
    status, jobs = http(url, headers={"Authorization": f"Bearer {token}"})
    assert (status, "hello" in jobs) == (200, True)


def test_each_process_is_counted_once(project: Project) -> None:
    eventually("two targets for each", lambda: project.query('sum(up{job="tickline"})') == {"": 2 * len(ROLES)})
    eventually("one dispatcher", lambda: project.query("count(tickline_timer_depth)") == {"": 1})


def test_a_stopped_container_raises_an_alert_after_its_name_has_left_dns(project: Project) -> None:
    eventually("no alert", lambda: not project.query(DOWN))
    assert project.stop("tracker") == 0
    eventually("its target gone", lambda: not project.query('up{role="tracker"}'))
    eventually("the alert", lambda: project.query(DOWN, by="instance") == {"tracker:8080": 1})


def test_each_container_ends_cleanly_within_its_grace_period(project: Project) -> None:
    assert {role: project.stop(role) for role in ROLES} == dict.fromkeys(ROLES, 0)
