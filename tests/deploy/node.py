"""Stands in for the scheduler and a kubelet: runs each pod of a namespace, and tells the API server how it fares."""

import base64
import dataclasses
import re
import ssl
import tempfile
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from container import Container, Image, Mount, Spec
from control_plane import Cluster
from support import Json, http

# As for the kubelet, a probe does not check the pod's certificate.
PROBING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
PROBING.check_hostname, PROBING.verify_mode = False, ssl.CERT_NONE


class Node(threading.Thread):
    def __init__(self, cluster: Cluster, namespace: str, images: Mapping[str, Image], folder: Path) -> None:
        super().__init__()
        self.cluster, self.images, self.folder = cluster, images, folder
        self.path = f"/api/v1/namespaces/{namespace}"
        self.closing = threading.Event()
        # Hold it to keep new pods from starting.
        self.starting = threading.Lock()
        # Every pod that there has been, the oldest first.
        self.pods: dict[str, Pod] = {}

    def run(self) -> None:
        while not self.closing.wait(0.2):
            for manifest in self.cluster.get(f"{self.path}/pods")["items"]:
                name = manifest["metadata"]["name"]
                if name not in self.pods:
                    self.pods = {**self.pods, name: Pod(self, manifest)}
                    self.pods[name].start()
                if "deletionTimestamp" in manifest["metadata"]:
                    self.pods[name].deleted.set()

    def close(self) -> None:
        self.closing.set()
        self.join()
        for pod in self.pods.values():
            pod.join()

    def of(self, component: str) -> list["Pod"]:
        return [pod for pod in self.pods.values() if pod.component == component]

    def ready(self, component: str) -> list["Pod"]:
        return [pod for pod in self.of(component) if pod.is_ready and not pod.deleted.is_set()]


class Pod(threading.Thread):
    def __init__(self, node: Node, manifest: Json) -> None:
        super().__init__(name=manifest["metadata"]["name"])
        self.component: str = manifest["metadata"]["labels"]["app.kubernetes.io/component"]
        self.manifest = manifest
        self.deleted = threading.Event()
        self.is_ready = False
        self.exit_code: int | None = None
        self.containers: list[Container] = []
        self._node, self._path = node, f"{node.path}/pods/{self.name}"
        [self.declared] = manifest["spec"]["containers"]
        self.spec = self._spec()

    def exec(self, *command: str) -> str:
        """Runs a command with the pod's user, variables and mounts."""
        return Container(dataclasses.replace(self.spec, command=command)).output()

    def port(self, name: str) -> int | None:
        return {port["name"]: port["containerPort"] for port in self.declared.get("ports", [])}.get(name)

    def run(self) -> None:
        cluster, spec = self._node.cluster, self.manifest["spec"]
        cluster.call("POST", f"{self._path}/binding", {"metadata": {"name": self.name}, "target": {"name": "node"}})
        container = self._start()
        while not self.deleted.is_set():
            if self._node.closing.wait(0.2):
                container.stop(0)
                return
            if container.exit_code() is None:
                self._probe_until_ready()
            elif spec["restartPolicy"] == "Never":
                break
            elif not self.deleted.wait(2):
                container = self._start()
        linger = self.declared.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0)
        time.sleep(linger)
        self.exit_code = container.stop(spec["terminationGracePeriodSeconds"] - linger)
        self._report("Failed" if self.exit_code else "Succeeded", is_ready=False)
        if self.deleted.is_set():
            cluster.call("DELETE", f"{self._path}?gracePeriodSeconds=0")

    def _start(self) -> Container:
        with self._node.starting:
            self.containers.append(Container(self.spec))
        self._report("Running", is_ready=False)
        return self.containers[-1]

    def _probe_until_ready(self) -> None:
        probes = [self.declared.get(f"{kind}Probe") for kind in ["startup", "liveness", "readiness"]]
        if not self.is_ready and all(self._passes(probe) for probe in probes if probe):
            self._report("Running", is_ready=True)

    def _passes(self, probe: Json) -> bool:
        get = probe["httpGet"]
        url = f"{get['scheme'].lower()}://{self.spec.address}:{self.port(get['port'])}{get['path']}"
        try:
            return http(url, tls=PROBING, timeout=probe["timeoutSeconds"])[0] == 200
        except OSError:
            return False

    def _report(self, phase: str, is_ready: bool) -> None:
        self.is_ready = is_ready
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        conditions = [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": now}]
        addresses = {"podIP": self.spec.address, "podIPs": [{"ip": self.spec.address}]}
        report = {"status": {"phase": phase, "conditions": conditions, **addresses}}
        status, answer = self._node.cluster.call("PATCH", f"{self._path}/status", report)
        assert status in (200, 404), answer

    def _spec(self) -> Spec:
        declared, pod = self.declared, self.manifest["spec"]
        image = self._node.images[declared["image"]]
        env: dict[str, str] = {}
        for variable in declared["env"]:
            env[variable["name"]] = _expand(variable["value"], env)
        args = declared.get("args", [] if "command" in declared else image.command)
        command = [_expand(word, env) for word in [*declared.get("command", image.entrypoint), *args]]
        volumes = {volume["name"]: self._volume(volume) for volume in pod["volumes"]}
        mounts = [
            Mount(volumes[mount["name"]], mount["mountPath"], mount.get("readOnly", False))
            for mount in declared["volumeMounts"]
        ]
        user, group = pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsGroup"]
        read_only = declared["securityContext"]["readOnlyRootFilesystem"]
        return Spec(self.name, image, command, env, user, group, mounts, read_only)

    def _volume(self, volume: Json) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._node.folder))
        folder.chmod(0o777)
        for source in [] if "emptyDir" in volume else volume["projected"]["sources"]:
            [(kind, reference)] = source.items()
            for item in reference["items"]:
                (folder / item["path"]).write_text(self._read(kind, reference["name"], item["key"]))
                (folder / item["path"]).chmod(volume["projected"]["defaultMode"])
        return folder

    def _read(self, kind: str, name: str, key: str) -> str:
        text: str = self._node.cluster.get(f"{self._node.path}/{kind.lower()}s/{name}")["data"][key]
        return base64.b64decode(text).decode() if kind == "secret" else text


def _expand(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes's rule: $$ is a dollar, and $(NAME) is that variable if it is set."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)
