"""Writing reports."""

import logging
import time
from math import inf
from threading import Event

from confluent_kafka import KafkaError, KafkaException, Producer

from .._errors import WorkerError
from .settings import Settings

_log = logging.getLogger("tickline")

_DEFAULTS = {
    "linger.ms": 0,
    "message.timeout.ms": 4000,
    "request.timeout.ms": 4000,
    "socket.timeout.ms": 5000,
    "enable.sparse.connections": False,
}
_FIXED = {"enable.idempotence": True, "acks": "all", "partitioner": "murmur2_random"}


class Reporter:
    def __init__(self, settings: Settings, worker: str, closed: Event) -> None:
        self._settings, self._key, self._closed = settings, worker.encode(), closed
        self._producer = settings.client(Producer, _DEFAULTS, _FIXED)

    def send(self, record: bytes) -> bool:
        """Sends the record until Kafka has it. False if the worker has ended first."""
        warned_at = -inf
        while (error := self._try(record)) is not None:
            why = self._settings.explain(error)
            if error.code() in (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE):
                raise WorkerError(f"cannot report: {why}; the topic's max.message.bytes must be 1 MiB or more")
            if self._closed.wait(0.1):
                return False
            if time.monotonic() > warned_at + 30:
                warned_at = time.monotonic()
                _log.warning("cannot report: %s; handlers go on, and their results are kept for Kafka", why)
            # What an old producer knows of a topic that was made again would fail it for ever.
            self._producer = self._settings.client(Producer, _DEFAULTS, _FIXED)
        if warned_at > -inf:
            _log.info("reports reach Kafka again")
        return True

    def _try(self, record: bytes) -> KafkaError | None:
        answers: list[KafkaError | None] = []
        try:
            self._producer.produce(
                self._settings.events, record, self._key, on_delivery=lambda error, _: answers.append(error)
            )
            while not answers and not self._closed.is_set():
                self._producer.flush(0.1)
        except KafkaException as error:
            answers.append(error.args[0])
        return answers[0] if answers else KafkaError(KafkaError._DESTROY)
