"""Installs, uses, upgrades and removes one release on a real control plane. The tests go on from one another."""

import json
import re
import ssl
from collections.abc import Iterator
from pathlib import Path

import pytest

from container import Container, Mount, Spec
from control_plane import control_plane
from node import Pod
from release import ADMIN_HOST, NAMESPACE, Release
from servers import Listener, listener, prometheus_image, query
from support import Json, Refused, eventually, http

MONITORING = "monitoring.coreos.com/v1"
COMPONENTS = ["scanner", "dispatcher", "tracker", "admin", "bridge", "worker-shop", "worker-own"]


@pytest.fixture(scope="module")
def release(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Release]:
    with control_plane(tmp_path_factory.mktemp("control-plane")) as cluster:
        release = Release(cluster, tmp_path_factory.mktemp("volumes"))
        release.prepare()
        release.node.start()
        try:
            release.deploy()
            yield release
        finally:
            release.node.close()
            for pod in release.node.pods.values():
                for container in pod.containers[:2]:
                    print(f"--- {pod.name}\n{container.log()[-2000:]}")


@pytest.fixture(scope="module")
def web(release: Release) -> Iterator[Listener]:
    with listener(8443, release.web_tls(), release.web_address) as web:
        yield web


def behind(release: Release, service: str) -> list[tuple[Pod, str, int]]:
    """Where a Service leads: each ready pod that it selects, with the name and the number of the port."""
    spec = release.cluster.get(f"{release.node.path}/services/{service}")["spec"]
    ready = [pod for component in COMPONENTS for pod in release.node.ready(component)]
    selected = [pod for pod in ready if spec["selector"].items() <= pod.manifest["metadata"]["labels"].items()]
    ends = [(pod, port["name"], pod.port(port["targetPort"])) for pod in selected for port in spec["ports"]]
    return [(pod, name, number) for pod, name, number in ends if number]


def test_the_migration_ends_before_any_other_pod_is_made(release: Release) -> None:
    first, *others = release.node.pods.values()
    assert (first.component, first.exit_code) == ("migrate", 0)
    assert "Applied" in first.containers[0].log()
    done = release.get("batch/v1", "jobs/tickline-migrate")["status"]["completionTime"]
    assert all(pod.manifest["metadata"]["creationTimestamp"] >= done for pod in others)
    assert sorted(pod.component for pod in others) == sorted([*COMPONENTS, "dispatcher"])


def test_the_namespace_that_admitted_these_pods_does_enforce_the_restricted_level(release: Release) -> None:
    spec = json.loads(json.dumps(release.node.of("scanner")[0].manifest["spec"]))
    del spec["containers"][0]["securityContext"]["capabilities"]
    pod = {"metadata": {"name": "lax"}, "spec": spec}
    status, answer = release.cluster.call("POST", f"{release.node.path}/pods?dryRun=All", pod)
    assert (status, 'violates PodSecurity "restricted' in answer["message"]) == (403, True)


def test_a_command_runs_without_root_or_capabilities_and_can_write_only_to_tmp(release: Release) -> None:
    release.database.add_job("shop", "command", "whoami")
    assert release.database.result_of("command").split() == ["10001", "0" * 16, "/tmp"]


def test_a_worker_in_the_users_own_image_gets_its_line_and_its_secrets(release: Release) -> None:
    release.database.add_job("orders", "own", "whoami")
    assert release.database.result_of("own") == [10001, "from-a-secret"]


def test_handlers_and_alerts_reach_a_server_of_a_private_authority(release: Release, web: Listener) -> None:
    release.database.add_job("shop", "call", "call")
    release.database.result_of("call")
    release.node.ready("tracker")[0].exec("tickline", "alert", "test")
    assert "webhook-signature" in dict(web.calls)["/jobs"]
    assert "/alerts" in dict(web.calls)


