"""Watching a line's topics. librdkafka notices a new topic late, and takes one that was made again for the old one."""

import logging
import time
from collections import Counter
from math import inf
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from .._errors import WorkerError
from .settings import Settings

_log = logging.getLogger("tickline")

_MISSES_TO_BE_GONE = 3
"""A broker may not yet know of a new topic, so one answer does not prove that it is gone."""
SILENCES_TO_BE_STRANDED = 3
"""The last broker to stop answers that there are none. librdkafka then forgets them all, and the addresses that it was
given too, so a client whose questions keep failing must be replaced."""


class Topic(NamedTuple):
    id: str
    partitions: int


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._names = [settings.runs, settings.events, settings.control]
        self._errors: list[KafkaError] = []
        self._admin = self._connect()
        self._silences = 0
        self._misses = Counter[str]()
        self._said_at = -inf
        self.known: dict[str, Topic] = {}
        """Those that exist. Any thread may read it."""

    @property
    def are_complete(self) -> bool:
        return len(self.known) == len(self._names)

    @property
    def is_answered(self) -> bool:
        """Whether Kafka answered the last look."""
        return self._silences == 0

    def check_connection(self) -> None:
        """Short tries hear of a refused login at once, and longer ones give a slow link its chance."""
        for timeout in (0.3, 0.7, 1.5, 2.5):
            try:
                self._admin.list_topics(self._settings.runs, timeout=timeout)
            except KafkaException as error:
                cause: object = error
            else:
                return
            self._admin.poll(0)
            causes = [error for error in self._errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
            cause = causes[-1] if causes else cause
            if causes and causes[-1].code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                break
        raise WorkerError(
            f"cannot get an answer from Kafka at {self._settings.brokers}: {self._settings.explain(cause)}; "
            "check the address and the TICKLINE_KAFKA_* settings"
        )

    def look(self) -> None:
        answers = self._admin.describe_topics(TopicCollection(self._names), request_timeout=2)
        is_answered = False
        for name, answer in answers.items():
            try:
                found = answer.result()
            except KafkaException as error:
                is_answered |= error.args[0].code() > 0  # librdkafka's own codes are negative.
                self._note_trouble(name, error)
            else:
                is_answered = True
                self.known[name] = Topic(str(found.topic_id), len(found.partitions))
                self._misses[name] = 0
        self._admin.poll(0)
        self._errors.clear()
        self._silences = 0 if is_answered else self._silences + 1
        if not is_answered and self._silences % SILENCES_TO_BE_STRANDED == 0:
            self._admin = self._connect()

    def _connect(self) -> AdminClient:
        return self._settings.client(AdminClient, {}, {"error_cb": self._errors.append})

    def _note_trouble(self, name: str, error: KafkaException) -> None:
        is_missing = error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
        self._misses[name] += is_missing
        if self._misses[name] >= _MISSES_TO_BE_GONE:
            self.known.pop(name, None)
        if name not in self.known and time.monotonic() > self._said_at + 60:
            self._said_at = time.monotonic()
            if is_missing:
                _log.info("waiting for the line's topics, which come with its first job: %s", name)
            else:
                _log.warning("waiting for the topic %s: %s", name, self._settings.explain(error))
