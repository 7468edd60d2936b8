"""The database's clock decides. The worker's clock is right here, and the suite answers with a wrong one."""

import time

import pytest

from harness.history import rfc3339, seconds
from harness.played import PlayedLine

DAY = 86_400


@pytest.mark.parametrize("ahead", [DAY, -DAY], ids=["behind", "ahead"])
def test_a_wrong_clock_is_corrected_everywhere_but_in_the_heartbeat(line: PlayedLine, ahead: int) -> None:
    line.database_ahead, began = ahead, time.time()
    worker = line.start()
    assert line.heartbeat(worker, "at all", bool).get("clock_wanted"), "the first heartbeat must ask for the time"
    known = line.heartbeat(worker, "with clock_offset_ms", lambda beat: beat.get("clock_offset_ms"))
    # The worker cannot know the offset better than to the length of the exchange.
    doubt = time.time() - began + 0.5
    assert abs(known["clock_offset_ms"] / 1000 + ahead) <= doubt

    now = time.time() + ahead
    line.ended(line.send("echo", start_by=rfc3339(now - 3600)), "expired")
    run = line.send("echo", start_by=rfc3339(now + 3600))
    end = line.ended(run, "succeeded")
    for reported in (line.reported("started", run)["at"], end["started_at"], end["at"]):
        assert now - doubt <= seconds(reported) <= time.time() + ahead + doubt, "a reported time is not corrected"
    line.beats(worker, 1)
    assert began <= seconds(line.history.heartbeats(worker.id)[-1]["at"]) <= time.time()


def test_a_slow_answer_is_not_taken_for_a_wrong_clock(line: PlayedLine) -> None:
    line.database_ahead = None
    worker = line.start()
    asked_at = line.heartbeat(worker, "that asks for the time", lambda beat: beat.get("clock_wanted"))["at"]
    line.heartbeat(worker, "1.5 s later", lambda beat: seconds(beat["at"]) > seconds(asked_at) + 1.5)
    line.tell(worker, clock={"asked_at": asked_at, "now": asked_at})
    line.tell(None, worker="another", clock={"asked_at": asked_at, "now": rfc3339(time.time() + DAY)})
    line.heard(worker)
    sent = time.time()
    at = seconds(line.ended(line.send("echo"), "succeeded")["at"])
    assert sent - 0.01 <= at <= time.time(), "a clock that may be right was corrected"


def test_start_by_is_judged_only_after_a_wait_for_the_first_answer(line: PlayedLine) -> None:
    line.database_ahead = None
    run = line.send("echo", start_by=rfc3339(time.time() - 3600))
    worker = line.start()
    waited = seconds(line.ended(run, "expired")["at"]) - seconds(line.heartbeat(worker, "at all", bool)["at"])
    assert waited >= 1.5, "start_by was judged with no wait for the database's time"