def test_the_commands_of_the_notes_work_and_the_ingress_leads_to_the_api(release: Release) -> None:
    notes = release.cluster.helm("get", "notes", "tickline", f"--namespace={NAMESPACE}")
    commands = re.findall(r"exec deployment/tickline-(\w+) -- (.*)", notes)
    _, created = (release.node.ready(component)[0].exec(*command.split()) for component, command in commands)
    [token] = re.findall(r"tkl_\S+", created)

    [rule] = release.get("networking.k8s.io/v1", "ingresses/tickline-admin")["spec"]["rules"]
    [(pod, scheme, port)] = behind(release, rule["http"]["paths"][0]["backend"]["service"]["name"])
    tls = ssl.create_default_context(cadata=release.authority.cert_pem.bytes().decode())
    tls.check_hostname = False
    base = f"{scheme}://{pod.spec.address}:{port}"
    assert http(f"{base}/api/v1/jobs", tls=tls)[0] == 401
    assert http(f"{base}/api/v1/jobs/shop/command", headers={"Authorization": f"Bearer {token}"}, tls=tls)[0] == 200
    assert f"https://{ADMIN_HOST}/auth/login" in http(f"{base}/auth/status", tls=tls)[1]


def test_the_bridge_takes_an_executor_with_the_secrets_token(release: Release, web: Listener) -> None:
    [(pod, scheme, port)] = behind(release, "tickline-bridge")
    url = f"{scheme}://{pod.spec.address}:{port}/xxl-job-admin/api/registry"
    executor = {
        "registryGroup": "EXECUTOR",
        "registryKey": "Legacy_App",
        "registryValue": f"https://{web.address}:8443/",
    }
    for token, code in [("another", 500), (release.access_token, 200)]:
        _, answer = http(url, executor, headers={"XXL-JOB-ACCESS-TOKEN": token})
        assert json.loads(answer)["code"] == code, answer


def scrape_configs(release: Release) -> list[Json]:
    """What the Prometheus Operator would make of the ServiceMonitor, with the Service's pods as fixed targets."""
    monitor = release.get(MONITORING, "servicemonitors/tickline-metrics")["spec"]
    selector = ",".join(f"{name}={value}" for name, value in monitor["selector"]["matchLabels"].items())
    [service] = release.cluster.get(f"{release.node.path}/services?labelSelector={selector}")["items"]
    name = service["metadata"]["name"]

    def target(pod: Pod, port: int) -> Json:
        own = pod.manifest["metadata"]["labels"].items()
        labels = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", label): value for label, value in own}
        return {"targets": [f"{pod.spec.address}:{port}"], "labels": labels | {"namespace": NAMESPACE, "service": name}}

    def in_snake_case(settings: Json) -> Json:
        return {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in settings.items()}

    return [
        {
            "job_name": endpoint["port"],
            "scheme": endpoint["scheme"],
            "metrics_path": endpoint["path"],
            "scrape_interval": endpoint["interval"],
            "tls_config": {"ca_file": "ca.pem", **in_snake_case(endpoint.get("tlsConfig", {}))},
            "relabel_configs": [in_snake_case(rule) for rule in endpoint["relabelings"]],
            "static_configs": [target(pod, port) for pod, of, port in behind(release, name) if of == endpoint["port"]],
        }
        for endpoint in monitor["endpoints"]
    ]


