"""How to reach Kafka, and what a line's topics are called."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import KafkaException

from .._errors import WorkerError

_log = logging.getLogger("tickline.kafka")

_Client = TypeVar("_Client")

_COMMON = {
    "client.id": "tickline",
    "log_level": 4,
    "socket.nagle.disable": True,
    "socket.keepalive.enable": True,
    "socket.connection.setup.timeout.ms": 10_000,
    "reconnect.backoff.ms": 50,
    "reconnect.backoff.max.ms": 500,
    "retry.backoff.ms": 25,
    "retry.backoff.max.ms": 400,
    "topic.metadata.refresh.interval.ms": 10_000,
    "enable.metrics.push": False,
}
_ALIASES = {
    "delivery.timeout.ms": "message.timeout.ms",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
    "metadata.broker.list": "bootstrap.servers",
    "queue.buffering.max.ms": "linger.ms",
    "request.required.acks": "acks",
}
"""librdkafka's second names for properties that are set here."""
_SECRET = re.compile(r"password|secret|passphrase|key\.pem|jaas|bearer\.config|private")


def properties_from(environment: Mapping[str, str]) -> dict[str, str]:
    """Each `TICKLINE_KAFKA_FOO_BAR` as the property `foo.bar`."""
    # Kubernetes sets …_PORT* and …_SERVICE_* in every pod, if a service is named tickline-kafka.
    pattern = re.compile(r"TICKLINE_KAFKA_(?!(?:BROKERS|PORT|SERVICE)(?:_|$))(.+)")
    found = ((pattern.fullmatch(name), value) for name, value in environment.items() if value)
    return {match[1].lower().replace("_", "."): value for match, value in found if match}


class Settings:
    def __init__(self, line: str, brokers: str, prefix: str, properties: Mapping[str, object]) -> None:
        if not brokers.strip():
            raise WorkerError("Kafka's address is not set; set TICKLINE_KAFKA_BROKERS to one such as localhost:9092")
        if "@" in brokers:
            raise WorkerError(
                "Kafka's address must be host:port, or several separated by commas; a user and a password go in "
                "TICKLINE_KAFKA_SASL_USERNAME and TICKLINE_KAFKA_SASL_PASSWORD"
            )
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,160}", prefix):
            raise WorkerError(f"the topic prefix {prefix!r} must be 1 to 160 letters, digits, dots, - or _")
        self.brokers = brokers
        self.properties = {_ALIASES.get(name, name): value for name, value in properties.items()}
        stem = f"{prefix}.line.{line}"
        self.runs, self.events, self.control = f"{stem}.runs", f"{stem}.events", f"{stem}.control"
        self.group = f"{stem}.workers"

    def client(
        self, kind: Callable[[dict[str, Any]], _Client], defaults: Mapping[str, object], fixed: Mapping[str, object]
    ) -> _Client:
        """`defaults` yield to the user's properties. `fixed`, on which promises rest, do not."""
        config: dict[str, Any] = {**_COMMON, "logger": self, **defaults, **self.properties, **fixed}
        config |= {"bootstrap.servers": self.brokers, "allow.auto.create.topics": False}
        if "debug" in config:
            config["log_level"] = 7
        try:
            if "fetch.max.bytes" in config:  # librdkafka refuses a fetch that is smaller than a record.
                sizes = config["fetch.max.bytes"], config.get("message.max.bytes", 0)
                config["fetch.max.bytes"] = max(map(int, sizes))
            return kind(config)
        except (KafkaException, TypeError, ValueError) as error:
            raise WorkerError(
                f"the Kafka properties are refused: {self.explain(error)}; "
                "check the TICKLINE_KAFKA_* settings against librdkafka's list of properties"
            ) from None

    def log(self, level: int, template: str, facility: str, *details: object) -> None:
        """Takes librdkafka's log lines."""
        # One set of properties serves producers and consumers, and each complains of those meant for the other.
        _log.log(
            logging.DEBUG if facility == "CONFWARN" else level, "%s", self.explain(template % (facility, *details))
        )

    def explain(self, error: object) -> str:
        """An error's own words, without any secret."""
        cause = error.args[0] if isinstance(error, KafkaException) else error
        text = str(cause.str() if hasattr(cause, "str") else cause)
        for name, value in self.properties.items():
            if value and _SECRET.search(name):
                text = text.replace(str(value), "***")
        return text
