"""A line on which the test plays Tickline's side, so that it can send any record at any moment."""

import itertools
import json
import time
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaError, Message, Producer
from confluent_kafka.cimpl import NewTopic

from .history import MOVABLE, Delivery, Json, Report, rfc3339
from .installation import PATIENCE, Installation
from .line import Line
from .worker import Worker

TRACE = "0af7651916cd43dd8448eb211c80319c"
FIRE_AT = "2020-02-29T18:00:00Z"


def do(action: str, **members: Any) -> Json:
    """A step of the handler `act`."""
    return {"do": action, **members}


class PlayedLine(Line):
    def __init__(self, installation: Installation, program: list[str], folder: Path) -> None:
        # The services do not look under this prefix.
        super().__init__(installation, f"{installation.name}-played", program, folder)
        self.database_ahead: float | None = 0.0
        """Seconds by which the answers to `clock_wanted` are shifted. With nothing, there are no answers."""
        self._numbers = itertools.count(1)
        self._failures: list[KafkaError] = []
        self._producer = self._new_producer()
        self._watchers.append(self._answer_clock)

    def create(self, partitions: int = 1) -> None:
        """Makes the topics, unless they are there. Whatever needs them calls this."""
        if not self._read:
            topics = [NewTopic(self.runs, partitions), NewTopic(self.events, 1), NewTopic(self.control, 1)]
            for made in self.installation.admin.create_topics(topics, request_timeout=PATIENCE).values():
                made.result()
            self._observe(partitions)

    def delete(self, worker: Worker) -> None:
        """Deletes the topics under the line's one worker. Offsets begin anew, and so does the history."""
        self.catch_up()
        self._consumer.close()
        self._producer.close()
        self._consumer, self._producer, self._read = self._new_consumer(), self._new_producer(), {}
        admin, topics = self.installation.admin, [self.runs, self.events, self.control]
        for deleted in admin.delete_topics(topics, request_timeout=PATIENCE).values():
            deleted.result()
        self.until("the topics to go", lambda: not {*topics} & {*admin.list_topics(timeout=PATIENCE).topics})
        # By then, no answer about the old topics is on its way.
        asked = worker.relay.requests.total()
        self.until("ten more requests of the worker", lambda: worker.relay.requests.total() >= asked + 10)
        worker.relay.forget_offsets()
        self.history.forget()

    def start(self, **settings: int) -> Worker:
        self.create()
        return super().start(**settings)

    def event(self, handler: str, payload: Any = None, **data: Any) -> Json:
        """A new run. `data` adds to its fields, or replaces them."""
        name = f"job-{next(self._numbers)}"
        run = {"key": f"{self.name}/{name}@{FIRE_AT}", "line": self.name, "name": name, "handler": handler}
        run |= {"payload": payload, "fire_at": FIRE_AT, "attempt": 1, "delivery": 1} | data
        return {
            "specversion": "1.0",
            "type": "tickline.run",
            "source": f"/tickline/{self.name}",
            "subject": run["name"],
            "id": f"{run['key']}:{run['delivery']}",
            "time": run["fire_at"],
            "datacontenttype": "application/json",
            "data": run,
        }

    def offer(self, *events: Json, movable: bool = False, partition: int = 0) -> list[Delivery]:
        """Writes runs to the runs topic, in order."""
        self.write(self.runs, [_encode(event) for event in events], movable=movable, partition=partition)
        return [Delivery.of(event["data"]) for event in events]

    def send(self, handler: str, payload: Any = None, *, movable: bool = False, **data: Any) -> Delivery:
        return self.offer(self.event(handler, payload, **data), movable=movable)[0]

    def act(self, *steps: Json, **data: Any) -> Delivery:
        return self.send("act", steps, **data)

    def place(self, worker: Worker | None, event: Json, *, movable: bool = False) -> Delivery:
        """Writes a run to the control topic, for one worker or for all."""
        self.tell(worker, movable=movable, run=event)
        return Delivery.of(event["data"])

    def tell(self, to: Worker | None, *, movable: bool = False, **message: Any) -> None:
        """Writes a control message, for one worker or for all."""
        self.write(self.control, [_encode(({"worker": to.id} if to else {}) | message)], movable=movable)

    def cancel(self, *runs: Delivery) -> None:
        self.tell(None, cancel=[run._asdict() for run in runs])

    def heard(self, worker: Worker) -> None:
        """Waits until a worker that has a free slot has read all the control messages so far."""
        self.ended(self.place(worker, self.event("echo")), "succeeded")

    def write(self, topic: str, values: list[bytes | None], *, movable: bool = False, partition: int = 0) -> None:
        self.create()
        headers = {"content-type": "application/cloudevents+json", "traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
        headers |= {MOVABLE: "1"} if movable else {}
        for value in values:
            self._producer.produce(topic, value, partition=partition, headers=[*headers.items()])
        if self._producer.flush(PATIENCE) or self._failures:
            raise RuntimeError(f"the suite cannot write to Kafka: {self._failures}")

    def close(self) -> None:
        super().close()
        self._producer.close()

    def _new_producer(self) -> Producer:
        settings = {"enable.idempotence": True, "linger.ms": 1, "log_level": 0, "on_delivery": self._note_failure}
        return Producer({"bootstrap.servers": self.installation.brokers, **settings})

    def _note_failure(self, error: KafkaError | None, _: Message) -> None:
        self._failures += [error] if error else []

    def _answer_clock(self, report: Report) -> None:
        heartbeat = report.body.get("heartbeat") or {}
        if heartbeat.get("clock_wanted") and self.database_ahead is not None:
            answer = {"asked_at": heartbeat["at"], "now": rfc3339(time.time() + self.database_ahead)}
            self.tell(None, worker=report.worker, clock=answer)


def _encode(message: Json) -> bytes:
    return json.dumps(message, ensure_ascii=False).encode()
