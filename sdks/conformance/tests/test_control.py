"""Cancels, and whom a control message is for."""

from harness.history import Delivery
from harness.played import PlayedLine


def test_a_cancel_stops_a_running_handler_and_keeps_a_queued_one_from_starting(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    running, queued, spared = (line.act(gate.wait, routing_key="k") for _ in range(3))
    line.running(running)
    line.reported("queued", queued)
    line.tell(worker, cancel=[queued._asdict()])
    assert not line.ended(queued, "cancelled").get("started_at")
    line.cancel(running)
    line.ended(running, "cancelled")
    line.noted("stopped", running)
    gate.open()
    line.ended(spared, "succeeded")
    assert not line.history.noted(queued)


def test_a_cancel_that_overtakes_its_run_covers_earlier_deliveries_and_no_later_one(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    earlier = line.act(gate.wait)
    line.running(earlier)
    line.cancel(Delivery(earlier.key, 2), Delivery("overtaken", 3))
    line.ended(earlier, "cancelled")
    # An entry for an earlier delivery takes nothing back.
    line.cancel(Delivery("overtaken", 1))
    line.heard(worker)
    covered = [line.send("echo", key="overtaken", delivery=2)]
    covered.append(line.place(worker, line.event("echo", key="overtaken", delivery=3)))
    for run in covered:
        line.ended(run, "cancelled")
        assert not line.history.noted(run)
    line.ended(line.send("echo", key="overtaken", delivery=4), "succeeded")


def test_a_message_for_another_worker_is_ignored(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    run, event = line.act(gate.wait), line.event("echo")
    line.running(run)
    for message in ({"run": event}, {"cancel": [run._asdict()]}):
        line.tell(None, worker=f"{worker.id}-2", **message)
    line.heard(worker)
    line.beats(worker, 2)
    assert not line.history.noted(Delivery.of(event["data"])), "the worker took another worker's run"
    line.tell(None, worker="another", drain=True)
    line.heard(worker)
    gate.open()
    line.ended(run, "succeeded")
