"""One process of the worker program."""

import signal
import subprocess
from pathlib import Path

from .history import History
from .installation import inherited_environment
from .relay import Relay


class Worker:
    def __init__(
        self, program: list[str], settings: dict[str, object], relay: Relay, history: History, log: Path
    ) -> None:
        self.relay, self.log, self._history = relay, log, history
        self.may_exit = False
        """It was told to leave, or was killed."""
        self.was_killed = False
        own = {name: str(value) for name, value in settings.items()} | {"TICKLINE_KAFKA_BROKERS": relay.brokers}
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                program, env=inherited_environment() | own, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def id(self) -> str | None:
        """Known once its first report has been read."""
        first = self.relay.first_stored
        return next((report.worker for report in self._history.reports if report.offset == first), None)

    @property
    def has_exited(self) -> bool:
        return self.process.poll() is not None

    def terminate(self) -> None:
        """Sends SIGTERM, but only once: a second may mean more."""
        if not self.may_exit:
            self.may_exit = True
            self.process.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        if not self.has_exited:
            self.may_exit = self.was_killed = True
            self.process.kill()
            self.process.wait()
