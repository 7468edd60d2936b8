"""SIGTERM and drains."""

import time

import pytest

from harness import frames
from harness.history import seconds
from harness.played import PlayedLine


@pytest.mark.parametrize("cause", ["sigterm", "drain"])
def test_a_leaving_worker_gives_up_its_group_and_its_queue_and_finishes_what_runs(line: PlayedLine, cause: str) -> None:
    worker, gate = line.start(), line.gate()
    running, queued = line.act(gate.wait, routing_key="k"), line.send("echo", routing_key="k")
    line.running(running)
    line.reported("queued", queued)
    if cause == "sigterm":
        worker.terminate()
    else:
        worker.may_exit = True
        line.tell(worker, drain=True)
    line.ended(queued, "returned")
    line.until("the worker to leave its group", lambda: worker.relay.requests[frames.LEAVE_GROUP] or worker.has_exited)
    unread = line.send("echo")
    # Tickline may have placed a run before it heard of the drain.
    placed = line.place(worker, line.event("echo"))
    wanted = len(line.history.heartbeats(worker.id)) + 5
    line.until("five more heartbeats", lambda: len(line.history.heartbeats(worker.id)) >= wanted or worker.has_exited)
    line.catch_up()
    assert not line.history.items("finished", running), "the worker did not wait for its handler"
    line.ended(placed, "returned")
    assert line.history.heartbeats(worker.id)[-1]["state"] == "draining"
    gate.open()
    line.ended(running, "succeeded")
    line.left(worker)
    assert [line.history.noted(run) for run in (queued, unread, placed)] == [[]] * 3


def test_handlers_that_outlast_the_drain_are_stopped_and_handed_back(line: PlayedLine) -> None:
    worker, gate = line.start(drain_ms=1000), line.gate()
    polite = line.act(gate.wait)
    line.running(polite)
    deaf = line.act(gate.block)
    line.running(deaf)
    worker.may_exit, told = True, time.time()
    line.tell(None, drain=True)
    for run in (polite, deaf):
        assert seconds(line.ended(run, "returned")["at"]) >= told + 0.95, "the worker did not wait for its handlers"
    line.left(worker)


def test_the_worker_waits_for_the_acknowledgement_of_its_last_heartbeat(line: PlayedLine) -> None:
    worker = line.start()
    line.joined(worker)
    with line.withholding(
        worker, lambda report: report.body.get("heartbeat", {}).get("state") == "offline"
    ) as withheld:
        worker.terminate()
        line.until("the last heartbeat", lambda: withheld or worker.has_exited)
        line.catch_up()
        assert withheld, "the worker left with no heartbeat that said offline"
        # It need not wait for ever, so only an exit within a second is wrong.
        patient = seconds(withheld[0].body["heartbeat"]["at"]) + 1
        line.until("a second to pass", lambda: worker.has_exited or time.time() > patient)
        assert time.time() > patient, "the worker exited before its last heartbeat was acknowledged"
    line.left(worker)
