"""What the chart makes of its values, and which it refuses. These need only Helm."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from support import CHART, ROOT, Json, Refused, run

LEAST = {
    "image": {"repository": "example.test/tickline"},
    "database": {"url": "mysql://service@db/tickline", "passwordSecret": {"name": "service"}},
    "migration": {"url": "mysql://migrate@db/tickline", "passwordSecret": {"name": "migrate"}},
    "kafka": {"brokers": "kafka:9092"},
}
COMMAND = {"handlers": {"a": {"command": "true"}}}
PASSWORD = {"sasl.password": {"name": "kafka", "key": "password"}}
SCRAPED = {"serviceMonitor": {"enabled": True}, "prometheusUrl": "http://prometheus:9090"}
OIDC = {"issuer": "https://login.test", "client_id": "t", "grants": [{"group": "g", "role": "admin"}]}


def merged(base: Json, changes: Json) -> Json:
    if isinstance(base, dict) and isinstance(changes, dict):
        return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
    return changes


def render(values: Json, *flags: str) -> dict[str, Json]:
    """The objects, by their kind and the end of their name, such as Deployment/scanner."""
    helm = os.environ.get("TICKLINE_TEST_HELM", "helm")
    command = [helm, "template", "tickline", str(CHART), "--kube-version=1.34.0", "--values", "-", *flags]
    text = run(*command, stdin=json.dumps(merged(LEAST, values)), env={"KUBECONFIG": os.devnull})
    objects = filter(None, yaml.safe_load_all(text))
    return {f"{each['kind']}/{each['metadata']['name'].removeprefix('tickline-')}": each for each in objects}


def pod_of(workload: Json) -> Json:
    return workload["spec"]["template"]["spec"]


def env_of(workload: Json) -> dict[str, Json]:
    return {each["name"]: each["value"] for each in pod_of(workload)["containers"][0]["env"]}


def worker(**values: Json) -> Json:
    return {"workers": {"shop": values}}


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"image": {"repository": ""}}, "image.repository is not set"),
        ({"image": {"repository": "example.test/tickline:1"}}, "image.repository"),
        ({"database": {"passwordSecret": {"name": ""}}}, "database.passwordSecret.name is not set"),
        ({"database": {"url": "mysql://u:hunter2@db/t"}}, "database.url must be .* with no password"),
        ({"migration": {"url": ""}}, "migration.url must be"),
        ({"kafka": {"brokers": ""}}, "kafka.brokers is not set"),
        ({"kafka": {"properties": {"sasl.password": "hunter2"}}}, "sasl.password is a secret"),
        ({"kafka": {"secretProperties": PASSWORD}, **worker(**COMMAND)}, "workers.shop.kafka.secretProperties is not"),
        ({"ca": {"kafka": {"configMap": "ca"}}}, "ca.kafka"),
        ({"scanner": {"replica": 3}}, "replica.* not allowed"),
        ({"scanner": {"horizon": 60}}, "scanner.horizon"),
        ({"fullnameOverride": "x" * 56}, "over 55 characters"),
        ({"admin": {"oidc": OIDC}}, "publicUrl is not set"),
        ({"admin": {"oidc": {**OIDC, "client_secret": "hunter2"}}}, "client_secret is a secret"),
        ({"admin": {"ingress": {"enabled": True}}}, "admin.ingress.host is not set"),
        ({"admin": {"tlsSecretName": "tls"}, "monitoring": SCRAPED}, "tlsConfig is not set"),
        ({"bridge": {"enabled": True}}, "bridge.accessTokenSecret.name is not set"),
        ({"workers": {"Shop": COMMAND}}, "Shop"),
        (worker(), "workers.shop has nothing to run"),
        (worker(handlers={"a": {"command": "true", "http": "http://shop"}}), "workers.shop.handlers.a"),
        (worker(**COMMAND, command=["java"]), "workers.shop.command is for a worker of your own"),
        (worker(**COMMAND, args=["--drain-timeout", "5m"]), "set workers.shop.drainSeconds"),
        (worker(image="shop", args=["--drain-timeout=300"]), r"pass --drain-timeout=\$\(TICKLINE_DRAIN_TIMEOUT\)"),
        (worker(**COMMAND, pod={"env": [{"name": "TICKLINE_DRAIN_TIMEOUT", "value": "5m"}]}), "the chart sets"),
        (worker(**COMMAND, pod={"env": [{"name": "TICKLINE_HTTP_SECRET", "value": "hunter2"}]}), "is a secret"),
        (worker(**COMMAND, pod={"terminationGracePeriodSeconds": 1}), "terminationGracePeriodSeconds.* not allowed"),
        (worker(**COMMAND, autoscaling={"minReplicas": 0}), "autoscaling.minReplicas"),
        (worker(**COMMAND, autoscaling={"enabled": True, "minReplicas": 11}), "raise maxReplicas"),
        (worker(**COMMAND, autoscaling={"enabled": True}), "set monitoring.serviceMonitor.enabled"),
        ({"monitoring": {**SCRAPED, "rules": {"enabled": True, "disabled": ["Typo"]}}}, "Typo, which is no alert"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_refused_by_name_and_no_secret_is_repeated(values: Json, says: str) -> None:
    with pytest.raises(Refused, match=says) as refusal:
        render(values)
    assert "hunter2" not in str(refusal.value)


def test_the_chart_has_the_programs_version() -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_manuals_values_render_together_and_pass_helms_linter() -> None:
    values: Json = {}
    for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL):
        values = merged(values, yaml.safe_load(block))
    kinds = {name.split("/")[0] for name in render(values)}
    assert {"Ingress", "ScaledObject", "ServiceMonitor", "PrometheusRule"} <= kinds
    run("helm", "lint", "--strict", CHART, "--kube-version=1.34.0", "--values", "-", stdin=json.dumps(values))


@pytest.mark.parametrize(("drain", "grace", "own_grace"), [(0, 20, 45), (25, 45, 45), (3600, 3620, 3620)])
def test_a_grace_period_follows_the_drain_time(drain: int, grace: int, own_grace: int) -> None:
    bridge = {"enabled": True, "accessTokenSecret": {"name": "token"}, "drainSeconds": drain}
    workers = {"shop": COMMAND, "own": {"image": "shop", "args": ["--drain-timeout=$(TICKLINE_DRAIN_TIMEOUT)"]}}
    objects = render({"workerDefaults": {"drainSeconds": drain}, "workers": workers, "bridge": bridge})
    for name, seconds in [("worker-shop", grace), ("worker-own", own_grace), ("bridge", grace + 5)]:
        assert env_of(objects[f"Deployment/{name}"])["TICKLINE_DRAIN_TIMEOUT"] == f"{drain}s"
        assert pod_of(objects[f"Deployment/{name}"])["terminationGracePeriodSeconds"] == seconds


def test_each_secret_reaches_only_the_pods_that_need_it() -> None:
    def kafka(name: str) -> Json:
        return {"secretProperties": {"sasl.password": {"name": name, "key": "password"}}}

    objects = render(
        {
            "publicUrl": "https://tickline.test",
            "kafka": kafka("kafka"),
            "tracker": {"alertsSecret": {"name": "alerts"}},
            "admin": {"oidc": OIDC, "oidcClientSecret": {"name": "oidc"}, "tlsSecretName": "tls"},
            "bridge": {"enabled": True, "accessTokenSecret": {"name": "token"}, "kafka": kafka("bridge")},
            "workers": {
                "shop": {**COMMAND, "kafka": kafka("shop"), "httpSecret": {"name": "signing"}},
                "own": {"image": "shop", "kafka": kafka("own")},
            },
        }
    )
    found = {
        name: {
            source["secret"]["name"]
            for source in pod_of(each)["volumes"][1]["projected"]["sources"]
            if "secret" in source
        }
        for name, each in objects.items()
        if name.startswith(("Deployment/", "Job/"))
    }
    assert found == {
        "Job/migrate": {"migrate"},
        "Deployment/scanner": {"service", "kafka"},
        "Deployment/dispatcher": {"service", "kafka"},
        "Deployment/tracker": {"service", "kafka", "alerts"},
        "Deployment/admin": {"service", "oidc", "tls"},
        "Deployment/bridge": {"token", "bridge"},
        "Deployment/worker-shop": {"shop", "signing"},
        "Deployment/worker-own": {"own"},
    }
    assert not [name for name in objects if name.startswith("Secret/")]


@pytest.mark.parametrize(
    ("given", "options"),
    [
        ("", "?ssl-mode=verify_identity"),
        ("?ssl-mode=verify_ca", "?ssl-mode=verify_ca"),
        ("?a=b", "?a=b&ssl-mode=verify_identity"),
    ],
)
def test_a_bundle_for_mysql_is_used_and_not_only_mounted(given: str, options: str) -> None:
    account = {"url": f"mysql://u@db:3306/t{given}"}
    objects = render({"database": account, "migration": account, "ca": {"database": {"secret": "ca", "key": "ca.crt"}}})
    for name in ["Job/migrate", "Deployment/admin"]:
        url = env_of(objects[name])["TICKLINE_DATABASE_URL"]
        assert url == f"mysql://u@db:3306/t{options}&ssl-ca=/etc/tickline/database-ca.pem"


def test_text_stays_text_and_a_whole_number_stays_whole() -> None:
    handlers = {'a "b".c': {"command": "echo \"$$ $(HOME)\" <&2 '{{ 1 }}' \\\n\t# 账单", "rate": 10_000_000}}
    properties = {"client.id": "$(HOSTNAME)", "message.max.bytes": 10_000_000, "enable.idempotence": True}
    objects = render({"kafka": {"properties": properties}, "workers": {"007": {"handlers": handlers}}})
    read = tomllib.loads(objects["ConfigMap/worker-007"]["data"]["handlers.toml"], parse_float=str)
    assert read == {"handlers": handlers}
    env = env_of(objects["Deployment/worker-007"])
    names = ["LINE", "KAFKA_CLIENT_ID", "KAFKA_MESSAGE_MAX_BYTES", "KAFKA_ENABLE_IDEMPOTENCE"]
    assert [env[f"TICKLINE_{name}"] for name in names] == ["007", "$$(HOSTNAME)", "10000000", "true"]


def test_a_components_pod_settings_add_to_the_shared_ones_and_reach_no_other() -> None:
    shared = {"env": [{"name": "A", "value": "1"}], "nodeSelector": {"pool": "apps"}}
    own = {"env": [{"name": "B", "value": "2"}], "nodeSelector": {"disk": "ssd"}, "maxUnavailable": "50%"}
    openshift = {"securityContext": dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"])}
    objects = render({"pod": shared | openshift, "scanner": {"pod": own, "replicas": 0}})
    scanner, tracker = objects["Deployment/scanner"], objects["Deployment/tracker"]
    assert ({"A", "B"} & env_of(scanner).keys(), {"A", "B"} & env_of(tracker).keys()) == ({"A", "B"}, {"A"})
    assert pod_of(scanner)["nodeSelector"] == {"pool": "apps", "disk": "ssd"}
    assert pod_of(tracker)["nodeSelector"] == {"pool": "apps"}
    assert pod_of(tracker)["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}
    assert (scanner["spec"]["replicas"], tracker["spec"]["replicas"]) == (0, 2)
    assert objects["PodDisruptionBudget/scanner"]["spec"]["maxUnavailable"] == "50%"


def test_the_rules_are_the_shared_files_with_every_metric_narrowed_to_the_release(tmp_path: Path) -> None:
    monitoring = {"selector": 'cluster="eu"', "rules": {"enabled": True, "disabled": ["TicklineRunsFailed"]}}
    spec = render({"monitoring": monitoring})["PrometheusRule/rules"]["spec"]
    [shared] = yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())["groups"]
    expected = [rule for rule in shared["rules"] if rule["alert"] != "TicklineRunsFailed"]
    for rule, original in zip(spec["groups"][0]["rules"], expected, strict=True):
        assert not re.search(r'\b(tickline_\w+|up)\b(?!\{cluster="eu")', rule["expr"])
        expression = rule["expr"].replace('{cluster="eu"}', "").replace('cluster="eu",', "")
        labels = {**original["labels"], "namespace": "default", "release": "tickline"}
        assert {**rule, "expr": expression} == {**original, "labels": labels}
    (tmp_path / "rules.yml").write_text(json.dumps(spec))
    assert f"{len(expected)} rules found" in run("promtool", "check", "rules", tmp_path / "rules.yml")
