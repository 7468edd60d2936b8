"""The group's member and the control topic's tail, on real Kafka."""

from contextlib import closing

from confluent_kafka import Consumer, Producer

from rig import PATIENCE, Rig, until
from tickline._kafka.readers import Member, Tail
from tickline._kafka.settings import Settings
from tickline._kafka.topics import Topics


def line_with_topics(rig: Rig, line: str) -> tuple[Settings, Topics]:
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES (%s, 'a', 'h', '0 0 29 2 *')", line)
    settings = Settings(line, rig.brokers, rig.name, {})
    topics = Topics(settings)

    def has_topics() -> bool:
        topics.look()
        return topics.are_complete

    until(has_topics, True)
    return settings, topics


def test_a_full_worker_pauses_a_backlog_and_then_gets_each_record_once_and_in_order(rig: Rig) -> None:
    settings, topics = line_with_topics(rig, "backlog")
    offsets: list[int] = []
    producer = Producer({"bootstrap.servers": rig.brokers, "compression.type": "lz4"})
    for _ in range(20):
        producer.produce(settings.runs, b"x" * 500_000, partition=0)
    assert producer.flush(PATIENCE) == 0

    with closing(Member(settings, topics, lambda _: None)) as member:

        def take_one() -> list[int]:
            member.fetch(1)
            offsets.extend(record.offset for record in member.take(1))
            return offsets

        until(lambda: (member.fetch(0), list(member._paused)), (True, [0]))
        until(take_one, list(range(20)))


def test_a_tail_that_has_lost_its_brokers_is_replaced_and_repeats_no_message(rig: Rig) -> None:
    settings, topics = line_with_topics(rig, "stranded")
    producer = Producer({"bootstrap.servers": rig.brokers})
    seen: list[bytes] = []

    with closing(Tail(settings, topics)) as tail:

        def read() -> list[bytes]:
            seen.extend(record.value for record in [tail.next()] if record)
            return seen

        producer.produce(settings.control, b"before")
        until(read, [b"before"])
        # A client with no address is in the state in which the last broker's answer can leave one.
        assert tail._consumer is not None
        tail._consumer.close()
        tail._consumer = Consumer({"group.id": settings.group})
        producer.produce(settings.control, b"after")
        until(read, [b"before", b"after"])
