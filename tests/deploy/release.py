"""One release of the chart with every part turned on, and the Secrets and images that a user would bring to it."""

import base64
import os
import secrets
import ssl
import sys
from pathlib import Path

import trustme

from container import Image, tickline_image
from control_plane import Cluster
from node import Node
from servers import Database
from support import CHART, PATIENCE, ROOT, Json, new_address

NAMESPACE = "jobs"
ADMIN_HOST = "tickline.example.test"

OWN_WORKER = """
import os
from tickline import Worker
worker = Worker.from_env(os.environ["TICKLINE_LINE"])
assert worker.drain_timeout == 1, "the chart's drainSeconds has not reached the SDK"
worker.handler("whoami")(lambda ctx, payload: [os.getuid(), open(os.environ["TICKLINE_KAFKA_CLIENT_ID_FILE"]).read()])
worker.run()
"""
ROUTE = """
[[alerts]]
name = "on-call"
kind = "webhook"
url = "https://{address}:8443/alerts"
secret = "{secret}"
"""
WHOAMI = """for folder in . /tmp /etc/tickline; do touch "$folder/x" && writable="$writable $folder"; done
echo "$(id -u) $(grep CapEff /proc/self/status | cut -f2)$writable" > "$TICKLINE_RUN_RESULT_FILE"
"""
# The worst case for a drain: it outlasts the drain time, and ignores SIGTERM.
STUBBORN = 'trap "" TERM; sleep 600'


class Release:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.database = cluster, Database()
        self.authority = trustme.CA()
        self.access_token = secrets.token_hex()
        self._passwords = {name: f"@:/?% {secrets.token_hex()}" for name in ["service", "migrate"]}
        self.web_address = new_address()
        python = Image(
            user=0,
            entrypoint=[sys.executable],
            files={path: Path(path) for path in [sys.prefix, sys.base_prefix, f"{ROOT}/sdks/python/src"]},
        )
        images = {f"example.test/tickline:{tag}": tickline_image() for tag in ["1", "2"]}
        self.node = Node(cluster, NAMESPACE, {**images, "example.test/shop:1": python}, folder)
        self.values = self._values()

    def prepare(self) -> None:
        policy = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ["enforce", "warn"]}
        self.cluster.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": policy}})
        [(mysql_authority,)] = self.database.sql("SELECT CONCAT(@@datadir, 'ca.pem')")
        web = self.authority.cert_pem.bytes().decode()
        bundles = {"mysql.pem": web + Path(mysql_authority).read_text(), "web.pem": web}
        self.cluster.create(f"{self.node.path}/configmaps", {"metadata": {"name": "authorities"}, "data": bundles})
        certificate = self.authority.issue_cert(ADMIN_HOST)
        signing = "whsec_" + base64.b64encode(secrets.token_bytes()).decode()
        route = ROUTE.format(address=self.web_address, secret=signing)
        for name, data in {
            "service": {"password": self._passwords["service"] + "\n"},
            "migrate": {"password": self._passwords["migrate"]},
            "kafka": {"client": "from-a-secret"},
            "alerts": {"alerts.toml": route},
            "signing": {"http-secret": signing},
            "xxl-job": {"access-token": self.access_token},
            "oidc": {"client-secret": secrets.token_hex()},
            "admin-tls": {
                "tls.crt": certificate.cert_chain_pems[0].bytes().decode(),
                "tls.key": certificate.private_key_pem.bytes().decode(),
            },
        }.items():
            self.cluster.create(f"{self.node.path}/secrets", {"metadata": {"name": name}, "stringData": data})

    def deploy(self, *flags: str) -> str:
        """Installs or upgrades, and waits for the hook and for the pods to be ready."""
        flags = ("--install", f"--namespace={NAMESPACE}", "--wait", f"--timeout={PATIENCE}s", *flags)
        return self.cluster.helm("upgrade", "tickline", CHART, *flags, values=self.values)

    def get(self, group: str, path: str) -> Json:
        return self.cluster.get(f"/apis/{group}/namespaces/{NAMESPACE}/{path}")

    def web_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert(self.web_address).configure_cert(context)
        return context

    def _account(self, name: str, rights: str) -> Json:
        # The certificate that MySQL makes for itself names no host.
        url = self.database.account(name, rights, self._passwords[name]) + "?ssl-mode=verify_ca"
        return {"url": url, "passwordSecret": {"name": name}}

    def _values(self) -> Json:
        # The shared Kafka asks for no password, so another property takes the way of one.
        kafka_user = {"secretProperties": {"client.id": {"name": "kafka", "key": "client"}}}
        one = {"replicas": 1}
        return {
            "image": {"repository": "example.test/tickline", "tag": "1"},
            "database": self._account("service", "SELECT, INSERT, UPDATE, DELETE"),
            "migration": self._account("migrate", "ALL"),
            "kafka": {
                "brokers": os.environ["TICKLINE_TEST_KAFKA_BROKERS"],
                "topicPrefix": self.database.name,
                **kafka_user,
            },
            "ca": {
                "database": {"configMap": "authorities", "key": "mysql.pem"},
                "https": {"configMap": "authorities", "key": "web.pem"},
            },
            "scanner": one,
            "tracker": {**one, "alertsSecret": {"name": "alerts"}},
            "admin": {
                **one,
                "tlsSecretName": "admin-tls",
                "ingress": {"enabled": True, "host": ADMIN_HOST, "tlsSecretName": "admin-tls"},
                "oidcClientSecret": {"name": "oidc"},
                "oidc": {
                    "issuer": f"https://{self.web_address}:8443",
                    "client_id": "tickline",
                    "grants": [{"group": "support", "role": "viewer", "payloads": False}],
                },
            },
            "bridge": {
                **one,
                "enabled": True,
                "accessTokenSecret": {"name": "xxl-job"},
                "apps": ["Legacy_App=legacy"],
                "allowNetworks": ["127.0.0.0/8"],
                "kafka": kafka_user,
            },
            "workerDefaults": {**one, "drainSeconds": 1, "kafka": kafka_user},
            "workers": {
                "shop": {
                    "concurrency": 2,
                    "autoscaling": {"enabled": True, "minReplicas": 1},
                    "httpSecret": {"name": "signing"},
                    "handlers": {
                        "whoami": {"command": WHOAMI, "concurrency": 1},
                        "call": {"http": f"https://{self.web_address}:8443/jobs"},
                        "stubborn": {"command": STUBBORN},
                    },
                },
                "own": {"line": "orders", "image": "example.test/shop:1", "args": ["-c", OWN_WORKER]},
            },
            "monitoring": {
                "serviceMonitor": {"enabled": True, "interval": "1s", "tlsConfig": {"serverName": ADMIN_HOST}},
                "rules": {"enabled": True},
                "prometheusUrl": "http://prometheus.monitoring:9090",
            },
        }
