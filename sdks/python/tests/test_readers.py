"""The group's member, on real Kafka."""

from contextlib import closing

from confluent_kafka import Producer

from rig import PATIENCE, Rig, until
from tickline._kafka.readers import Member
from tickline._kafka.settings import Settings
from tickline._kafka.topics import Topics


def test_a_full_worker_pauses_a_backlog_and_then_gets_each_record_once_and_in_order(rig: Rig) -> None:
    rig.sql("INSERT INTO tickline_jobs (line, name, handler, schedule) VALUES ('backlog', 'a', 'h', '0 0 29 2 *')")
    settings = Settings("backlog", rig.brokers, rig.name, {})
    topics = Topics(settings)
    offsets: list[int] = []

    def has_topics() -> bool:
        topics.look()
        return topics.are_complete

    until(has_topics, True)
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
