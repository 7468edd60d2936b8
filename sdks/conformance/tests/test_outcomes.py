"""The ways in which a handler ends."""

import time

from harness.history import seconds, size
from harness.played import PlayedLine, do


def test_each_way_to_end_has_its_outcome(line: PlayedLine) -> None:
    line.start()
    began = time.time()
    end = line.ended(line.act(do("return", value={"rows": 3})), "succeeded")
    assert end["result"] == {"rows": 3} and not end.get("nothing_to_do") and not end.get("error")
    assert began - 0.01 <= seconds(end["started_at"]) <= seconds(end["at"]) <= time.time()
    assert line.ended(line.act(), "succeeded").get("result") is None

    end = line.ended(line.act(do("return", value=1), do("fail", error="no stock 库存")), "failed")
    assert "no stock 库存" in end["error"] and end.get("retry_after_ms") is None and end.get("result") is None
    end = line.ended(line.act(do("fail", error="throttled", retry_after_ms=61_500)), "failed")
    assert "throttled" in end["error"] and end["retry_after_ms"] == 61_500
    assert "no order" in line.ended(line.act(do("fail_permanently", error="no order")), "failed_permanently")["error"]
    assert line.ended(line.act(do("snooze", ms=90_250)), "snoozed")["retry_after_ms"] == 90_250


def test_a_crash_ends_its_own_run_alone_and_frees_its_slot(line: PlayedLine) -> None:
    line.start(concurrency=2)
    gate = line.gate()
    beside = line.act(gate.wait)
    line.running(beside)
    for _ in range(3):
        assert (
            "a bug" in line.ended(line.act(do("crash", error="a bug"), routing_key="k"), "panicked", "failed")["error"]
        )
    gate.open()
    line.ended(beside, "succeeded")


def test_nothing_to_do_is_a_bare_success_and_like_a_failure_is_not_remembered(line: PlayedLine) -> None:
    line.start()
    before = [do("return", value=1), do("emit", handler="echo", payload=1, times=2), do("reduce", handler="sum")]
    idle = line.act(*before, do("nothing_to_do"))
    end = line.ended(idle, "succeeded")
    assert end.get("nothing_to_do") is True
    assert end.get("result") is None and not end.get("subtasks") and not end.get("reduce")

    line.ended(line.act(do("fail", error="once"), key=idle.key, delivery=2), "failed")
    end = line.ended(line.act(do("return", value=3), key=idle.key, delivery=3), "succeeded")
    assert end.get("result") == 3 and not end.get("nothing_to_do")


def test_long_results_and_errors_are_cut_and_marked(line: PlayedLine) -> None:
    line.start()
    assert line.ended(line.send("echo", "x" * 65_000), "succeeded")["result"] == "x" * 65_000
    cut = line.ended(line.send("echo", "x" * 70_000), "succeeded")["result"]
    assert isinstance(cut, dict), "a result of over 64 KiB was not cut"
    assert (cut["cut"], cut["bytes"]) == (True, 70_002) and cut["head"].startswith('"' + "x" * 1000)
    for text in ("长" * 30_000, '"\\' * 40_000, "\U0001f600" * 20_000):
        cut = line.ended(line.send("echo", text), "succeeded")["result"]
        assert cut["cut"] is True and cut["head"] and size(cut) <= 64 * 1024

    for text in ("x" * 5000, "长" * 2000, "x" + "\U0001f600" * 2000):
        error = line.ended(line.act(do("fail", error=text)), "failed")["error"]
        assert error.endswith(text[-1] + "… [cut]") and text[:500] in error, "a long error was not cut and marked"


def test_much_news_at_once_is_spread_over_records(line: PlayedLine) -> None:
    worker, gates, size = line.start(), [line.gate() for _ in range(3)], 14
    steps = [[gate.wait, do("return", value="x" * 60_000)] for gate in gates for _ in range(size)]
    runs = line.offer(*(line.event("act", own, routing_key=str(index)) for index, own in enumerate(steps)))
    for run in runs:
        line.running(run)
    # While no report is acknowledged, results pile up in waves, each too large for a record. A handler notes its end
    # before the worker has its result, so one wave alone might still be on its way when the acknowledgements resume.
    with line.withholding(worker, bool) as withheld:
        line.until("a heartbeat", lambda: withheld)
        for wave, gate in enumerate(gates):
            gate.open()
            for run in runs[wave * size : (wave + 1) * size]:
                line.noted("end", run)
    for run in runs:
        assert len(line.ended(run, "succeeded")["result"]) == 60_000


def test_a_timeout_stops_the_handler_and_counts_from_its_start(line: PlayedLine) -> None:
    worker, gate, never = line.start(), line.gate(), line.gate()
    ahead = line.act(gate.wait, routing_key="k", timeout_ms=600_000)
    run = line.act(never.wait, routing_key="k", timeout_ms=1000)
    line.running(ahead)
    line.claimed(run)
    line.beats(worker, 4)
    opened = time.time()
    gate.open()
    line.ended(ahead, "succeeded")
    assert seconds(line.ended(run, "timed_out")["at"]) - opened >= 0.95, "the timeout came early"
    # On a very slow machine the handler may not have begun within its second.
    line.until("the handler to stop", lambda: line.history.noted(run) in ([], ["start", "stopped"]))


def test_a_blocked_handler_silences_no_heartbeat_and_its_end_is_reported_once(line: PlayedLine) -> None:
    worker, gate = line.start(), line.gate()
    late = [gate.block, do("log", text="late", times=1), do("progress", done=1, total=1, note="")]
    run = line.act(*late)
    line.running(run)
    line.beats(worker, 3)
    line.cancel(run)
    line.ended(run, "cancelled")
    line.beats(worker, 2)
    gate.open()
    line.ended(line.send("echo"), "succeeded")
    line.beats(worker, 6)
    assert len(line.history.items("finished", run)) == 1, "the blocked handler's end was reported twice"


def test_a_blocked_handler_times_out_and_does_not_keep_the_process_from_leaving(line: PlayedLine) -> None:
    worker = line.start(drain_ms=100)
    line.ended(line.act(line.gate().block, timeout_ms=1000), "timed_out")
    worker.terminate()
    line.left(worker)
