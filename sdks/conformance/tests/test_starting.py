"""Topics, and the first heartbeat."""

import itertools
import json
from collections.abc import Callable

from harness import frames
from harness.history import Delivery, seconds
from harness.played import PlayedLine


def test_a_worker_waits_for_its_topics_and_does_not_create_them(line: PlayedLine) -> None:
    worker = line.launch()
    line.until("the worker to look for its topics twice", lambda: worker.relay.requests[frames.METADATA] >= 4)
    would_create = worker.relay.would_create & {line.runs, line.events, line.control}
    assert not would_create, "the worker lets the broker create its topics"
    line.ended(line.send("echo"), "succeeded")


def test_a_worker_goes_on_from_the_start_of_topics_that_were_deleted_and_made_again(line: PlayedLine) -> None:
    line.commits_may_fail = True
    worker = line.start()
    for _ in range(3):
        line.ended(line.send("echo"), "succeeded")
        line.heard(worker)
    line.delete(worker)
    line.create()
    line.heartbeat(worker, "on the new topic", bool)
    first = line.send("echo")
    line.claimed(first)

    def succeeds(offer: Callable[[], Delivery]) -> None:
        """A run may be dropped, or be taken for an old one, while the worker finds its feet. Tickline would resend."""
        runs: dict[int, Delivery] = {}

        def has_succeeded() -> bool:
            if (turn := len(line.history.heartbeats(worker.id)) // 3) not in runs:
                runs[turn] = offer()
            return any(line.history.noted(run) for run in runs.values())

        line.until("a run on the new topics", has_succeeded)

    succeeds(lambda: line.send("echo"))
    succeeds(lambda: line.place(worker, line.event("echo")))


def test_what_was_there_before_is_run_or_cancelled_but_old_drains_and_placed_runs_are_ignored(line: PlayedLine) -> None:
    early, cancelled = line.send("echo"), line.send("echo")
    line.cancel(cancelled)
    line.cancel(*(Delivery(f"other-{index}", 1) for index in range(10_000)))
    line.write(line.control, [json.dumps({"worker": "gone", "drain": True}).encode()] * 2000)
    old = line.place(None, line.event("echo"))
    line.tell(None, drain=True)
    worker = line.start()
    line.ended(line.place(None, line.event("echo")), "succeeded")
    line.ended(early, "succeeded")
    line.ended(cancelled, "cancelled")
    assert not line.history.noted(cancelled)
    assert not line.history.noted(old), "a run that was on the control topic before the worker was started"
    assert {beat["state"] for beat in line.history.heartbeats(worker.id)} == {"online"}


def test_heartbeats_describe_the_worker_and_come_every_fifth_of_its_grace(line: PlayedLine) -> None:
    worker = line.start(concurrency=7, grace_ms=2000)
    first = line.heartbeat(worker, "at all", bool)
    assert (first["state"], first["concurrency"], first["grace_ms"], first["runs"]) == ("online", 7, 2000, [])
    assert sorted(first["handlers"]) == ["act", "context", "echo", "limited", "sum", "typed"]

    def has_kept_the_pace() -> bool:
        times = [seconds(beat["at"]) for beat in line.history.heartbeats(worker.id)][-4:]
        return len(times) == 4 and all(0.3 < later - earlier < 0.6 for earlier, later in itertools.pairwise(times))

    # A slow machine delays some heartbeats, but not all for a minute.
    line.until("four heartbeats that are about 0.4 s apart", has_kept_the_pace)
