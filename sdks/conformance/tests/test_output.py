"""Logs, progress and checkpoints."""

from typing import Any

from harness.history import Delivery
from harness.played import PlayedLine, do

KIB = 1024


def sent(line: PlayedLine, run: Delivery, whole: bytes) -> list[range]:
    """The stretches of the log that were reported. Each piece must be what the log has at its offset."""
    stretches: list[range] = []
    for piece in line.history.items("logs", run):
        start, text = piece["offset"], piece["text"].encode()
        assert whole[start : start + len(text)] == text, f"the log has other text at the offset {start}"
        joined = stretches.pop().start if stretches and stretches[-1].stop == start else start
        stretches.append(range(joined, start + len(text)))
    return stretches


def nested(levels: int) -> Any:
    return 1 if levels == 1 else [nested(levels - 1)]


def test_a_log_is_sent_while_the_handler_runs_with_offsets_in_bytes(line: PlayedLine) -> None:
    line.start()
    gate = line.gate()
    run = line.act(do("log", text="对账 \U0001f600 %s {}", times=3), gate.wait, do("log", text="the end", times=1))
    line.reported("logs", run)
    gate.open()
    line.ended(run, "succeeded")
    whole = ("对账 \U0001f600 %s {}\n" * 3 + "the end\n").encode()
    assert sent(line, run, whole) == [range(len(whole))]

    failed = line.act(do("log", text="last words", times=1), do("crash", error="a bug"))
    line.ended(failed, "panicked", "failed")
    assert line.reported("logs", failed)["text"].startswith("last words\n")


def test_of_a_flood_both_ends_are_sent_and_a_line_may_keep_more(line: PlayedLine) -> None:
    line.start()
    text = "长" * 333
    steps = [do("log", text="first", times=1), do("log", text=text, times=500), do("log", text="last", times=1)]
    whole = ("first\n" + f"{text}\n" * 500 + "last\n").encode()
    run = line.act(*steps)
    line.ended(run, "succeeded")
    stretches = sent(line, run, whole)
    assert stretches[0].start == 0 and stretches[-1].stop == len(whole), "the log's start or end is missing"
    assert min(len(stretches[0]), len(stretches[-1])) >= 28 * KIB, "Tickline would keep more than was sent"

    run = line.act(*steps, log_bytes=1024 * KIB)
    line.ended(run, "succeeded")
    assert sent(line, run, whole) == [range(len(whole))], "log_bytes allows the whole log"

    # In JSON this is 1.8 MB.
    run = line.act(do("log", text="\x01" * 999, times=300), log_bytes=1024 * KIB)
    line.ended(run, "succeeded")
    assert sent(line, run, (b"\x01" * 999 + b"\n") * 300) == [range(300_000)]


def test_the_latest_progress_is_sent_while_the_handler_runs_and_with_its_end(line: PlayedLine) -> None:
    line.start()
    gate = line.gate()
    last = [do("progress", done=done, total=2**53 + 1, note="长" * 1000) for done in range(10, 210)]
    run = line.act(do("progress", done=9, total=25, note="rows"), gate.wait, *last)
    first = line.reported("progress", run)
    assert (first["done"], first["total"], first["note"]) == (9, 25, "rows")
    gate.open()
    line.ended(run, "succeeded")
    every = line.history.items("progress", run)
    assert (every[-1]["done"], every[-1]["total"]) == (209, 2**53 + 1), "the last progress was not sent"
    assert every[-1]["note"].startswith("长" * 300) and len(every[-1]["note"].encode()) <= KIB
    assert len(every) < 100, "each call of progress was sent"


def test_a_checkpoint_is_sent_at_once_and_the_handler_waits_for_its_acknowledgement(line: PlayedLine) -> None:
    # No heartbeat is due that could take the checkpoint along.
    worker, value = line.start(grace_ms=3_000_000), {"page": 2**70 + 1}
    with line.withholding(worker, lambda report: "checkpoints" in report.body) as withheld:
        run = line.act(do("checkpoint", value=value), do("checkpoint", value=False), line.gate().wait)
        line.until("the checkpoint", lambda: withheld)
        line.group_beats(worker, 3)
        assert line.history.noted(run) == ["start"], "the handler went on before its checkpoint was acknowledged"
    line.until("both checkpoints", lambda: len(line.history.items("checkpoints", run)) == 2)
    assert [one["value"] for one in line.history.items("checkpoints", run)] == [value, False]
    line.noted("saved", run)


def test_a_checkpoint_over_its_limits_is_refused(line: PlayedLine) -> None:
    line.start()
    for value in ("x" * 65_000, nested(64)):
        run = line.act(do("checkpoint", value=value))
        line.ended(run, "succeeded")
        assert line.reported("checkpoints", run)["value"] == value
    for value in ("x" * 65_536, "长" * 22_000, nested(65)):
        run = line.act(do("checkpoint", value=value))
        line.ended(run, "failed", "failed_permanently")
        assert not line.history.items("checkpoints", run) and line.history.noted(run) == ["start"]