@pytest.fixture(scope="module")
def prometheus(release: Release, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder: Path = tmp_path_factory.mktemp("prometheus")
    folder.chmod(0o777)
    config = {"global": {"evaluation_interval": "1s"}, "rule_files": ["rules.yml"]}
    (folder / "prometheus.yml").write_text(json.dumps({**config, "scrape_configs": scrape_configs(release)}))
    (folder / "rules.yml").write_text(json.dumps(release.get(MONITORING, "prometheusrules/tickline-rules")["spec"]))
    release.authority.cert_pem.write_to_path(folder / "ca.pem")
    image, mounts = prometheus_image(), [Mount(folder, "/etc/prometheus"), Mount(folder, "/prometheus", False)]
    container = Container(Spec("prometheus", image, [*image.entrypoint, *image.command], {}, 65534, 65534, mounts))
    yield container.spec.address
    container.stop(0)


def test_every_pod_with_metrics_is_scraped_and_the_rules_see_them(release: Release, prometheus: str) -> None:
    expected = {component: len(release.node.ready(component)) for component in COMPONENTS if component != "worker-own"}
    eventually("each pod up", lambda: query(prometheus, 'sum by (role) (up{job="tickline"})', "role") == expected)
    rules = f"http://{prometheus}:9090/api/v1/rules"
    eventually("each rule evaluated", lambda: set(re.findall(r'"health":"(\w+)"', http(rules)[1])) == {"ok"})
    absences = 'ALERTS{alertname=~"TicklineBlind|TicklineNoDispatcher|TicklineProcessDown"}'
    eventually("no alert of something absent", lambda: not query(prometheus, absences))


def test_the_autoscalers_query_counts_waiting_and_running_work(release: Release, prometheus: str) -> None:
    scaled = release.get("keda.sh/v1alpha1", "scaledobjects/tickline-worker-shop")["spec"]
    assert release.get("apps/v1", f"deployments/{scaled['scaleTargetRef']['name']}/scale")["spec"] == {"replicas": 1}
    trigger = scaled["triggers"][0]["metadata"]
    eventually("no work", lambda: query(prometheus, trigger["query"]) == {"": 0})
    for number in range(6):
        release.database.add_job("shop", f"stubborn-{number}", "stubborn")
    eventually("two runs at work", lambda: query(prometheus, 'sum(tickline_worker_running{line="shop"})') == {"": 2})
    eventually("work for three", lambda: query(prometheus, f"({trigger['query']}) / {trigger['threshold']}") == {"": 3})


def test_the_budget_lets_one_dispatcher_be_evicted_and_not_both(release: Release) -> None:
    def allowed() -> bool:
        return bool(
            release.get("policy/v1", "poddisruptionbudgets/tickline-dispatcher")["status"]["disruptionsAllowed"]
        )

    def evict(pod: Pod) -> int:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        return release.cluster.call("POST", f"{release.node.path}/pods/{pod.name}/eviction", eviction)[0]

    eventually("the budget's status", allowed)
    with release.node.starting:
        assert [evict(pod) for pod in release.node.ready("dispatcher")] == [201, 429]
    eventually("a new dispatcher", allowed)


def test_an_upgrade_whose_migration_fails_changes_nothing(release: Release) -> None:
    with pytest.raises(Refused, match="pre-upgrade hooks failed"):
        release.deploy("--set=migration.passwordSecret.name=service,migration.retries=0", "--set-string=image.tag=2")
    assert "Access denied" in release.node.of("migrate")[-1].containers[0].log()
    assert {each["metadata"]["generation"] for each in release.get("apps/v1", "deployments")["items"]} == {1}


def test_an_upgrade_replaces_the_pods_and_runs_at_work_move_without_using_an_attempt(release: Release) -> None:
    scale = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/tickline-worker-shop/scale?fieldManager=autoscaler"
    assert release.cluster.call("PATCH", scale, {"spec": {"replicas": 2}})[0] == 200
    eventually("a second worker", lambda: len(release.node.ready("worker-shop")) == 2)
    release.values["image"]["tag"] = "2"
    release.values["workers"]["shop"]["handlers"]["stubborn"] = {"command": 'echo new > "$TICKLINE_RUN_RESULT_FILE"'}
    release.deploy()
    assert [release.database.result_of(f"stubborn-{number}").strip() for number in range(6)] == ["new"] * 6
    assert "up to date" in release.node.of("migrate")[-1].containers[0].log()

    def images() -> list[str]:
        return sorted(pod.declared["image"] for component in COMPONENTS for pod in release.node.ready(component))

    eventually("only new pods", lambda: images() == ["example.test/shop:1", *["example.test/tickline:2"] * 8])
    assert release.database.sql("SELECT 1 FROM tickline_attempt_history WHERE outcome = 'worker_lost'") == []


def test_every_pod_that_left_ended_cleanly_within_its_grace_period(release: Release) -> None:
    release.cluster.helm("uninstall", "tickline", f"--namespace={NAMESPACE}")
    pods = [pod for component in COMPONENTS for pod in release.node.of(component)]
    eventually("the end of each pod", lambda: all(pod.exit_code is not None for pod in pods))
    assert {pod.name: pod.exit_code for pod in pods if pod.exit_code} == {}
