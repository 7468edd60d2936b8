"""When the worker is full."""

from harness.history import Json, seconds
from harness.played import PlayedLine


def capacity(heartbeat: Json) -> Json:
    return heartbeat.get("capacity") or {}


def test_a_full_worker_starts_no_more_and_keeps_polling_so_that_its_group_can_rebalance(line: PlayedLine) -> None:
    line.create(partitions=2)
    full, gate = line.start(concurrency=2), line.gate()
    runs = line.offer(*(line.event("act", [gate.wait], routing_key=str(index)) for index in range(6)))
    for run in runs[:2]:
        line.running(run)
    line.beats(full, 5)
    assert len(line.history.journal) == 2, "more handlers ran than the worker has slots"

    other = line.start()
    line.heartbeat(other, "with a partition", lambda beat: capacity(beat).get("partitions"))
    gate.open()
    for run in runs:
        line.ended(run, "succeeded")


def test_a_handlers_own_limit_holds_and_starves_no_other(line: PlayedLine) -> None:
    worker, gate = line.start(concurrency=4), line.gate()
    runs = [line.place(worker, line.event("limited", [gate.wait])) for _ in range(6)]
    for run in runs[:2]:
        line.running(run)
    line.heard(worker)
    assert sum(bool(line.history.noted(run)) for run in runs) == 2, "the handler's own limit did not hold"
    line.ended(line.place(worker, line.event("limited", []), movable=True), "busy")
    gate.open()
    for run in runs:
        line.ended(run, "succeeded")


def test_a_movable_run_that_gets_no_slot_is_handed_back_and_others_wait(line: PlayedLine) -> None:
    worker, gate = line.start(concurrency=1), line.gate()
    line.running(line.act(gate.wait, movable=True))
    fixed = line.place(worker, line.event("echo"))
    line.reported("queued", fixed)
    movable = [line.send("echo", movable=True), line.send("echo", movable=True, routing_key="k")]
    movable.append(line.place(worker, line.event("echo"), movable=True))
    for run in movable:
        claim, end = line.reported("queued", run), line.ended(run, "busy")
        assert seconds(end["at"]) - seconds(claim["at"]) >= 0.3, "a run was handed back long before its 0.6 s"
    line.beats(worker, 2)
    gate.open()
    line.ended(fixed, "succeeded")


def test_capacity_is_stated_and_a_change_brings_a_heartbeat_early(line: PlayedLine) -> None:
    line.create(partitions=3)
    # No heartbeat is due within the suite's patience.
    worker, gate = line.start(concurrency=3, grace_ms=3_000_000), line.gate()
    idle = line.heartbeat(worker, "with all partitions", lambda beat: len(capacity(beat).get("partitions", ())) == 3)
    stated = capacity(idle)
    assert (stated["runs"], stated["handlers"], sorted(stated["partitions"])) == (3, {"limited": 2}, [0, 1, 2])
    assert not stated.get("full")

    runs = line.offer(*(line.event("act", [gate.wait]) for _ in range(3)), movable=True)
    for run in runs:
        line.running(run)
    full = line.heartbeat(worker, "that says full", lambda beat: capacity(beat).get("full"))
    gate.open()
    line.heartbeat(worker, "that is not full", lambda b: b["report"] > full["report"] and not capacity(b).get("full"))
    times = [seconds(beat["at"]) for beat in line.history.heartbeats(worker.id)]
    assert len(times) <= 5 * (times[-1] - times[0]) + 2, "more than five heartbeats a second"


def test_the_best_run_starts_first_by_priority_then_the_control_topic_then_age(line: PlayedLine) -> None:
    worker, gate = line.start(concurrency=1), line.gate()
    blocker = line.act(gate.wait, movable=True)
    line.running(blocker)
    # The last run was movable, so the worker reads on. None of the following may be handed back.
    by_topic = line.send("echo", routing_key="k")
    line.reported("queued", by_topic)
    low, old, young, high, highest = (
        line.place(worker, line.event("echo", **fields))
        for fields in ({"priority": -1}, {}, {}, {"priority": 2}, {"priority": 2**31 - 1})
    )
    line.reported("queued", highest)
    gate.open()
    expected = [highest, high, old, young, by_topic, low]
    for run in expected:
        line.ended(run, "succeeded")
    order = [entry.delivery for entry in line.history.journal if entry.delivery != blocker]
    assert order == expected, "the runs started in the wrong order"
