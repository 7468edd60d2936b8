"""Stands in for a container engine.

A container here has its own user, processes, host name and mounts, no capabilities, and only the variables that it is
given. Its /usr is this machine's. It has no network of its own: 0.0.0.0 in its settings becomes its loopback address.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from support import PATIENCE, ROOT, new_address


@dataclass(frozen=True)
class Image:
    user: int
    entrypoint: Sequence[str]
    command: Sequence[str] = ()
    workdir: str = "/"
    # From each path in the image to what is there.
    files: Mapping[str, Path] = field(default_factory=dict)


def tickline_image() -> Image:
    """What the Dockerfile's last stage says, around the program under test."""
    stage = (ROOT / "Dockerfile").read_text().rsplit("\nFROM ", 1)[1]
    said = dict(re.findall(r"^([A-Z]+) (.*)$", stage, re.MULTILINE))
    return Image(
        user=int(said["USER"]),
        entrypoint=json.loads(said["ENTRYPOINT"]),
        command=json.loads(said["CMD"]),
        workdir=said["WORKDIR"],
        files={said["COPY"].split()[-1]: Path(os.environ["TICKLINE_BIN"])},
    )


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    read_only: bool = True


@dataclass(frozen=True)
class Spec:
    name: str
    image: Image
    command: Sequence[str]
    env: Mapping[str, str]
    user: int
    group: int
    mounts: Sequence[Mount] = ()
    read_only: bool = True
    address: str = field(default_factory=new_address)


class Container:
    """It is killed when the thread that made it ends."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOSTNAME": spec.name, **spec.env}
        command = [word.replace("0.0.0.0", spec.address) for word in spec.command]
        reading, writing = os.pipe()
        self._process = subprocess.Popen(
            ["bwrap", "--info-fd", str(writing), *_isolation(spec), *command],
            executable=shutil.which("bwrap"),
            env={name: value.replace("0.0.0.0", spec.address) for name, value in env.items()},
            pass_fds=[writing],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )
        os.close(writing)
        with open(reading) as info:
            said = info.read()
        assert said, self.log()
        self._first_process = os.pidfd_open(json.loads(said)["child-pid"])

    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def exit_code(self) -> int | None:
        return self._process.poll()

    def output(self) -> str:
        """Waits for it to succeed."""
        assert self._process.wait(PATIENCE) == 0, self.log()
        return self.log()

    def stop(self, grace_seconds: float) -> int:
        """Sends SIGTERM, and SIGKILL when the grace period is over. Gives the exit code, which is then 137."""
        self._signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        self._signal(signal.SIGKILL)
        return self._process.wait()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._first_process, number)


def _isolation(spec: Spec) -> list[str]:
    words = ["--die-with-parent", "--unshare-pid", "--as-pid-1", "--unshare-uts", "--hostname", spec.name[:63]]
    words += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/usr", "/usr", "--tmpfs", "/usr/local"]
    mounts = [Mount(Path(path), path) for path in ["/bin", "/lib", "/lib64", "/etc/ssl/certs"] if Path(path).exists()]
    mounts += [Mount(source, target) for target, source in spec.image.files.items()]
    for mount in [*mounts, *spec.mounts]:
        # Left to itself, bwrap makes the folders above a mount for root alone.
        for folder in reversed(Path(mount.target).parents[:-1]):
            words += ["--perms", "0755", "--dir", str(folder)]
        words += ["--ro-bind" if mount.read_only else "--bind", str(mount.source), mount.target]
    # Anyone may write to these, so only a read-only root keeps a program from it.
    for path in ["/tmp", spec.image.workdir]:
        words += ["--perms", "0777", "--dir", path]
    words += ["--chdir", spec.image.workdir, *(["--remount-ro", "/"] if spec.read_only else [])]
    words += ["setpriv", f"--reuid={spec.user}", f"--regid={spec.group}", "--clear-groups", "--pdeathsig=KILL"]
    return [*words, "--no-new-privs", "--inh-caps=-all", "--bounding-set=-all"]
