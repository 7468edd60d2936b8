"""A real etcd, kube-apiserver and kube-controller-manager, on loopback."""

import json
import os
import secrets
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme
import yaml

from support import Json, eventually, free_port, http, run

CONTROLLERS = "deployment,replicaset,job,disruption,serviceaccount,garbagecollector"
CUSTOM_KINDS = [
    ("monitoring.coreos.com", "v1", "ServiceMonitor"),
    ("monitoring.coreos.com", "v1", "PrometheusRule"),
    ("keda.sh", "v1alpha1", "ScaledObject"),
]


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.url = f"https://127.0.0.1:{free_port()}"
        self.kubeconfig = folder / "kubeconfig"
        self._folder = folder
        self._token = secrets.token_hex()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def call(self, method: str, path: str, body: Json = None) -> tuple[int, Json]:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        status, text = http(self.url + path, body, method=method, headers=headers, tls=self._tls)
        return status, json.loads(text) if text.startswith("{") else text

    def get(self, path: str) -> Json:
        status, answer = self.call("GET", path)
        assert status == 200, answer
        return answer

    def create(self, path: str, body: Json) -> None:
        status, answer = self.call("POST", f"{path}?fieldValidation=Strict", body)
        assert status == 201, answer

    def helm(self, *args: str | Path, values: Json = None) -> str:
        homes = {f"HELM_{kind}_HOME": str(self._folder / "helm") for kind in ["CACHE", "CONFIG", "DATA"]}
        given = [] if values is None else ["--values", "-"]
        env = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self._folder / "cache"), **homes}
        return run(os.environ.get("TICKLINE_TEST_HELM", "helm"), *args, *given, stdin=json.dumps(values), env=env)

    def _commands(self) -> list[list[str]]:
        """Writes the servers' files, and gives their commands in the order in which they start."""
        folder, authority = self._folder, trustme.CA()
        authority.configure_trust(self._tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
        certificate.private_key_pem.write_to_path(folder / "key.pem")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "own", "cluster": {"server": self.url, "certificate-authority": "ca.pem"}}],
            "users": [{"name": "own", "user": {"token": self._token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "current-context": "own",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(kubeconfig))
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        lines = [
            f"""etcd --data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients}
                --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}""",
            f"""kube-apiserver --etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
                --secure-port={self.url.rsplit(":", 1)[1]} --tls-cert-file=cert.pem --tls-private-key-file=key.pem
                --token-auth-file=tokens.csv --authorization-mode=RBAC --endpoint-reconciler-type=none
                --service-account-issuer={self.url} --service-account-key-file=key.pem
                --service-account-signing-key-file=key.pem --service-cluster-ip-range=127.1.0.0/24""",
            f"""kube-controller-manager --kubeconfig=kubeconfig --controllers={CONTROLLERS}
                --leader-elect=false --secure-port=0""",
        ]
        return [line.split() for line in lines]


@contextmanager
def control_plane(folder: Path) -> Iterator[Cluster]:
    cluster = Cluster(folder)
    etcd, api_server, controllers = cluster._commands()
    with ExitStack() as stack:

        def start(command: list[str]) -> None:
            log = stack.enter_context(open(folder / f"{command[0]}.log", "w"))
            process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *command], cwd=folder, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)

        start(etcd)
        start(api_server)
        eventually(f"a ready API server; see {folder}", lambda: cluster.call("GET", "/readyz")[0] == 200)
        start(controllers)
        for definition in _definitions():
            cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        yield cluster


def _definitions() -> list[Json]:
    """The operators' own, from the YAML files in the folder TICKLINE_TEST_CRDS, or else ones that take any field."""
    if folder := os.environ.get("TICKLINE_TEST_CRDS"):
        return [each for path in Path(folder).glob("*.yaml") for each in yaml.safe_load_all(path.read_text())]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.{group}"},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            },
        }
        for group, version, kind in CUSTOM_KINDS
    ]
